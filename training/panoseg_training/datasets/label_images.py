"""One photo's labels as class ids, from a label image or from the shapes in an export."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from panoseg.catalog import FINE_CLASSES, STANFORD2D3DS_CLASSES
from panoseg.errors import InputError
from panoseg.inputs import Placement
from panoseg.inputs.placement import has_aspect
from panoseg.inputs.resample import level, nearest_on_sphere
from panoseg.inputs.source import Array, decoding
from panoseg.outputs.formats.mask import SOFTWARE
from panoseg.outputs.palette import class_colors
from panoseg_training.datasets.dataset import UNLABELLED, Dataset, Entry, Legend
from panoseg_training.datasets.shapes import paint

REMEDY = "save class ids as a grey or palette PNG, with 255 for unlabelled"
NOT_A_MASK = "which names no class; write labels with --format png, and keep masks in another folder"
# A brush blends two colours along its edge. Unknown colours are taken for that unless they fill a square of this side.
BLENDED_PIXELS = 4
BUNDLED_CLASSES = (STANFORD2D3DS_CLASSES, FINE_CLASSES)


def read_labels(entry: Entry, dataset: Dataset, placement: Placement, size: tuple[int, int]) -> NDArray[np.uint8]:
    """Class ids on the level sphere. The labels lie over the photo as a viewer shows it, at any resolution."""
    legend, (height, width) = (entry.source or dataset).legend, placement.size
    values = _read_image(entry, legend) if entry.drawing is None else _painted(entry, legend, size[1])
    rows, columns = entry.drawing.size if entry.drawing else values.shape
    if not has_aspect((rows, columns), width / height):
        sizes = f"{columns} x {rows}, but its photo is {width} x {height}"
        raise InputError(str(entry.labels), f"has labels for {entry.name!r} at {sizes}")
    ids = np.array([*legend.ids, UNLABELLED], np.uint8)
    ids[ids == UNLABELLED] = legend.unlabelled
    labels = ids.take(values, mode="clip")
    return level(nearest_on_sphere(labels, placement.crop, size, UNLABELLED), placement, "nearest")


def _painted(entry: Entry, legend: Legend, width: int) -> Array:
    assert entry.drawing
    try:
        return paint(entry.drawing, legend.names, width, UNLABELLED)
    except ValueError as error:
        raise InputError(str(entry.labels), f"has a damaged mask on {entry.name!r} ({error})") from None


def _read_image(entry: Entry, legend: Legend) -> Array:
    """Each pixel's index into the legend's labels."""
    name = str(entry.labels)
    with decoding(name, "a PNG file"), Image.open(entry.labels) as file:
        if file.format not in ("PNG", "TIFF", "BMP", "GIF"):
            raise InputError(name, f"is a {file.format}, whose compression can change class ids; {REMEDY}")
        image = ImageOps.exif_transpose(file)
    if image.info.get("Software") == SOFTWARE:
        raise InputError(name, f"is a mask from --format mask, {NOT_A_MASK}")
    if legend.kind == "published":
        return _packed(np.asarray(image)) if image.mode in ("RGB", "RGBA") else np.asarray(image)
    if legend.kind == "colours":
        return _by_colour(image, {colour: index for index, colour in enumerate(legend.colours)}, name)
    # An editor or a PNG optimiser may have dropped the text that marks a mask.
    if entry.named_by_panoseg and not any(image.convert("RGBA").convert("L").histogram()[1:255]):
        raise InputError(name, f"is black and white like a mask from --format mask, {NOT_A_MASK}")

    values, own_colours = np.asarray(image), _panoseg_colours(legend.names)
    if image.mode == "P":
        palette = np.zeros((256, 3), np.uint8)
        colours = image.getpalette() or []
        palette.flat[: len(colours)] = colours
        used = np.flatnonzero(image.histogram())
        if _is_renumbered(dict(zip(used, _packed(palette[used]), strict=True)), own_colours):
            return _by_colour(image, own_colours, name)
        values = palette[:, 0][values] if _holds_grey_ids(palette[used], len(legend.names)) else values
    elif values.ndim == 3:
        rgba = np.asarray(image.convert("RGBA"))
        opaque = rgba[..., 3] >= 128
        if (rgba[..., :2] != rgba[..., 1:3]).any(-1)[opaque].any():
            return _by_colour(image, own_colours, name)
        values = np.where(opaque, rgba[..., 0], UNLABELLED)
    return _checked_ids(values, len(legend.names), name)


def _checked_ids(values: Array, classes: int, name: str) -> Array:
    valid = (values >= 0) & (values < classes) & (values == values.round()) | (values == UNLABELLED)
    if not valid.all():
        shown = ", ".join(str(value) for value in np.unique(values[~valid])[:8])
        raise InputError(name, f"holds the values {shown}, but the {classes} classes are 0 to {classes - 1}; {REMEDY}")
    return values.astype(np.uint8)


def _by_colour(image: Image.Image, indices: dict[int, int], name: str) -> Array:
    """What is transparent is unlabelled, and so is black unless it is one of the colours."""
    rgba = np.asarray(image.convert("RGBA"))
    table, colours = np.full(1 << 24, UNLABELLED, np.uint8), _packed(rgba)
    table[list(indices)] = list(indices.values())
    values, opaque = table[colours], rgba[..., 3] >= 128
    unknown = (values == UNLABELLED) & (colours != 0) & opaque
    solid = cv2.erode(unknown.view(np.uint8), np.ones((BLENDED_PIXELS,) * 2), borderValue=0).view(bool)
    if solid.any() or (unknown.any() and not np.any(values != UNLABELLED)):
        found, counts = np.unique(colours[solid if solid.any() else unknown], return_counts=True)
        colour = ",".join(map(str, int(found[counts.argmax()]).to_bytes(3)))
        raise InputError(name, f"holds colours that have no name; put a line such as NAME:{colour} in labelmap.txt")
    return np.where(opaque, values, UNLABELLED)


def _packed(rgb: Array) -> Array:
    """Colours [..., 3 or 4] as the numbers 0xRRGGBB."""
    red, green, blue = (rgb[..., channel].astype(np.int32) for channel in range(3))
    return np.asarray(red << 16 | green << 8 | blue)


def _panoseg_colours(classes: tuple[str, ...]) -> dict[int, int]:
    """The id of each of these classes that a bundled model has, by the colour that it has there."""
    pairs = (pair for own in BUNDLED_CLASSES for pair in zip(own, class_colors(own), strict=True))
    found = {(int(colour[1:], 16), classes.index(name)) for name, colour in pairs if name in classes}
    # `shelf` and `bookcase` share a colour, which names neither in a list that has both.
    return {colour: index for colour, index in found if sum(colour == other for other, _ in found) == 1}


def _is_renumbered(palette: dict[int, int], own_colours: dict[int, int]) -> bool:
    """Whether panoseg's colours stand at other indices than their classes' ids, as after an editor has saved them."""
    matches = [own_colours[colour] == index for index, colour in palette.items() if colour in own_colours]
    return len(matches) > 1 and not all(matches)


def _holds_grey_ids(palette: Array, classes: int) -> bool:
    """Whether a PNG optimiser has moved a grey image's ids into the palette.

    No palette that is meant for the eye tells classes apart by greys that are a level or two from black.
    """
    greys = set(palette[:, 0].tolist()) - {UNLABELLED}
    return bool((palette == palette[:, :1]).all()) and (0 < max(greys) < classes if greys else True)
