"""The compiled loops of the Cox-Dirichlet law."""
