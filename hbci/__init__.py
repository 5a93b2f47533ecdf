"""Fit, sample and compare Bayesian observers of multisensory perception."""

import lazy_loader

# Names load on first use, from the list in `__init__.pyi`, so that the command line starts fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
