"""Hazards as sparse sums of terms: the spline, single-index and accelerated estimators."""
