"""Bases, exposure sums and solvers: plain arrays in and out."""
