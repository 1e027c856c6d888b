"""The Cox-Dirichlet model: its exact law, and the estimator built on it."""
