"""Preregistered experiments on a signed, hash-chained ledger. `__init__.pyi` lists the public API."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
