"""Fitting and sampling a whole study."""
