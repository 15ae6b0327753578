"""A segmentation as a file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from panoseg.errors import InputError
from panoseg.options import Format, Options, RenderOptions
from panoseg.outputs.formats import blur, coco, cvat, dxf, label_studio, mask, pictures, plan, ply, reply
from panoseg.outputs.segmentation import Segmentation
from panoseg.outputs.selection import class_ids


@dataclass(frozen=True)
class FileFormat:
    media_type: str
    suffix: str
    write: Callable[[Segmentation, RenderOptions, str], bytes]
    """Takes the result, the options and the photo's name."""
    needs_depth: bool = False
    needs_scale: bool = False
    """Whether it needs either depth or a camera height."""
    default_classes: tuple[str, ...] | None = None
    """What the format covers when a request names no classes. If this is empty, the request must name some."""
    set_name: str | None = None
    """Where importers look for the merged file of a set of photos."""


FORMATS: dict[Format, FileFormat] = {
    "json": FileFormat("application/json", ".json", reply.write),
    "png": FileFormat("image/png", ".png", pictures.write_labels),
    "overlay": FileFormat("image/jpeg", ".overlay.jpg", pictures.write_overlay),
    "mask": FileFormat("image/png", ".png", mask.write, default_classes=()),
    "blur": FileFormat("image/jpeg", ".blur.jpg", blur.write, default_classes=("person",)),
    "coco": FileFormat("application/json", ".coco.json", coco.write, set_name="annotations/instances_default.json"),
    "cvat": FileFormat("application/xml", ".cvat.xml", cvat.write, set_name="annotations.xml"),
    "label-studio": FileFormat(
        "application/json", ".label-studio.json", label_studio.write, set_name="label-studio.json"
    ),
    "ply": FileFormat("application/octet-stream", ".ply", ply.write, needs_depth=True),
    "plan": FileFormat("image/svg+xml", ".plan.svg", plan.write, needs_scale=True),
    "dxf": FileFormat("image/vnd.dxf", ".dxf", dxf.write, needs_scale=True),
}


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
    options = RenderOptions.of(options, **keywords)
    named = RenderOptions.of(options, classes=_checked_classes(format, options, result.classes))
    return FORMATS[format].write(result, named, name)


def merge(format: Format, parts: Iterable[bytes]) -> bytes:
    """One `coco`, `cvat` or `label-studio` file for a set of photos, from the file of each."""
    return {"coco": coco.merge, "cvat": cvat.merge, "label-studio": label_studio.merge}[format](parts)


def check_request(options: Options, classes: Sequence[str], has_depth: bool) -> None:
    """Raise an `InputError` if a model with these classes could not answer the request. It needs no network."""
    format = options.format
    if FORMATS[format].needs_depth and not has_depth:
        raise InputError("depth", f"the format {format} needs a depth map; add one, or choose another format")
    if FORMATS[format].needs_scale and not has_depth and options.camera_height is None:
        raise InputError("camera_height", f"the format {format} needs a scale; give camera_height in metres, or depth")
    _checked_classes(format, options, classes)


def has_classes(options: Options, classes: Sequence[str]) -> bool:
    """Whether a model with these classes has all that the request names, or that its format covers by default."""
    try:
        class_ids(options.classes or FORMATS[options.format].default_classes or (), classes)
    except InputError:
        return False
    return True


def _checked_classes(format: Format, options: RenderOptions, classes: Sequence[str]) -> tuple[str, ...] | None:
    names = options.classes or FORMATS[format].default_classes
    if names == ():
        raise InputError("classes", f"the format {format} needs one or more of {', '.join(classes)}")
    class_ids(names or (), classes)
    return names
