"""Depth units, and the check that stands in for one that was not given."""

from typing import NamedTuple

from panoseg.errors import InputError

_METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "stanford2d3ds": 1 / 512, "matterport3d": 1 / 4000}
_CHOICES = f"{', '.join(_METRES_PER_UNIT)}, or metres per unit as a number"
_LOWEST_CAMERA_M = 0.9
_HIGHEST_CAMERA_M = 2.5
_USUAL_CAMERA_M = 1.5


class DepthUnit(NamedTuple):
    name: str
    metres: float


def parse_depth_unit(unit: str | float | None) -> DepthUnit | None:
    """A unit's name, or metres per unit as a number or as text."""
    text = "" if unit is None else str(unit).strip().lower()
    if not text:
        return None
    if text in _METRES_PER_UNIT:
        return DepthUnit(text, _METRES_PER_UNIT[text])
    try:
        metres = float(text)
    except ValueError:
        raise InputError("depth_unit", f"{text[:40]!r} is not a unit; give {_CHOICES}") from None
    if not 1e-9 <= metres <= 1e3:
        raise InputError("depth_unit", f"metres per unit must be between 1e-9 and 1000, not {metres:g}")
    return DepthUnit(str(metres), metres)


def checked_default_unit(floor: float | None, integers: bool) -> DepthUnit:
    """Millimetres for integers and metres for floats, if this puts the floor, so many units down, where floors are."""
    name = "mm" if integers else "m"
    if floor is None:
        raise InputError(
            "depth_unit",
            f"the depth map shows no floor to check its unit against; if it is {name}, as is usual for "
            f"{'integers' if integers else 'floats'}, set depth_unit={name}. The choices are {_CHOICES}",
        )
    heights = {unit: floor * metres for unit, metres in _METRES_PER_UNIT.items()}
    fitting = [unit for unit, height in heights.items() if _LOWEST_CAMERA_M <= height <= _HIGHEST_CAMERA_M]
    if name in fitting:
        return DepthUnit(name, _METRES_PER_UNIT[name])

    remedies = [f"depth_unit={unit} would put it at {heights[unit]:.2f} m" for unit in fitting] or [
        f"depth_unit={_USUAL_CAMERA_M / floor:.3g} (metres per unit) would put it at {_USUAL_CAMERA_M} m"
    ]
    raise InputError(
        "depth_unit",
        f"read as {name}, the depth map puts the floor {heights[name]:.3g} m below the camera, not "
        f"{_LOWEST_CAMERA_M} to {_HIGHEST_CAMERA_M} m; {' and '.join(remedies)}. "
        f"If the camera really stood at that height, set depth_unit={name}",
    )
