"""Piecewise polynomial bases, and least squares over their tensor products."""
