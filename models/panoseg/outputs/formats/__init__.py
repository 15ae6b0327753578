"""A segmentation as a file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from panoseg.errors import InputError
from panoseg.options import Format, Options, RenderOptions
from panoseg.outputs.formats import coco, cvat, pictures, ply, reply
from panoseg.outputs.segmentation import Segmentation
from panoseg.outputs.selection import class_ids


@dataclass(frozen=True)
class FileFormat:
    media_type: str
    suffix: str
    write: Callable[[Segmentation, RenderOptions, str], bytes]
    """Takes the result, the options and the photo's name."""
    needs_depth: bool = False
    set_name: str | None = None
    """Where importers look for the merged file of a set of photos."""


FORMATS: dict[Format, FileFormat] = {
    "json": FileFormat("application/json", ".json", reply.write),
    "png": FileFormat("image/png", ".png", pictures.write_labels),
    "overlay": FileFormat("image/jpeg", ".overlay.jpg", pictures.write_overlay),
    "coco": FileFormat("application/json", ".coco.json", coco.write, set_name="annotations/instances_default.json"),
    "cvat": FileFormat("application/xml", ".cvat.xml", cvat.write, set_name="annotations.xml"),
    "ply": FileFormat("application/octet-stream", ".ply", ply.write, needs_depth=True),
}


def check_request(options: Options, classes: Sequence[str], has_depth: bool) -> None:
    """Raise an `InputError` if a model with these classes could not answer the request. It needs no network."""
    if FORMATS[options.format].needs_depth and not has_depth:
        raise InputError("depth", f"the format {options.format} needs a depth map; add one, or choose another format")
    class_ids(options.classes or (), classes)


def has_classes(options: Options, classes: Sequence[str]) -> bool:
    """Whether a model with these classes has all that the request names, or that its format stands for."""
    try:
        class_ids(options.classes or (), classes)
    except InputError:
        return False
    return True


def render(
    result: Segmentation,
    format: Format,
    options: RenderOptions | None = None,
    *,
    name: str = "panorama.jpg",
    **keywords: object,
) -> bytes:
    """The file's content. `name` is the photo's, for the formats that state it. Keywords override `options`."""
    if format not in FORMATS:
        raise InputError("format", f"{format!r} is unknown; use one of {', '.join(FORMATS)}")
    return FORMATS[format].write(result, RenderOptions.of(options, **keywords), name)


def merge(format: Format, parts: Iterable[bytes]) -> bytes:
    """One `coco` or `cvat` file for a set of photos, from the file of each."""
    return {"coco": coco.merge, "cvat": cvat.merge}[format](parts)
