import math

import numpy as np
import pytest

from room.rooms import BOX, overlap, panel, surveyed, walls

# The wall at y = 4 has a doorway from x = 0 to 1, and there is another room behind it.
NEXT_DOOR = [
    *walls(BOX)[:2],
    walls(BOX)[3],
    panel("wall", (3, 4), (1, 4)),
    panel("wall", (0, 4), (-2, 4)),
    panel("wall", (1, 4), (0, 4), bottom=2.1),
    panel("wall", (6, 8), (-6, 8)),
]


def place(opening):
    return (*opening.start_m, *opening.end_m, opening.bottom_m, opening.top_m)


@pytest.mark.parametrize("with_depth", [False, True])
def test_a_door_across_the_seam_and_a_window_are_placed_on_their_walls(with_depth):
    fittings = [panel("door", (-0.45, -3), (0.45, -3), top=2.05), panel("window", (3, -1), (3, 1), 0.9, 2.2)]
    result = surveyed(walls(BOX) + fittings, with_depth=with_depth)
    door, window = result.room.openings
    assert place(door) == pytest.approx((-0.45, -3, 0.45, -3, 0, 2.05), abs=0.06)
    assert place(window) == pytest.approx((3, -1, 3, 1, 0.9, 2.2), abs=0.06)
    labels = {instance.id: instance.label for instance in result.instances}
    assert [labels[door.instance], labels[window.instance]] == [door.label, window.label] == ["door", "window"]
    assert result.room.wall_area_m2 == pytest.approx(24 * 2.8 - 0.9 * 2.05 - 2 * 1.3, rel=0.02)


@pytest.mark.parametrize("with_depth", [False, True])
def test_the_outline_stops_at_a_doorway_and_so_does_the_inventory(with_depth):
    chairs = [panel("chair", (0.4, 7), (1, 7), top=0.9), panel("chair", (-1.5, 1), (-1, 1), top=0.9)]
    room = surveyed([*NEXT_DOOR, *chairs, panel("door", (1, 4), (0, 4), 2.05, 2.12)], with_depth=with_depth).room
    assert overlap(room, BOX) > 0.96
    [doorway] = room.openings
    assert place(doorway) == pytest.approx((1, 4, 0, 4, 0, 2.12), abs=0.1)
    assert room.contents == {"chair": 1}


def test_a_door_that_stands_open_is_not_a_second_door():
    frame, leaf = panel("door", (1, 4), (0, 4), 2.05, 2.12), panel("door", (1, 4), (1.6, 3.2), top=2.05)
    [door] = surveyed([*NEXT_DOOR, frame, leaf]).room.openings
    assert math.dist(door.start_m, door.end_m) == pytest.approx(1, abs=0.25)


def test_a_reflection_is_not_counted():
    mirror, reflection = panel("mirror", (3, -1), (3, 1), 0.5, 2.2), panel("chair", (3, -0.3), (3, 0.3), 0.5, 1.2)
    assert surveyed([*walls(BOX), mirror, reflection]).room.contents == {"mirror": 1}
    assert surveyed([*walls(BOX), reflection]).room.contents == {"chair": 1}


def test_a_chair_in_front_of_a_window_leaves_it_whole():
    window, chair = panel("window", (3, -1), (3, 1), 0.9, 2.2), panel("chair", (2, -0.3), (2, 0.3), top=1.3)
    room = surveyed([*walls(BOX), window, chair]).room
    assert np.array([place(opening) for opening in room.openings]) == pytest.approx(
        np.array([(3, -1, 3, 1, 0.9, 2.2)]), abs=0.06
    )
    assert room.contents == {"chair": 1}


def test_a_gap_as_narrow_as_a_door_ends_the_room_even_with_no_lintel():
    near = [(-2, -3), (3, -3), (3, 2), (-2, 2)]
    sides = [*walls(near)[:2], walls(near)[3], panel("wall", (3, 2), (0.5, 2)), panel("wall", (-0.5, 2), (-2, 2))]
    room = surveyed([*sides, panel("wall", (6, 5), (-6, 5))]).room
    assert len(room.outline_m) == 4
    assert overlap(room, near) > 0.96
