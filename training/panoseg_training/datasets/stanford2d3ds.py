"""Stanford2D3DS, as downloaded."""

from panoseg.catalog import STANFORD2D3DS_CLASSES
from panoseg.errors import InputError
from panoseg_training.datasets.dataset import UNLABELLED, Dataset, Entry, Legend
from panoseg_training.recipe import Data
from panoseg_training.text import read_json

TEST_AREAS = {1: ("5a", "5b"), 2: ("2", "4"), 3: ("1", "3", "6")}


def open_stanford2d3ds(data: Data) -> Dataset:
    train: list[Entry] = []
    held_out: list[Entry] = []
    for fold, areas in TEST_AREAS.items():
        for area in areas:
            (held_out if fold == (data.fold or 1) else train).extend(_area(data, area))
    return Dataset(
        STANFORD2D3DS_CLASSES,
        tuple(train),
        tuple(held_out),
        depth_unit="stanford2d3ds",
        legend=Legend(kind="published", ids=_label_table(data)),
        ignore_black="without depth",
        own_normal_axes=False,
    )


def _area(data: Data, area: str) -> list[Entry]:
    pano = data.root / f"area_{area}" / "pano"
    names = sorted(path.name.removesuffix("_rgb.png") for path in pano.glob("rgb/[!.]*_rgb.png"))
    if not names:
        raise InputError(str(pano / "rgb"), "holds no panoramas; the folds need all seven areas")
    return [
        Entry(
            f"area_{area}/{name}",
            rgb=pano / "rgb" / f"{name}_rgb.png",
            labels=pano / "semantic" / f"{name}_semantic.png",
            depth=pano / "depth" / f"{name}_depth.png",
            normals=pano / "normal" / f"{name}_normals.png",
        )
        for name in names
    ]


def _label_table(data: Data) -> tuple[int, ...]:
    instances = read_json(data.root / "assets" / "semantic_labels.json", list[str])
    ids = {name: index for index, name in enumerate(STANFORD2D3DS_CLASSES)}
    return tuple(ids.get(instance.partition("_")[0], UNLABELLED) for instance in instances)
