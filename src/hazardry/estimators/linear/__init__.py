"""What CoxHazard, AdditiveHazard and CoxDirichlet are built from: one coefficient a column."""
