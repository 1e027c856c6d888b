"""The effect of a treatment, adjusted for the covariates: doubly robust curves, and the hazard ratio."""
