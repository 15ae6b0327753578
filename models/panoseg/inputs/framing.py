"""Which part of the sphere a photo shows, and how its camera was held: from the request, its tags or its shape."""

from panoseg.errors import InputError
from panoseg.inputs.gpano import read_tags
from panoseg.inputs.lookalikes import is_flat_photo, other_layout
from panoseg.inputs.placement import LEAST_DEGREES, SHAPE_TOLERANCE, WHOLE_SPHERE, Crop, Placement, has_aspect
from panoseg.inputs.source import Array, Size
from panoseg.options import SegmentOptions

# With one range given, the other is a guess, and it is only trusted if it leaves the pixels this near to square.
_STRETCH = 0.1


def place(size: Size, xmp: bytes | str | None, grey: Array, options: SegmentOptions) -> tuple[Placement, list[str]]:
    """Where a photo of this size lies on the sphere, with warnings. `grey` is a small copy of it."""
    tags, warnings = read_tags(xmp, size), []
    if options.pitch_range or options.yaw_range:
        crop = _requested_crop(size, options.pitch_range, options.yaw_range)
    elif tags.crop not in (None, WHOLE_SPHERE):
        crop = tags.crop
    else:
        _check_whole(size, grey, tags.fault)
        crop = WHOLE_SPHERE
        if tags.fault:
            warnings.append(f"The photo's GPano tags {tags.fault}; it is 2:1, so it was taken for a whole sphere.")

    placement = Placement(size, crop, heading=tags.heading)
    if options.pose:
        return placement.posed(*options.pose, "request"), warnings
    return placement.posed(*tags.pose, "tags") if tags.pose else placement, warnings


def _check_whole(size: Size, grey: Array, tags_fault: str | None) -> None:
    height, width = size
    if layout := other_layout(grey, width / height):
        raise InputError("rgb", layout)
    if not has_aspect(size, 2):
        cause = f"its GPano tags {tags_fault}" if tags_fault else "no GPano tags say which part of the sphere it shows"
        raise InputError(
            "rgb",
            f"the photo is {width} x {height} ({width / height:.2f}:1) and {cause}; a 2:1 equirectangular panorama "
            f"of all 360° is needed. {_remedy_for_a_part(size)}",
        )
    if is_flat_photo(grey):
        raise InputError(
            "rgb",
            "it looks like an ordinary photo or an unstitched one, and not a 360° panorama: its left and right edges "
            "do not meet, and its top and bottom are not poles. If it is a part of a panorama, give its pitch_range "
            "and yaw_range; if it is a whole one after all, set pitch_range=-90,90",
        )


def _remedy_for_a_part(size: Size) -> str:
    span = 360 * size[0] / size[1]
    if not LEAST_DEGREES <= span < 180:
        return "Stitch a fisheye or a cube map to one first; for a part of one, give its pitch_range and yaw_range"
    return (
        f"If it is a full turn, set pitch_range={-span / 2:.4g},{span / 2:.4g} for one centred on the horizon, or "
        f"pitch_range={90 - span:.4g},90 for one that reaches straight up; for less than a turn, give yaw_range too"
    )


def _requested_crop(size: Size, pitches: tuple[float, float] | None, yaws: tuple[float, float] | None) -> Crop:
    aspect = size[1] / size[0]
    left, right = yaws or (-180, 180)
    across = right - left if right > left else (right - left) % 360  # From 120 to -120 crosses the seam.
    if not LEAST_DEGREES <= across <= 360:
        raise InputError("yaw_range", f"it must span {LEAST_DEGREES}° to 360°, from the left edge to the right one")
    half = across / aspect / 2
    if not pitches and not LEAST_DEGREES / 2 <= half <= 90 * (1 + SHAPE_TOLERANCE):
        raise InputError("pitch_range", f"it is needed too: with square pixels the photo would be {2 * half:.0f}° high")
    low, high = pitches or (max(-half, -90), min(half, 90))
    if not (low >= -90 and low + LEAST_DEGREES <= high <= 90):
        raise InputError("pitch_range", f"it must run from low to high within -90 to 90, over {LEAST_DEGREES}° or more")
    square = (high - low) * aspect
    if not yaws and abs(square / 360 - 1) > _STRETCH:
        narrower = f"yaw_range={-square / 2:.4g},{square / 2:.4g} if its pixels are square, or " if square < 360 else ""
        raise InputError(
            "yaw_range",
            f"a full turn of {size[1]} x {size[0]} pixels would not be {high - low:g}° high; set {narrower}"
            "yaw_range=-180,180 if it is a full turn that was stretched",
        )
    start = (left / 360 + 0.5) % 1
    return (start, 0.5 - high / 180, start + across / 360, 0.5 - low / 180)
