"""The Cox-Dirichlet law on a time grid: its likelihood, predictions and draws."""
