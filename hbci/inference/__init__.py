"""Maximum likelihood for each participant, and the hierarchy over them."""
