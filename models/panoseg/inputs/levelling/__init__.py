"""Finding which way is up from the picture alone.

A small network guesses it to within some 10°, at any tilt. The room's straight lines then give it to about 1°, which
they could not do alone: to them, a wall is as good a floor as the floor is.
"""

from panoseg.inputs.levelling.finder import UpFinder, bundled_finder

__all__ = ["UpFinder", "bundled_finder"]
