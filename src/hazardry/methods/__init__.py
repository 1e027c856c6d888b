"""One folder a method, each with its estimator, its fit and its kernels."""
