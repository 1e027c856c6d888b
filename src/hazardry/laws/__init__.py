"""Exact joint laws of lifetimes that can tie."""
