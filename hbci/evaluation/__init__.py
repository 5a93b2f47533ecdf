"""What a result says: comparisons, contrasts, predictions and curves."""
