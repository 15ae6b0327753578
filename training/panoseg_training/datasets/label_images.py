"""Label images, as annotation tools and data sets save them."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from panoseg.errors import InputError
from panoseg.inputs import Placement
from panoseg.inputs.placement import has_aspect
from panoseg.inputs.resample import level, nearest_on_sphere
from panoseg.inputs.source import Array, decoding
from panoseg_training.datasets import UNLABELLED, Dataset, Entry

REMEDY = "save class ids as a grey or palette PNG, with 255 for unlabelled"


def read_labels(entry: Entry, dataset: Dataset, placement: Placement, size: tuple[int, int]) -> NDArray[np.uint8]:
    """Class ids on the level sphere, from an image that lies over the photo as a viewer shows it."""
    path = entry.labels
    with decoding(str(path), "a PNG file"), Image.open(path) as file:
        if file.format not in ("PNG", "TIFF", "BMP", "GIF"):
            raise InputError(str(path), f"is a {file.format}, whose compression can change class ids; {REMEDY}")
        image = ImageOps.exif_transpose(file)
    height, width = placement.size
    if not has_aspect((image.height, image.width), width / height):
        raise InputError(str(path), f"is {image.width} x {image.height}, but its photo is {width} x {height}")
    legend = (entry.source or dataset).legend
    values = np.asarray(image) if legend.published else _class_ids(image, len(legend.ids), str(path))
    labels = _looked_up(values, legend.ids)
    return level(nearest_on_sphere(labels, placement.crop, size, UNLABELLED), placement, "nearest")


def _looked_up(values: Array, table: tuple[int, ...]) -> NDArray[np.uint8]:
    """A colour is the index 65536 R + 256 G + B. An index past the table is unlabelled."""
    if values.ndim == 3:
        red, green, blue = (values[..., channel].astype(np.int32) for channel in range(3))
        values = red << 16 | green << 8 | blue
    return np.array([*table, UNLABELLED], np.uint8).take(values, mode="clip")


def _class_ids(image: Image.Image, classes: int, name: str) -> NDArray[np.uint8]:
    values = np.asarray(image)
    if image.mode == "P":
        values = _through_grey_palette(values, image, classes)
    elif values.ndim == 3:
        colours = np.asarray(image.convert("RGBA"))
        opaque = colours[..., 3] >= 128
        if (colours[..., :2] != colours[..., 1:3]).any(-1)[opaque].any():
            raise InputError(name, f"holds colours; {REMEDY}")
        values = np.where(opaque, colours[..., 0], UNLABELLED)
    valid = (values >= 0) & (values < classes) & (values == values.round()) | (values == UNLABELLED)
    if not valid.all():
        shown = ", ".join(str(value) for value in np.unique(values[~valid])[:8])
        raise InputError(name, f"holds the values {shown}, but the {classes} classes are 0 to {classes - 1}; {REMEDY}")
    return values.astype(np.uint8)


def _through_grey_palette(indices: Array, image: Image.Image, classes: int) -> Array:
    """A palette's indices are the ids, unless a PNG optimiser has moved a grey image's ids into the palette.

    No palette that is meant for the eye tells classes apart by greys that are a level or two from black.
    """
    palette = np.zeros((256, 3), np.uint8)
    colours = image.getpalette() or []
    palette.flat[: len(colours)] = colours
    used = palette[np.flatnonzero(image.histogram())]
    greys = set(used[:, 0].tolist()) - {UNLABELLED}
    holds_ids = (used == used[:, :1]).all() and (0 < max(greys) < classes if greys else True)
    return palette[:, 0][indices] if holds_ids else indices
