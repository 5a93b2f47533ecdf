"""An observer's likelihood and simulator for a table of trials."""
