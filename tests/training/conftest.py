import numpy as np
import pytest
from PIL import Image

from panoseg.catalog import STANFORD2D3DS_CLASSES

SIZE = (128, 64)

TINY_RECIPE = """
[model]
encoder = "dinov2-small"
size = [64, 128]
projection = 16
neck_widths = [16, 16]
decoder_width = 16

[optimizer]
rate = 1e-2

[train]
steps = 6
batch = 2
device = "cpu"
precision = "fp32"
"""


@pytest.fixture(scope="session")
def rooms(room, tmp_path_factory):
    """A plain folder of five panoramas: the same room, each time turned further."""
    root = tmp_path_factory.mktemp("rooms")
    (root / "classes.txt").write_text("\n".join(STANFORD2D3DS_CLASSES))
    for part, source in {"rgb": "rgb.png", "labels": "labels.png", "depth": "depth_mm.png"}.items():
        (root / part).mkdir()
        with Image.open(room / source) as image:
            pixels = np.asarray(image.resize(SIZE, Image.Resampling.NEAREST))
        for index in range(5):
            Image.fromarray(np.roll(pixels, 23 * index, axis=1)).save(root / part / f"room{index}.png")
    return root


@pytest.fixture(scope="session")
def recipe_file(rooms, tmp_path_factory):
    """The real DINOv2-small on a 64 x 128 grid, with one feature cache for the whole session."""
    folder = tmp_path_factory.mktemp("recipe")
    path = folder / "tiny.toml"
    path.write_text(f"{TINY_RECIPE}\n[data]\nroot = '{rooms}'\n[cache]\nvariants = 2\nfolder = '{folder / 'cache'}'\n")
    return path
