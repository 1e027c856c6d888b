"""Outcomes, covariates and the audit: from what users hold to a source of clean blocks."""
