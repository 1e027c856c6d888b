"""The fits of CoxDirichlet, and the search for its coefficients."""
