"""From a segmentation to its room, or to the reason why it has none."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import cv2
import numpy as np

from panoseg.outputs.arrays import Floats, Points
from panoseg.outputs.segments import FIRST_INSTANCE
from panoseg.room.contents import count_contents
from panoseg.room.evidence import DISTANCES, Evidence, bin_of, gather
from panoseg.room.lines import find_heading, find_level, photo_edges
from panoseg.room.openings import Gap, find_gaps
from panoseg.room.outline import Sight, area, join, look, sides
from panoseg.room.schema import NO_ROOM, Opening, Point, Room
from panoseg.room.skirting import skirting_scale
from panoseg.room.surface import centring
from panoseg.room.view import ALL_YAWS, COLUMNS, PITCH, ROWS, YAWS, Role, View, roles_of
from panoseg.room.walls import find_walls

if TYPE_CHECKING:
    from panoseg.outputs.segmentation import Segmentation

# Beyond this many camera heights, one row of the picture moves a wall by more than a tenth of its distance.
_FARTHEST = 16
# With less of the outline seen than the first share there is no room, and below the second it is remarked on.
_LEAST_SEEN, _WELL_SEEN = 0.15, 0.5
# A doubt about the headroom is a doubt about every length. From the first share it is remarked on, and from the second
# there is no room.
_SOME_DOUBT, _MOST_DOUBT = 0.08, 0.28
_USUAL_DOOR_M = (1.6, 3.2)


class _NoRoomError(Exception):
    """The picture does not show enough of a room. The message says why."""


def survey_room(result: Segmentation) -> tuple[Room | None, tuple[str, ...]]:
    """The room and any warnings about it. With neither depth nor a camera height there is no room and no warning."""
    if result.panorama.depth is None and result.panorama.options.camera_height is None:
        return None, ()
    try:
        return _survey(result)
    except _NoRoomError as reason:
        return None, (f"{NO_ROOM}{reason}",)


def _survey(result: Segmentation) -> tuple[Room, tuple[str, ...]]:
    panorama, surface, measured = result.panorama, result.surface, result.measurements
    grey = np.asarray(cv2.cvtColor(panorama.rgb, cv2.COLOR_RGB2GRAY), np.uint8)
    edges = photo_edges(np.asarray(cv2.resize(grey, (COLUMNS, ROWS)), np.uint8))
    level = surface.level if surface else centring(panorama.placement.crop)
    if not surface and panorama.options.pose is None:
        level = level @ find_level(edges)
    view = View(result.logits.shape[1:], level)
    probabilities = _probabilities(result, view)
    by_depth = measured and measured.camera_height
    metres = by_depth or panorama.options.camera_height
    if not metres:
        raise _NoRoomError("the depth shows no floor; give camera_height")

    grey = view.image(grey)
    distances = headroom = None
    if measured and by_depth and panorama.depth is not None:
        distances = view.sparse(panorama.depth) * np.cos(PITCH)[:, None] / metres
        headroom = measured.ceiling_height and measured.ceiling_height / metres - 1
    evidence = gather(probabilities, grey, distances)
    fit = find_walls(evidence, find_heading(edges, level, probabilities), headroom)
    corners, height = join(fit.walls), 1 + fit.headroom
    sight = look(corners, ALL_YAWS)
    reach = sight.distance
    if not by_depth and np.mean(reach > _FARTHEST) > 0.03:
        raise _NoRoomError("a wall is too near the horizon for its distance to be told")
    if not np.isfinite(reach).all() or (seen := _share_seen(corners, sight, evidence, fit.headroom)) < _LEAST_SEEN:
        raise _NoRoomError("too little of the walls can be made out")
    if fit.doubt > _MOST_DOUBT:
        raise _NoRoomError("no wall is seen to meet both the floor and the ceiling")

    if not by_depth:
        scale = skirting_scale(reach, probabilities, grey)
        corners, height = scale * corners, 1 + scale * fit.headroom
        sight = Sight(sight.side, scale * sight.distance, scale * sight.along)
    ids = view.image(result.segments.ids)
    names = [result.classes[label] if label < len(result.classes) else "" for label in result.segments.classes]
    gaps = find_gaps(corners, sight, height, ids, roles_of(names), grey)
    perimeter = np.abs(sides(corners)).sum()
    open_area = sum(abs(gap.end - gap.start) * (gap.top - gap.bottom) for gap in gaps)
    room = Room(
        scale="depth" if by_depth else "camera_height",
        camera_height_m=round(metres, 3),
        height_m=round(height * metres, 3),
        outline_m=[_point(corner * metres) for corner in corners],
        floor_area_m2=round(area(corners) * metres**2, 2),
        wall_area_m2=round((perimeter * height - open_area) * metres**2, 2),
        perimeter_m=round(perimeter * metres, 2),
        seen=round(seen, 2),
        openings=[_opening(gap, metres) for gap in gaps],
        contents=count_contents(ids, names, result.segments.scores, sight.distance, gaps, distances),
    )
    return room, tuple(_warnings(room, fit.doubt, panorama.options.camera_height))


def _probabilities(result: Segmentation, view: View) -> Floats:
    """Each role's probability, which is 0 where the photo has no picture."""
    roles = roles_of(result.classes)
    if not {Role.FLOOR, Role.WALL, Role.CEILING} <= set(roles):
        raise _NoRoomError("the model lacks one of the classes floor, wall and ceiling")
    probabilities = view.probabilities(result.logits, roles)
    if result.panorama.seen is not None:
        seen = view.sparse(result.panorama.seen)
        if seen.any(axis=0).mean() < 0.9:
            raise _NoRoomError("the photo does not go all the way round")
        probabilities *= seen
    if probabilities[Role.CEILING, PITCH > 0].mean() < 0.02:
        raise _NoRoomError("no ceiling is in sight")
    return probabilities


def _share_seen(corners: Points, sight: Sight, evidence: Evidence, headroom: float) -> float:
    """The share of the outline's length that is in sight, and where the picture shows the wall's top or its foot."""
    edges = sides(corners)
    columns, last = np.arange(len(ALL_YAWS)) * len(YAWS) // len(ALL_YAWS), len(DISTANCES) - 1
    distance = sight.distance.clip(max=DISTANCES[-1])
    shown = evidence.foot_seen[columns, bin_of(distance)]
    shown |= evidence.top_seen[columns, bin_of(distance / headroom).clip(max=last)]
    length = 0.0
    for side in np.unique(sight.side):
        along, good = sight.along[sight.side == side], shown[sight.side == side]
        order = np.argsort(along)
        if len(along) > 1:
            length += min(np.gradient(along[order]) @ good[order], abs(edges[side]))
    return float(length / np.abs(edges).sum())


def _point(position: complex) -> Point:
    return round(position.real, 3), round(position.imag, 3)


def _opening(gap: Gap, metres: float) -> Opening:
    return Opening(
        label=gap.label,
        instance=gap.segment and gap.segment - FIRST_INSTANCE + 1,
        start_m=_point(gap.start * metres),
        end_m=_point(gap.end * metres),
        bottom_m=round(gap.bottom * metres, 2),
        top_m=round(gap.top * metres, 2),
    )


def _warnings(room: Room, doubt: float, given: float | None) -> Iterator[str]:
    if doubt > _SOME_DOUBT:
        yield f"room: the foot or the top of nearly every wall is hidden, so its sizes may be off by {doubt:.0%}"
    if room.seen < _WELL_SEEN:
        yield f"room: the photo shows only {room.seen:.0%} of its outline, so check the plan against it"
    doors = [opening.top_m for opening in room.openings if opening.label == "door"]
    if room.scale == "depth" and given and abs(given / room.camera_height_m - 1) > 0.1:
        found = f"the depth puts the lens {room.camera_height_m:.2f} m above the floor, not {given:g} m"
        yield f"camera_height: {found}; the room has the depth's scale"
    if room.scale == "camera_height" and doors and not _USUAL_DOOR_M[0] <= np.median(doors) <= _USUAL_DOOR_M[1]:
        found = f"{given:g} m makes the doors {np.median(doors):.1f} m high"
        yield f"camera_height: {found}; check that it is the height of the lens above the floor, in metres"
