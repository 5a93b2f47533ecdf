"""Many models at once: factorial comparisons, and recovery from simulated data."""
