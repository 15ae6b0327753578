"""Google's Photo Sphere (GPano) XMP tags, which say how a panorama is cropped and how its camera was held."""

from contextlib import suppress
from typing import NamedTuple

from panoseg.errors import InputError
from panoseg.inputs.placement import LEAST_DEGREES, SHAPE_TOLERANCE, Crop, has_aspect
from panoseg.inputs.source import Size

_NAMESPACE = "{http://ns.google.com/photos/1.0/panorama/}"
# A panorama's tags take a few hundred bytes; an editor's history can take gigabytes to parse.
_MOST_XMP_BYTES = 2**24


class _UnusableTagsError(Exception):
    """Its message becomes `Tags.fault`."""


class Tags(NamedTuple):
    crop: Crop | None = None
    pose: tuple[float, float] | None = None
    """Pitch and roll in degrees."""
    heading: float | None = None
    fault: str | None = None
    """Why they give no crop, though they try to. It completes the sentence "its GPano tags ..."."""


def read_tags(xmp: bytes | str | None, size: Size) -> Tags:
    """What the tags of a photo of this size say."""
    numbers: dict[str, float] = {}
    crop = fault = None
    try:
        tags = _tags(xmp)
        projection = tags.get("ProjectionType") or "equirectangular"
        if projection.lower() != "equirectangular":
            raise InputError(
                "rgb", f"its GPano projection is {projection[:40]!r}; a 2:1 equirectangular panorama is needed"
            )
        numbers = _numbers(tags)
        crop = _crop(numbers, size)
    except _UnusableTagsError as error:
        fault = str(error)
    pitch, roll = numbers.get("PosePitchDegrees"), numbers.get("PoseRollDegrees")
    pose = None if pitch is None and roll is None else (pitch or 0, roll or 0)
    return Tags(crop, pose, numbers.get("PoseHeadingDegrees"), fault)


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
    if min(360 * across, 180 * (bottom - top)) < LEAST_DEGREES:
        raise _UnusableTagsError(f"give it a field of view under {LEAST_DEGREES}°")
    return (left, max(top, 0), left + min(across, 1), min(bottom, 1))
