"""Matterport3D's panoramas, as prepared by 360BEV."""

from pathlib import Path

from panoseg.catalog import MATTERPORT3D_CLASSES
from panoseg.errors import InputError
from panoseg_training.datasets.dataset import UNLABELLED, Dataset, Entry, Legend
from panoseg_training.recipe import Data

# Each class with its mpcat40 indices; "objects" takes all the others from 1 to 40.
# fmt: off
MPCAT40 = {
    "wall": (1,), "floor": (2,), "chair": (3, 19), "door": (4,), "table": (5,), "picture": (6,),
    "furniture": (7, 13, 33, 34, 36), "window": (9, 32), "sofa": (10,), "bed": (11,), "sink": (15,),
    "stairs": (16,), "ceiling": (17,), "toilet": (18,), "mirror": (21,), "shower": (23,), "bathtub": (25,),
    "counter": (26,), "shelving": (31,),
}
VALIDATION_SCENES = {
    "2azQ1b91cZZ", "8194nk5LbLH", "EU6Fwq7SyZv", "oLBMNvg9in8", "QUCTc6BB5sX", "TbHJrupSAjP", "X7HyMhZNoso",
}
TEST_SCENES = {
    "2t7WUuJeko7", "5ZKStnWn8Zo", "ARNzJeq3xxb", "fzynW3qQPVF", "jtcxE69GiFV", "pa4otMbVnkk", "q9vSo1VnCiC",
    "rqfALeAoiTq", "UwV83HsGsw3", "wc2JMjhGNzB", "WYY7iVyf5p8", "YFuZgdQ5vWj", "yqstnuAEVhm", "YVUC4YcDtcY",
    "gxdoqLR6rwA", "gYvKGZ5eRqb", "RPmz2sHmrrY", "Vt2qJdWjCF2",
}
# fmt: on


def open_matterport3d(data: Data) -> Dataset:
    """Trains on the 61 training scenes, and holds out the validation or the test scenes."""
    photos = sorted(data.root.glob("*/rgb/[!.]*.jpg"))
    if not photos:
        raise InputError(str(data.root), "holds no <scene>/rgb/<name>.jpg")
    scenes = TEST_SCENES if data.scenes == "test" else VALIDATION_SCENES
    names = {index: name for name, indices in MPCAT40.items() for index in indices}
    ids = (MATTERPORT3D_CLASSES.index(names.get(index, "objects")) for index in range(1, 41))
    return Dataset(
        MATTERPORT3D_CLASSES,
        train=tuple(_entry(photo) for photo in photos if photo.parts[-3] not in VALIDATION_SCENES | TEST_SCENES),
        held_out=tuple(_entry(photo) for photo in photos if photo.parts[-3] in scenes),
        depth_unit="matterport3d",
        legend=Legend(kind="published", ids=(UNLABELLED, *ids)),
        ignore_black="always",
    )


def _entry(photo: Path) -> Entry:
    scene, png = photo.parents[1], f"{photo.stem}.png"
    return Entry(f"{scene.name}/{photo.stem}", photo, labels=scene / "semantic" / png, depth=scene / "depth" / png)
