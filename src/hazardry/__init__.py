"""How the risk of an event changes with time and covariates, without assuming its shape."""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use, which keeps `--help` quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
