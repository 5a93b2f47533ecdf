"""Maximum likelihood for one participant."""
