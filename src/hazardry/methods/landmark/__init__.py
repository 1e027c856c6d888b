"""Dynamic prediction from the latest values of covariates that change."""
