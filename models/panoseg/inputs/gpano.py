"""Google's Photo Sphere (GPano) XMP tags, which say how a panorama is cropped and how its camera was held."""

from contextlib import suppress

from panoseg.errors import InputError
from panoseg.inputs.placement import SHAPE_TOLERANCE, WHOLE_SPHERE, Crop, Placement, has_aspect
from panoseg.inputs.source import Size

_NAMESPACE = "{http://ns.google.com/photos/1.0/panorama/}"
_LEAST_DEGREES = 10
# A panorama's tags take a few hundred bytes; an editor's history can take gigabytes to parse.
_MOST_XMP_BYTES = 2**24


class _UnusableTagsError(Exception):
    """Completes the sentence "its GPano tags ..."."""


def place(size: Size, xmp: bytes | str | None) -> tuple[Placement, list[str]]:
    """Where a photo of this size lies on the sphere, with warnings. A 2:1 photo needs no tags."""
    height, width = size
    whole = has_aspect(size, 2)
    numbers: dict[str, float] = {}
    warnings = []
    try:
        tags = _tags(xmp)
        projection = tags.get("ProjectionType") or "equirectangular"
        if projection.lower() != "equirectangular":
            raise InputError(
                "rgb", f"its GPano projection is {projection[:40]!r}; a 2:1 equirectangular panorama is needed"
            )
        numbers = _numbers(tags)
        crop = _crop(numbers, size)
        cause = "no GPano tags say which part of the sphere it shows"
    except _UnusableTagsError as fault:
        crop = None
        cause = f"its GPano tags {fault}"
        warnings.append(f"The photo's GPano tags {fault}; it is 2:1, so it was taken for a whole sphere.")

    if crop is None and not whole:
        raise InputError(
            "rgb",
            f"the photo is {width} x {height} ({width / height:.2f}:1) and {cause}; "
            "a 2:1 equirectangular panorama is needed (stitch a fisheye or cube map to one first)",
        )
    placement = Placement(size, crop or WHOLE_SPHERE)
    pitch, roll = numbers.get("PosePitchDegrees"), numbers.get("PoseRollDegrees")
    if pitch is not None or roll is not None:
        placement = placement.posed(pitch or 0, roll or 0, "tags")
    return placement, warnings


def _tags(xmp: bytes | str | None) -> dict[str, str]:
    """Tags written as attributes or as elements, under any prefix, in any of the packet's descriptions."""
    packet = xmp.encode() if isinstance(xmp, str) else xmp
    if not isinstance(packet, bytes) or _NAMESPACE.strip("{}").encode() not in packet:
        return {}
    if len(packet) > _MOST_XMP_BYTES:
        raise _UnusableTagsError("are in an XMP packet too long to read")
    from defusedxml import ElementTree

    # Cameras pad the packet with NULs or leftovers, and some write their own text in Latin-1.
    text = packet[packet.find(b"<") : packet.rfind(b">") + 1].decode(errors="replace").replace("\0", "")
    try:
        root = ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError) as error:
        raise _UnusableTagsError("are not well-formed XML") from error
    return {
        name.removeprefix(_NAMESPACE): value.strip()
        for element in root.iter()
        for name, value in [(element.tag, element.text or ""), *element.attrib.items()]
        if name.startswith(_NAMESPACE)
    }


def _numbers(tags: dict[str, str]) -> dict[str, float]:
    numbers = {}
    for name, text in tags.items():
        with suppress(ValueError):
            if abs(number := float(text.replace(",", "."))) < 1e9:  # Some apps write their locale's decimal comma.
                numbers[name] = number
    return numbers


def _crop(numbers: dict[str, float], size: Size) -> Crop | None:
    """The tags count the pixels that the photo had when it was tagged, so only their ratios are used."""
    full_width = numbers.get("FullPanoWidthPixels", 0)
    if full_width < 1:
        return None
    sphere_height = full_width / 2
    full_height = numbers.get("FullPanoHeightPixels") or sphere_height
    width = numbers.get("CroppedAreaImageWidthPixels") or size[1]
    height = numbers.get("CroppedAreaImageHeightPixels") or width * size[0] / size[1]
    if min(width, height, full_height) < 1 or not has_aspect(size, width / height):
        raise _UnusableTagsError(f"describe a picture of another shape, {width:g} x {height:g}")

    across = width / full_width
    left = numbers.get("CroppedAreaLeftPixels", (full_width - width) / 2) / full_width % 1
    if abs(across - 1) <= SHAPE_TOLERANCE and has_aspect(size, 2):
        return (left, 0, left + 1, 1)
    # Some stitchers give a strip's own height as the full one. Pixels are square, so that band straddles the horizon.
    top = 0.5 + (numbers.get("CroppedAreaTopPixels", (full_height - height) / 2) - full_height / 2) / sphere_height
    bottom = top + height / sphere_height
    if max(across - 1, -top, bottom - 1) > SHAPE_TOLERANCE:
        raise _UnusableTagsError("put it outside the sphere")
    if min(360 * across, 180 * (bottom - top)) < _LEAST_DEGREES:
        raise _UnusableTagsError(f"give it a field of view under {_LEAST_DEGREES}°")
    return (left, max(top, 0), left + min(across, 1), min(bottom, 1))
