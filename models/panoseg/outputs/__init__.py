"""From logits to what the user gets: labels on the input's grid, instances, measurements and files."""

import lazy_loader

# The names in __init__.pyi load on first use, so a server can open its port before torch and OpenCV are imported.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
