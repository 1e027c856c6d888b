"""What every method fits with: the estimator base, the workspace, the likelihood and robust variances."""
