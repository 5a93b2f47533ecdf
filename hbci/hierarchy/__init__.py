"""How parameters vary over participants, groups and conditions."""
