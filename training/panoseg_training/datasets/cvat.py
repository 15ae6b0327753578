"""CVAT's export in the format "CVAT for images 1.1"."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml.ElementTree import parse
from numpy.typing import NDArray

from panoseg.errors import InputError
from panoseg_training.datasets.shapes import Drawing, Shape, corners, from_outlines, from_runs

# Lines, points and tags cover no area.
AREAS = ("mask", "polygon", "box", "ellipse")
LABEL_TYPES = ("any", "rectangle", *AREAS)


def read_cvat(path: Path) -> tuple[list[str], list[Drawing]]:
    """The names of the labels, and the shapes on each image."""
    try:
        root = parse(path).getroot()
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(str(path), f"is not valid XML ({error})") from None
    if root.find("image") is None:
        raise InputError(str(path), 'lists no image; export the task as "CVAT for images 1.1"')
    labels = [label for label in root.iter("label") if (label.findtext("type") or "any") in LABEL_TYPES]
    drawings = []
    for image in root.findall("image"):
        try:
            size = int(image.attrib["height"]), int(image.attrib["width"])
            if min(size) < 1:
                raise ValueError("its width or height is 0")
            shapes = [_shape(element, size) for element in image if element.tag in AREAS]
            drawings.append(Drawing(image.attrib["name"], image.get("subset", ""), size, shapes))
        except (KeyError, ValueError, OverflowError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(str(path), f"cannot read {image.get('name')!r} or a shape on it: {cause}") from None
    return [label.findtext("name", "") for label in labels], drawings


def _shape(element: Element, size: tuple[int, int]) -> Shape:
    # What a person drew is a correction, so it covers what was imported with the same z_order.
    label, layer = element.attrib["label"], (int(element.get("z_order", 0)), element.get("source") == "manual")
    if element.tag != "mask":
        return Shape(label, from_outlines([_outline(element)], size), (0, 0, size[1], size[0]), layer)
    left, top, width, height = map(round, _numbers(element, "left", "top", "width", "height"))
    # CVAT counts along the rows of the mask's bounding box, and COCO down the columns.
    rle = from_runs([int(length) for length in element.attrib["rle"].split(",")], (width, height))
    return Shape(label, rle, (left, top, width, height), layer, transposed=True)


def _outline(element: Element) -> NDArray[np.float64]:
    if element.tag == "polygon":
        return np.array(element.attrib["points"].replace(";", ",").split(","), float)
    if element.tag == "box":
        points = corners(*_numbers(element, "xtl", "ytl", "xbr", "ybr"))
    else:
        x, y, x_radius, y_radius = _numbers(element, "cx", "cy", "rx", "ry")
        angles = np.radians(np.arange(0, 360, 4))
        points = np.stack([x + x_radius * np.cos(angles), y + y_radius * np.sin(angles)], axis=1)
    centre, turn = points.mean(0), np.radians(float(element.get("rotation", 0)))
    return np.asarray(centre + (points - centre) @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])


def _numbers(element: Element, *names: str) -> list[float]:
    return [float(element.attrib[name]) for name in names]
