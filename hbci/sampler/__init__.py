"""The default sampler: delayed acceptance on a learned surrogate of each participant's likelihood.

The surrogate only proposes. Every move is accepted or refused by the real likelihood, so a poor
surrogate costs time and never changes the posterior.
"""
