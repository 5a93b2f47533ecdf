"""Compiled likelihoods of the Gaussian observers, which need no grid over sources.

Each entry point takes `(values, starts, rows, constants)`. A row of `values` holds the parameters
of one group of `rows`, which begins at its element of `starts`. The result has each row's
log-likelihood, and then its derivative with respect to each of the group's values.
"""
