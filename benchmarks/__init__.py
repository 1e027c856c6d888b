"""Accuracy, coverage and speed, each beside its target. Run `python -m benchmarks --help`."""
