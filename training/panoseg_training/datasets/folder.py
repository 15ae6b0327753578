"""A user's own folder: photos with label images, or an export from an annotation tool."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from panoseg.errors import InputError
from panoseg_training.datasets.classes import check_classes, read_classes, read_label_map
from panoseg_training.datasets.coco import read_coco
from panoseg_training.datasets.cvat import read_cvat
from panoseg_training.datasets.dataset import UNLABELLED, Dataset, Entry, Legend
from panoseg_training.datasets.files import Pictures
from panoseg_training.datasets.shapes import Drawing
from panoseg_training.datasets.splits import split
from panoseg_training.recipe import Data
from panoseg_training.text import tidy

# Where panoseg, CVAT and other tools put things, in the order in which they are looked for.
LABELS = ("labels", "annotations.xml", "annotations/instances*.json", "SegmentationClass", "*annotations*.json")
PHOTOS = ("rgb", "images", "JPEGImages")
LABEL_MAPS = ("labelmap.txt", "label_colors.txt")
# What tools call the pixels that nobody labelled. It is a class only where the user lists it as one.
BACKGROUND = ("background", "_background_", "__background__")

Labelled = tuple[tuple[str, ...], Path, Drawing | None]
"""The names that a photo may have, the file that holds its labels, and its shapes if that file is an export."""


def open_folder(data: Data, model_classes: Sequence[str] = ()) -> Dataset:
    """`model_classes` stands in for classes.txt if the label images are named as `panoseg segment` names them."""
    if not data.root.is_dir():
        unpack = "; unpack it first" * (data.root.suffix == ".zip")
        raise InputError(str(data.root), f"is not a folder{unpack}")
    paths = _label_paths(data)
    legend, labelled = _label_images(paths[0], data.root) if paths[0].is_dir() else _exports(paths)
    photos = Pictures(_photo_folder(data, may_be_root=legend.kind == "shapes"))
    entries = _paired(labelled, photos, data.root)
    if not entries:
        raise InputError(str(paths[0]), "holds no labels")

    listed = _listed_classes(data)
    if legend.kind == "ids":
        if not (listed or (model_classes and all(entry.named_by_panoseg for entry in entries))):
            remedy = "list one class name per line there, or set data.classes. Colour masks need a labelmap.txt"
            raise InputError(str(data.root / "classes.txt"), f"is missing; {remedy}")
        classes = listed or tuple(model_classes)
        legend = Legend(classes)
    else:
        own = [tidy(name) for name in legend.names]
        named = dict.fromkeys([*listed, *(name for name in own if name.lower() not in BACKGROUND)])
        classes = check_classes(list(named), str(paths[0]), least=1)
        legend = replace(legend, ids=tuple(classes.index(name) if name in classes else UNLABELLED for name in own))
    folders = {entry.rgb.parent for entry in entries}
    left_out = sum(path.parent in folders for path in photos.names) - len(entries)
    return Dataset(classes, *split(entries, data), data.depth_unit, legend, left_out=left_out)


def _label_paths(data: Data) -> list[Path]:
    """A folder of label images, or the files of an export."""
    if data.labels != LABELS[0]:
        if not (path := data.root / data.labels).exists():
            raise InputError(str(path), "does not exist; the path in `labels` starts from `root`")
        return [path]
    for pattern in LABELS:
        if paths := sorted(path for path in data.root.glob(pattern) if not path.name.startswith(".")):
            return paths
    remedy = "set data.labels to a folder of label images, or to a CVAT or COCO file"
    raise InputError(str(data.root), f"holds none of {', '.join(LABELS[:4])}; {remedy}")


def _photo_folder(data: Data, may_be_root: bool) -> Path:
    if data.photos is not None:
        return data.root / data.photos
    found = [data.root / name for name in PHOTOS if (data.root / name).is_dir()]
    return found[0] if found else data.root if may_be_root else data.root / PHOTOS[0]


def _label_images(folder: Path, root: Path) -> tuple[Legend, list[Labelled]]:
    labelled: list[Labelled] = [((name,), path, None) for path, name in Pictures(folder).names.items()]
    for path in (place / name for place in (folder, root) for name in LABEL_MAPS):
        if path.exists():
            colours = read_label_map(path)
            return Legend(tuple(colours.values()), "colours", tuple(colours)), labelled
    return Legend(), labelled


def _exports(paths: list[Path]) -> tuple[Legend, list[Labelled]]:
    """An image with no shape has not been labelled yet, and is left out."""
    labels: list[str] = []
    labelled: list[Labelled] = []
    for path in paths:
        declared, drawings = (read_cvat if path.suffix.lower() == ".xml" else read_coco)(path)
        labels += declared + [shape.label for drawing in drawings for shape in drawing.shapes]
        for drawing in (drawing for drawing in drawings if drawing.shapes):
            # The photo may have been converted to another format for the tool.
            names = drawing.name, drawing.name.removesuffix(PureWindowsPath(drawing.name).suffix)
            in_subset = (f"{drawing.subset}/{name}" for name in names if drawing.subset)
            labelled.append(((*in_subset, *names), path, drawing))
    return Legend(tuple(dict.fromkeys(labels)), "shapes"), labelled


def _paired(labelled: list[Labelled], photos: Pictures, root: Path) -> list[Entry]:
    depth, normals = Pictures(root / "depth"), Pictures(root / "normals")
    entries: dict[str, Entry] = {}
    for names, path, drawing in labelled:
        if not (photo := photos.find(*names)):
            remedy = "labels and photos are paired by name, and data.photos gives the folder of photos"
            raise InputError(str(photos.folder), f"has no file for {names[-1]!r}; {remedy}")
        if (name := photos.names[photo]) in entries:
            raise InputError(str(path), f"is a second set of labels for {name!r}; keep one")
        entries[name] = Entry(name, photo, path, depth.find(name), normals.find(name), drawing=drawing)
    return [entries[name] for name in sorted(entries)]


def _listed_classes(data: Data) -> tuple[str, ...]:
    if data.classes is not None:
        return check_classes(data.classes, "data.classes")
    return read_classes(path) if (path := data.root / "classes.txt").exists() else ()
