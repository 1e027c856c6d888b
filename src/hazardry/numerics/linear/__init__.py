"""Design matrices, the partial likelihood and the Lasso."""
