"""The analysis of Liu et al. (2026), from their trials to a page and figures."""
