"""The estimators, one to a module, on a shared base."""
