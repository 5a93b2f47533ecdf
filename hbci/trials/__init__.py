"""Tables of trials: reading, checking and selecting."""
