"""The room in metres: its surfaces, the sizes of what is in it, and its outline and openings."""

import lazy_loader

# The survey is imported when it is first used, so that `panoseg.room.schema` needs neither torch nor OpenCV.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
