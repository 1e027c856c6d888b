"""`BoostedHazard`: Poisson trees in time and the covariates."""
