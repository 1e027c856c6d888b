"""Hazard surfaces as sparse sums of terms: the machinery behind the spline, index and accelerated fits."""
