"""Finding depth or normals among the parts, layers and channels of an OpenEXR file."""

import io
import math
import re
from collections import defaultdict
from typing import Any

import numpy as np

from panoseg.errors import InputError
from panoseg.inputs.source import Array

_WORDS = {"depth": {"depth", "z", "zdepth", "distance", "range"}, "normals": {"normal", "normals", "n", "nor"}}
# A renderer's passes that look like the real thing: scaled from 0 to 1, or smoothed for its denoiser.
_LOOKALIKE = re.compile("mist|denois|normali[sz]ed")
_VECTORS = ("xyz", "rgb")


def exr_size(field: str, data: bytes) -> tuple[int, int]:
    """From the headers: the pixels, as the limit counts them, and the bytes that they decode to."""
    import OpenEXR

    pixels = samples = 0
    for part in OpenEXR.File(io.BytesIO(data), header_only=True).parts:
        if part.type() in (OpenEXR.deepscanline, OpenEXR.deeptile):
            raise InputError(field, "the EXR file holds deep samples; save a flat image")
        area = max(math.prod(_shape(part.header[window])) for window in ("dataWindow", "displayWindow"))
        # The library decodes every layer, so each four channels count as an image.
        pixels += area * math.ceil(len(part.header["channels"]) / 4)
        samples += area * len(part.header["channels"])
    return pixels, 4 * samples


def read_exr(field: str, data: bytes) -> Array:
    """[H, W, C] of the channels that hold this field."""
    import OpenEXR

    parts = OpenEXR.File(io.BytesIO(data), separate_channels=True).parts
    if not parts:
        raise EOFError
    channels = {(part.name() or "", name): (part, part.channels[name]) for part in parts for name in part.channels}
    chosen = [channels[key] for key in _choose(field, list(channels))]
    return _displayed(np.dstack([channel.pixels for _, channel in chosen]), chosen[0][0].header)


def _choose(field: str, keys: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Among (part, channel) names such as ViewLayer.Depth.Z and N.X, those of the one layer that is most clearly it."""
    layers: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
    for part, name in keys:
        layer, _, letter = name.lower().rpartition(".")
        layers[f"{part.lower()}.{layer}"][letter] = (part, name)

    ranked = defaultdict(list)
    for layer, channels in layers.items():
        words = set(re.findall("[a-z]+", layer))
        named = bool(words & _WORDS[field]) or field.removesuffix("s") in layer
        if not named and any(words & others for others in _WORDS.values()):
            continue
        options = [(1, list(letters)) for letters in _VECTORS if channels.keys() >= set(letters)][:1]
        if field == "depth":
            # Beside X and Y, Z is part of a vector.
            names = [name for name in channels if name in _WORDS[field] or "depth" in name]
            options += [(2, [name]) for name in names if name != "z" or "x" not in channels]
            if len(alone := channels.keys() - {"a"}) == 1 and not options:
                options.append((1, list(alone)))
        for clarity, letters in options:
            genuine = not _LOOKALIKE.search(f"{layer}.{letters[0]}")
            if genuine or "denois" in layer:
                ranked[named or clarity == 2, genuine, named, clarity].append([channels[letter] for letter in letters])

    best = ranked[max(ranked)] if ranked else []
    if len(best) != 1:
        listed = ", ".join(f"{part}/{name}" if len({part for part, _ in keys}) > 1 else name for part, name in keys)
        raise InputError(
            field, f"none of the EXR file's channels is clearly the {field}: {listed[:200]!r}; save that pass alone"
        )
    return best[0]


def _displayed(values: Array, header: dict[str, Any]) -> Array:
    """The picture is the display window. The stored pixels may be a part of it, or reach past it."""
    (left, top), _ = header["dataWindow"]
    (shown_left, shown_top), _ = header["displayWindow"]
    shape = _shape(header["displayWindow"])
    down, across = int(top) - int(shown_top), int(left) - int(shown_left)
    if (down, across) == (0, 0) and values.shape[:2] == shape:
        return values
    shown = np.zeros((*shape, values.shape[2]), values.dtype)
    target, source = shown[max(down, 0) :, max(across, 0) :], values[max(-down, 0) :, max(-across, 0) :]
    rows, columns = np.minimum(target.shape[:2], source.shape[:2])
    target[:rows, :columns] = source[:rows, :columns]
    return shown


def _shape(window: tuple[Array, Array]) -> tuple[int, int]:
    (left, top), (right, bottom) = window
    return int(bottom) - int(top) + 1, int(right) - int(left) + 1
