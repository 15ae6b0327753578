"""Label every pixel of a 360° indoor panorama. Importing this package does not load torch."""

import os

import lazy_loader

# Torch reads this at its first allocation. Without huge pages, a sixth of a CPU's time goes to page faults.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

# The public names are listed in __init__.pyi, and each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
