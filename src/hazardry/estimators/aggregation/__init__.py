"""The parts of `Hazard`: its members, their weights, and what it does to the data for all of them."""
