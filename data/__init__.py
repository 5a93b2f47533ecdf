"""Small simulated studies."""
