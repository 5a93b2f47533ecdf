"""The arrays of the observers who report on each sense (Shams & Beierholm)."""

SENSES = 3
# Values. NOISE and BIAS have one a sense. COUPLING is `p_same`, or the prior's correlation.
NOISE, BIAS, MU, WIDTH_OF_PRIOR, COUPLING, MOTOR, LAPSE = 0, 3, 6, 7, 8, 9, 10
# Columns of rows, each with one a sense.
STIMULUS, PRESENT, ASKED, RESPONSE = 0, 3, 6, 9
# Constants. GUESS is one report's density or probability on a lapse. Any options come last.
STRATEGY, REFINEMENT, GUESS, OPTIONS = range(4)
# Strategies. Fusion, segregation and the implicit observer are all linear.
SELECTION, AVERAGING, MATCHING, LINEAR = range(4)
# Integrals over a measurement stop this many SDs out.
REACH = 5.5
