"""Depth units, and the checks of one against the heights that rooms and cameras have."""

from typing import NamedTuple

from panoseg.errors import InputError
from panoseg.inputs.floor import Levels

_METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "stanford2d3ds": 1 / 512, "matterport3d": 1 / 4000}
_CHOICES = f"{', '.join(_METRES_PER_UNIT)}, or metres per unit as a number"
_LOWEST_CAMERA_M = 0.9
_HIGHEST_CAMERA_M = 2.5
_USUAL_CAMERA_M = 1.5
_LOWEST_ROOM_M = 2.1
# A unit that was given is doubted only outside wider bounds, since robots and masts are why it is given.
_GIVEN_CAMERA_M = (0.2, 2.6)
_GIVEN_LOWEST_ROOM_M = 1.9
_GIVEN_MEDIAN_M = (0.3, 12)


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


def checked_default_unit(levels: Levels, camera_height: float | None, integers: bool) -> DepthUnit:
    """Millimetres for integers and metres for floats, if this puts the floor and the ceiling where they belong."""
    name = "mm" if integers else "m"
    unit = DepthUnit(name, _METRES_PER_UNIT[name])
    if levels.floor is None:
        raise InputError(
            "depth_unit",
            f"the depth map shows no floor to check its unit against; if it is {name}, as is usual for "
            f"{'integers' if integers else 'floats'}, set depth_unit={name}. The choices are {_CHOICES}",
        )
    if name in _fitting(levels.floor, levels.ceiling) or _agrees(levels.floor * unit.metres, camera_height):
        return unit
    raise InputError(
        "depth_unit",
        f"{_reading(unit, levels.floor, levels.ceiling)}, where a camera usually stands {_LOWEST_CAMERA_M} to "
        f"{_HIGHEST_CAMERA_M} m high in a room of {_LOWEST_ROOM_M} m or more; {_remedy(levels.floor, levels.ceiling)}. "
        f"If those heights are right, set depth_unit={name}",
    )


def doubt_about(unit: DepthUnit, levels: Levels, median: float, camera_height: float | None) -> str | None:
    """A warning if a unit that was given makes an unlikely room. `median` is the middle distance, in the map's unit."""
    floor, ceiling = levels
    if floor is None:
        if _GIVEN_MEDIAN_M[0] <= median * unit.metres <= _GIVEN_MEDIAN_M[1]:
            return None
        return f"Check depth_unit: read as {unit.name}, the median distance is {median * unit.metres:.3g} m."
    low_room = ceiling is not None and (floor + ceiling) * unit.metres < _GIVEN_LOWEST_ROOM_M
    usual = _GIVEN_CAMERA_M[0] <= floor * unit.metres <= _GIVEN_CAMERA_M[1] and not low_room
    if usual or _agrees(floor * unit.metres, camera_height):
        return None
    return f"Check depth_unit: {_reading(unit, floor, ceiling)}; {_remedy(floor, ceiling)}."


def _fitting(floor: float, ceiling: float | None) -> list[str]:
    """The named units that give a usual camera height. Where there are two, one that gives too low a room is out."""
    units = [
        name for name, metres in _METRES_PER_UNIT.items() if _LOWEST_CAMERA_M <= floor * metres <= _HIGHEST_CAMERA_M
    ]
    roomy = [name for name in units if ceiling and (floor + ceiling) * _METRES_PER_UNIT[name] >= _LOWEST_ROOM_M]
    return roomy or units


def _agrees(floor_m: float, camera_height: float | None) -> bool:
    return camera_height is not None and abs(floor_m - camera_height) <= 0.15 * camera_height


def _reading(unit: DepthUnit, floor: float, ceiling: float | None) -> str:
    room = f" in a room {(floor + ceiling) * unit.metres:.3g} m high" if ceiling else ""
    return f"read as {unit.name}, the depth map puts the floor {floor * unit.metres:.3g} m below the camera{room}"


def _remedy(floor: float, ceiling: float | None) -> str:
    named = [
        f"depth_unit={name} would put it at {floor * _METRES_PER_UNIT[name]:.2f} m" for name in _fitting(floor, ceiling)
    ]
    numeric = f"depth_unit={_USUAL_CAMERA_M / floor:.3g} (metres per unit) would put it at {_USUAL_CAMERA_M} m"
    return " and ".join(named) or numeric
