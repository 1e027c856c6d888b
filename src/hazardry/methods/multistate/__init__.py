"""`MultiState`: one hazard for each transition."""
