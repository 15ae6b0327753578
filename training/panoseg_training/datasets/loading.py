"""One labelled picture, read by the code that reads uploads, so that training sees what serving will."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from panoseg.errors import InputError
from panoseg.inputs import Limits, Placement, read_panorama
from panoseg.inputs.photo import Photo
from panoseg.networks import Config
from panoseg.networks.encoders.vit import PIXELS_PER_TOKEN
from panoseg.networks.interface import normals_image
from panoseg.options import SegmentOptions
from panoseg_training.datasets import UNLABELLED, Dataset, Entry
from panoseg_training.datasets.label_images import read_labels


@dataclass(frozen=True)
class Sample:
    rgb: Tensor  # uint8 [H,W,3]
    labels: Tensor  # uint8 [H,W]
    depth: Tensor | None = None  # metres [H,W]
    normals: Tensor | None = None  # uint8 [H,W,3]

    def images(self, config: Config) -> Tensor:
        return config.network_input(self.rgb, self.depth, self.normals)


def load_sample(entry: Entry, dataset: Dataset, size: tuple[int, int], modalities: int) -> Sample:
    """The entry at this size. Normals are derived from depth if they have no file, or one with unknown axes."""
    if not entry.is_panorama:
        return _load_photo(entry, dataset, size[0] // 2)
    if modalities > 1 and entry.depth is None:
        raise InputError(str(entry.rgb), "has no file of the same name in depth/, and the model uses depth")
    depth_file = entry.depth if modalities > 1 else None
    normals_file = entry.normals if modalities > 2 and dataset.own_normal_axes else None
    with naming(entry):
        options = SegmentOptions(depth_unit=(entry.source or dataset).depth_unit)
        panorama = read_panorama(entry.rgb, depth_file, normals_file, options, size=size)
        if depth_file and panorama.depth is None:
            raise InputError("depth", " ".join(panorama.warnings))

    labels = read_labels(entry, dataset, panorama.placement, size)
    if panorama.seen is not None:
        labels[~panorama.seen] = UNLABELLED
    if dataset.ignore_black == "always" or (dataset.ignore_black == "without depth" and modalities == 1):
        labels[~panorama.rgb.any(axis=-1)] = UNLABELLED

    depth, normals = (None if part is None else torch.tensor(part) for part in (panorama.depth, panorama.normals))
    if modalities > 2 and normals is None and depth is not None:
        normals = normals_image(depth)
    return Sample(torch.tensor(panorama.rgb), torch.from_numpy(labels), depth, normals)


def _load_photo(entry: Entry, dataset: Dataset, height: int) -> Sample:
    """An ordinary photo at this height. Its width is a whole number of tokens, from half to twice the height."""
    with naming(entry):
        decoded = Photo(entry.rgb, Limits()).decode(4 * height)
    columns = np.clip(decoded.size[1] / decoded.size[0], 0.5, 2) * height / PIXELS_PER_TOKEN
    size = (height, PIXELS_PER_TOKEN * round(columns))
    rgb = Image.fromarray(decoded.pixels[..., :3]).resize(size[::-1], Image.Resampling.LANCZOS)
    return Sample(torch.tensor(np.array(rgb)), torch.tensor(read_labels(entry, dataset, Placement(decoded.size), size)))


@contextmanager
def naming(entry: Entry) -> Iterator[None]:
    """Adds the photo's path to an input error, so that the user knows which of many panoramas it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{entry.rgb} ({error.field})", error.reason) from None
