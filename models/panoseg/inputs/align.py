"""Laying a depth map or normals over their photo."""

from dataclasses import dataclass

from panoseg.errors import InputError
from panoseg.inputs.orientation import UPRIGHT, is_sideways, upright
from panoseg.inputs.placement import WHOLE_SPHERE, Crop, Placement, has_aspect
from panoseg.inputs.raster import Raster
from panoseg.inputs.source import Array


@dataclass(frozen=True)
class Aligned:
    values: Array
    """[h, w, C], the same way up as the photo is shown."""
    crop: Crop
    orientation: int
    """The photo's orientation, if that was applied here too."""

    def warnings(self, field: str) -> list[str]:
        """A sideways map tells by its shape how it is stored; an upside-down or mirrored one does not."""
        if self.orientation == UPRIGHT or is_sideways(self.orientation):
            return []
        return [f"The photo's EXIF orientation ({self.orientation}) was applied to the {field} too."]


def align(field: str, raster: Raster, placement: Placement, orientation: int) -> Aligned:
    """A map of the photo's shape covers what the photo covers, and any other 2:1 map covers the sphere."""
    height, width = placement.size
    stored = raster.values
    if raster.turned or (is_sideways(orientation) and (stored.shape[1] > stored.shape[0]) == (width > height)):
        orientation = UPRIGHT
    values = upright(stored, orientation)
    rows, columns = values.shape[:2]
    if has_aspect((rows, columns), width / height) or abs(columns * height / width - rows) < 1:
        return Aligned(values, placement.crop, orientation)
    if has_aspect((rows, columns), 2):
        return Aligned(values, WHOLE_SPHERE, orientation)
    raise InputError(
        field,
        f"it is {columns} x {rows} and the photo is {width} x {height}; "
        "it may have any resolution, but needs the photo's shape, or 2:1 for the whole sphere",
    )
