"""The models that have names, and where their weights are."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from panoseg.errors import ModelError

BUNDLED = Path(__file__).with_name("bundled")
RELEASED_REPO = "dfki-av/PanoSAMic"
RELEASED_LICENCE = "CC-BY-NC-SA-4.0"

STANFORD2D3DS_CLASSES = (
    *("beam", "board", "bookcase", "ceiling", "chair", "clutter", "column"),
    *("door", "floor", "sofa", "table", "wall", "window"),
)
MATTERPORT3D_CLASSES = (
    *("wall", "floor", "chair", "door", "table", "picture", "furniture", "objects", "window", "sofa"),
    *("bed", "sink", "stairs", "ceiling", "toilet", "mirror", "shower", "bathtub", "counter", "shelving"),
)
# The classes of `indoor-fine`, each with the class of `indoor` that it counts as.
COUNTS_AS = {
    **{name: name for name in ("ceiling", "floor", "wall", "door", "window", "beam", "column", "board")},
    "shelf": "bookcase",
    "cabinet": "bookcase",
    "chair": "chair",
    "sofa": "sofa",
    "table": "table",
    "counter": "table",
    **dict.fromkeys(("bed", "stairs", "picture", "mirror", "screen", "curtain", "plant", "lamp"), "clutter"),
    "rug": "floor",
    **dict.fromkeys(("appliance", "sanitary", "clutter", "person", "tripod"), "clutter"),
    **dict.fromkeys(("toilet", "sink", "bathtub", "refrigerator", "outdoors"), "clutter"),
}
FINE_CLASSES = tuple(COUNTS_AS)
DEFAULT_SERVED = ("indoor", "indoor-fine", "indoor-fast")


@dataclass(frozen=True)
class Entry:
    description: str
    licence: str
    classes: tuple[str, ...] = STANFORD2D3DS_CLASSES
    weights: str = ""
    """The bundled file. If its network has the fine classes, they are folded into `classes`."""
    views: int = 2
    heads: tuple[str, ...] = ()
    """For a set of released heads over one encoder: the RGB, RGB-D and RGB-D-N ones."""


MODELS = {
    "indoor": Entry("13 classes from RGB or RGB-D, on DINOv2-base", "Apache-2.0", weights="indoor"),
    "indoor-fine": Entry(
        "The same network with all its 33 classes, such as people, tripods, beds and stairs",
        "Apache-2.0",
        FINE_CLASSES,
        weights="indoor",
    ),
    "indoor-fast": Entry(
        "indoor-fine from one view, in two thirds of the time, for video and robots",
        "Apache-2.0",
        FINE_CLASSES,
        "indoor",
        views=1,
    ),
    "indoor-sam": Entry(
        "13 classes on SAM ViT-B: less accurate, but refinement reuses its encoder", "Apache-2.0", weights="indoor-sam"
    ),
    "stanford2d3ds-vith": Entry(
        "13 classes from RGB, RGB-D or RGB-D-N: the PanoSAMic authors' fold-1 heads on SAM ViT-H (non-commercial)",
        RELEASED_LICENCE,
        heads=tuple(f"stanford2d3ds-vith-{modalities}-fold1" for modalities in ("rgb", "rgbd", "rgbdn")),
    ),
}


def released_classes(count: int) -> tuple[str, ...]:
    """Released checkpoints do not name their classes, but the two data sets differ in number."""
    known = {len(names): names for names in (STANFORD2D3DS_CLASSES, MATTERPORT3D_CLASSES)}
    return known.get(count, tuple(f"class_{index}" for index in range(count)))


def split_setting(model: str) -> tuple[str, float | None]:
    """A model's name or path may end in `:depth_threshold_m=7.5`, which replaces the one that it has."""
    name, found, value = model.partition(":depth_threshold_m=")
    if found and not (re.fullmatch(r"\d+(\.\d+)?", value) and float(value) > 0):
        raise ModelError(f"depth_threshold_m must be a number of metres above 0, not {value!r}")
    return name, float(value) if found else None


def heads_of(model: str) -> tuple[str, ...]:
    """The checkpoints behind a name or path, by growing number of modalities."""
    name, _ = split_setting(model)
    heads = MODELS[name].heads if name in MODELS else ()
    return tuple(head + model.removeprefix(name) for head in heads) or (model,)


def public_name(model: str) -> str:
    """Replies name the model, and must not show the server's folders."""
    name, _ = split_setting(model)
    if name in MODELS:
        return name
    path = Path(name).expanduser().absolute()
    if not path.is_file():
        return path.resolve().name
    return path.parent.name if path.stem == "model" else path.stem


def locate(model: str | os.PathLike[str]) -> Path:
    """One checkpoint or export on disk, downloaded if it is a released head. A set of heads gives its RGB one."""
    from panoseg import hub

    name = heads_of(os.fspath(model))[0]
    if name in MODELS:
        return BUNDLED / f"{MODELS[name].weights}.safetensors"
    path = Path(name).expanduser()
    if (path / "model.safetensors").is_file():
        return path / "model.safetensors"
    if path.exists():
        return path
    if not re.fullmatch(r"[\w-]+", name):
        raise ModelError(f"there is no file or folder {path}")
    try:
        return hub.download(RELEASED_REPO, f"{name}/model.safetensors")
    except ModelError as error:
        raise ModelError(f"{name!r} is not a path or one of {', '.join(MODELS)}, and panoseg {error}") from error
