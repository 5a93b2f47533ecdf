"""The parts of a Bayesian observer, declared without reference to how they are integrated."""
