"""`CoxHazard` and `AdditiveHazard`: one coefficient a column."""
