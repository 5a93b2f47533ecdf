"""Results in words and figures, for a terminal or a page."""
