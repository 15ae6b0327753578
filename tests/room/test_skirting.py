import numpy as np
import pytest

from outputs.results import segmentation
from room.rooms import BOX, CAMERA, CLASSES, HEIGHT, panel, photograph, walls

FLOOR, WALL, BOARD = (CLASSES.index(name) for name in ("floor", "wall", "column"))


def room_with_skirting(board_m, board_shade, labelled):
    boards = [panel("column", start, end, top=board_m) for start, end in zip(BOX, BOX[1:] + BOX[:1], strict=True)]
    parts, _ = photograph(walls(BOX) + boards, heading=20, size=(512, 1024))
    shades = np.full(len(CLASSES), 200)
    shades[[FLOOR, WALL, BOARD]] = 80, 170, board_shade
    noise = np.random.default_rng(0).integers(-4, 5, (*parts.shape, 3))
    photo, labels = (shades[parts][..., None] + noise).astype(np.uint8), np.where(parts == BOARD, labelled, parts)
    return segmentation(labels.astype(np.uint8), classes=CLASSES, photo=photo, pose=(0, 0), camera_height=CAMERA).room


@pytest.mark.parametrize("labelled", [FLOOR, WALL])
@pytest.mark.parametrize(("board_m", "board_shade"), [(0.08, 70), (0.1, 92), (0.15, 30), (0, 80)])
def test_a_skirting_board_changes_no_size_whatever_it_is_labelled(board_m, board_shade, labelled):
    room = room_with_skirting(board_m, board_shade, labelled)
    assert room.floor_area_m2 == pytest.approx(35, rel=0.03)
    assert room.height_m == pytest.approx(HEIGHT, abs=0.03)
