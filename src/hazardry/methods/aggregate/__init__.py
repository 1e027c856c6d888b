"""`Hazard`: a dictionary of members, and their weights."""
