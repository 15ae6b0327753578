"""Pictures that are sent as panoramas, and are something else. Each check acts only on clear evidence."""

import cv2
import numpy as np

from panoseg.inputs.filters import resized
from panoseg.inputs.floor import traces_a_floor
from panoseg.inputs.source import Array

_LEAST_PIXELS = 32
_PANORAMA = "a 2:1 equirectangular panorama"
# As a 16-bit picture, a room measured in millimetres is nearly black: this level is 12 m.
_DARK_DEPTH = 48
# Between the two eyes of a stereo pair, fine detail correlates at least this well.
_SAME_SCENE = 0.6
# A break is a step between two columns that is so many times the steps beside it. A sphere's seam stays under 3.
_BREAK = 3
_DRAWN_BREAK = 20
_UNBROKEN = 1.2
# The break at the seam, and the change along the outer rows over that further in. Much of one makes up for the other.
_FLAT = ((_BREAK, 0.42), (1.7, 0.7))


def is_depth_map(rgb: Array, sixteen_bit: bool) -> bool:
    """Grey photos and depth maps come in the same formats, so only the picture can tell them apart."""
    grey = rgb[..., 0]
    if (grey != rgb[..., 1]).any() or (grey != rgb[..., 2]).any():
        return False
    distances = np.where(grey == 255, 0, grey)
    if sixteen_bit and np.quantile(distances, 0.95) < _DARK_DEPTH and np.mean(grey == 255) < 0.95:
        return True
    return traces_a_floor(distances)


def other_layout(grey: Array, aspect: float) -> str | None:
    """What a picture is if it holds several views, and the remedy. `grey` is all of it, and may be squeezed."""
    if min(grey.shape) < _LEAST_PIXELS:
        return None
    small = resized(grey, (128, 256)).astype(np.float32)
    detail = cv2.GaussianBlur(small, (0, 0), 1) - cv2.GaussianBlur(small, (0, 0), 4)
    # In a frame that is too tall for them, two circles lie at the top or in the middle.
    rows = min(128, round(64 * aspect))
    for top in {0, (128 - rows) // 2} if aspect > 1.5 else ():
        if _is_fisheye_pair(resized(small[top : top + rows], (64, 128))):
            centres = (half[top + rows // 5 : top + rows - rows // 5, 26:-26] for half in np.hsplit(detail, 2))
            if _are_alike(*centres):
                return f"it is 180° stereo in two fisheye circles; {_PANORAMA} of all 360° is needed"
            return f"it shows two fisheye circles; stitch them to {_PANORAMA} first, in the camera's own app"
    if _is_cube_map(grey, aspect):
        return f"it is a cube map; convert it to {_PANORAMA} first, as FFmpeg's v360 filter does"

    breaks = _breaks(grey)
    if _is_chart(breaks):
        return None
    if _are_alike(*np.vsplit(detail, 2)):
        return f"it is over-under stereo, with one eye above the other; send its top half alone, as {_PANORAMA}"
    if _are_alike(*np.hsplit(detail, 2)):
        if abs(aspect - 4) < 0.1:
            return f"it is side-by-side stereo; send its left half alone, which is {_PANORAMA}"
        # A symmetric room has like halves too, but its edges meet, and are not blank.
        if breaks[0] > _BREAK or grey[:, [0, -1]].max() < 16:
            return "it is 180° stereo, with the eyes side by side; send its left half alone, with a yaw_range of -90,90"
    if abs(aspect - 2) < 0.1 and min(breaks[0], breaks[len(breaks) // 2]) > 2 * _BREAK:
        return f"it is two pictures side by side, as two fisheye lenses give; stitch them to {_PANORAMA} first"
    return None


def is_flat_photo(grey: Array) -> bool:
    """Whether it lacks both marks of a sphere: edges that meet, and first and last rows that are nearly one point."""
    if min(grey.shape) < _LEAST_PIXELS:
        return False
    reach, inward = max(1, grey.shape[1] // 64), len(grey) // 10
    change = cv2.absdiff(grey[:, reach:], grey[:, :-reach]).mean(axis=1)
    change = change + change[::-1]
    if change[0] < 4:
        return False
    # A door's edge may lie on a sphere's seam, but the ceiling and the floor still meet there.
    if _breaks(np.concatenate([grey[: 2 * inward], grey[-2 * inward :]]))[0] < _UNBROKEN:
        return False
    breaks, further_in = _breaks(grey), change[inward : 2 * inward].mean()
    return not _is_chart(breaks) and any(breaks[0] > seam and change[0] > pole * further_in for seam, pole in _FLAT)


def _is_chart(breaks: Array) -> bool:
    """A test picture of flat blocks breaks in many places, so its seam and its likenesses tell nothing."""
    return bool(np.count_nonzero(breaks[1:] > _DRAWN_BREAK) >= 3)


def _breaks(grey: Array) -> Array:
    """For each column, the step from the one before it, as a multiple of the usual step thereabouts."""
    # The root makes a step along the whole column count for more than a bold edge along a part of it.
    steps = np.sqrt(cv2.absdiff(grey, np.roll(grey, 1, axis=1)) + np.float32(1)).mean(axis=0) ** 2 - 1
    around = np.lib.stride_tricks.sliding_window_view(np.pad(steps, 8, "wrap"), 17)
    breaks: Array = steps / (np.median(around, axis=1) + 0.5)
    return breaks


def _are_alike(first: Array, second: Array) -> bool:
    """Whether two views' detail matches, under the sideways shifts that two eyes have. A shared horizon is no match."""
    first, second = (view - view.mean(axis=1, keepdims=True) for view in (first, second))
    if min(first.std(), second.std()) < 0.3:
        return False
    return bool(cv2.matchTemplate(first, second[:, 6:-6], cv2.TM_CCORR_NORMED).max() > _SAME_SCENE)


def _is_fisheye_pair(grey: Array) -> bool:
    """Whether [2n, 4n] is two lit circles of any fitting size, whose eight corners are dark or blank."""
    side = len(grey) // 2
    # Each quarter of a circle is flipped to be a top left one, so that one mask serves all eight.
    quarters = np.stack([half[::y, ::x][:side, :side] for half in np.hsplit(grey, 2) for y in (1, -1) for x in (1, -1)])
    off = np.abs(quarters - np.median(quarters[:, :2, :2]))
    up, left = 1 - (np.indices((side, side)) + 0.5) / side
    radius = np.hypot(up, left)
    # Black poles are blank in the corners too, but also at the top and bottom of each circle.
    caps = off[:, (radius < 0.9) & (up > 0.7)]
    for rim in np.arange(0.85, 1.3, 0.05):
        clear = 4 + 2 * np.quantile(off[:, radius > rim + 0.06], 0.9, axis=1)
        inside = off[:, (np.minimum(up, left) > 0.4) & (radius < rim - 0.03) & (radius > rim - 0.15)]
        if np.sum(np.median(inside, axis=1) > clear) >= 6 and np.mean(caps > np.median(clear)) > 0.6:
            return True
    return False


def _is_cube_map(grey: Array, aspect: float) -> bool:
    """Six square faces: in a cross with blank corners, or in rows or a column with breaks between them."""
    for columns, rows in ((4, 3), (3, 4), (3, 2), (2, 3), (6, 1), (1, 6)):
        if abs(aspect * rows / columns - 1) > 0.01:
            continue
        faces = [face[4:-4, 4:-4] for band in np.array_split(grey, rows) for face in np.array_split(band, columns, 1)]
        if len(faces) == 12:
            return sum(face.std() < 0.5 for face in faces) in (6, 7)
        broken = [
            breaks[round(len(breaks) * index / count) + np.arange(-1, 2)].max() > 0.7 * _BREAK
            for breaks, count in ((_breaks(grey), columns), (_breaks(np.ascontiguousarray(grey.T)), rows))
            for index in range(1, count)
        ]
        return sum(broken) >= 2
    return False
