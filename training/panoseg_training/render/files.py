"""Rendered rooms as a folder that training reads."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from panoseg.catalog import STANFORD2D3DS_CLASSES
from panoseg.errors import InputError
from panoseg_training.datasets.classes import read_classes
from panoseg_training.render.camera import shoot
from panoseg_training.render.depth_rooms import DepthRoom
from panoseg_training.render.layout import Room
from panoseg_training.render.sensor import degrade
from panoseg_training.render.shaped_rooms import ShapedRoom
from panoseg_training.render.shapes import Array


def render_rooms(
    out: Path,
    count: int,
    *,
    seed: int = 0,
    size: tuple[int, int] = (512, 1024),
    samples: int = 8,
    clean: bool = False,
    odd: bool = False,
    shaped: bool = False,
) -> Iterator[Path]:
    """Render the rooms numbered from `seed` into `out`, yielding each one's photo once its files are written."""
    if odd and shaped:
        raise InputError("shaped", "cannot be combined with odd; render the two kinds of room in two runs")
    kind = DepthRoom if odd else ShapedRoom if shaped else Room
    classes = out / "classes.txt"
    if classes.exists() and read_classes(classes) != STANFORD2D3DS_CLASSES:
        raise InputError(str(out), "holds a data set with other classes; render into another folder")
    out.mkdir(parents=True, exist_ok=True)
    classes.write_text("\n".join(STANFORD2D3DS_CLASSES) + "\n")
    for number in range(seed, seed + count):
        layout, light, sensor = np.random.default_rng(number).spawn(3)
        room = kind(layout)
        shot = shoot(room.furnish(), size, samples, light)
        if not clean:
            shot = degrade(shot, sensor)
        name = f"room_{number:06}.png"
        if isinstance(room, ShapedRoom):
            (out / "plans").mkdir(exist_ok=True)
            (out / "plans" / name).with_suffix(".json").write_text(room.true_plan().model_dump_json())
        normals = (127.5 + 127.5 * shot.normals).round().astype(np.uint8)
        # The photo comes last, so an interrupted run leaves no photo without its labels.
        images = {"depth": millimetres(shot.depth), "normals": normals, "labels": shot.labels, "rgb": shot.rgb}
        for folder, image in images.items():
            (out / folder).mkdir(exist_ok=True)
            Image.fromarray(image).save(out / folder / name, compress_level=3)
        yield out / "rgb" / name


def millimetres(depth: Array) -> Array:
    return (1000 * depth).round().astype(np.uint16)
