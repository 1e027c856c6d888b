"""Answers on top of any fitted model: intervals, effects, state probabilities and checks."""
