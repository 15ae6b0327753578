"""The `coco` format: instances as run-length masks."""

import json
from collections.abc import Iterable
from typing import Any

from panoseg.options import RenderOptions
from panoseg.outputs.segmentation import Segmentation
from panoseg.outputs.selection import shown_ids

_Records = list[dict[str, Any]]


def write(result: Segmentation, options: RenderOptions, name: str) -> bytes:
    layout = result.layout(options.max_width)
    (height, width), shown = layout.frame.size, shown_ids(options.classes, result.classes)
    annotations = [
        {
            "id": instance.id,
            "image_id": 1,
            # Importers read category 0 as "no label".
            "category_id": instance.class_id + 1,
            "segmentation": instance.rle.model_dump(),
            "area": instance.pixels,
            "bbox": instance.bbox,
            "iscrowd": 0,
            "score": instance.score,
        }
        for instance in layout.instances(None)
        if instance.class_id in shown
    ]
    return _document(result.classes, [{"id": 1, "file_name": name, "width": width, "height": height}], annotations)


def merge(parts: Iterable[bytes]) -> bytes:
    categories: dict[str, int] = {}
    images: _Records = []
    annotations: _Records = []
    for part in map(json.loads, parts):
        new_ids = {old["id"]: categories.setdefault(old["name"], len(categories) + 1) for old in part["categories"]}
        [image] = part["images"]
        images.append(image | {"id": len(images) + 1})
        for old in part["annotations"]:
            ids = {"id": len(annotations) + 1, "image_id": len(images), "category_id": new_ids[old["category_id"]]}
            annotations.append(old | ids)
    return _document(categories, images, annotations)


def _document(classes: Iterable[str], images: _Records, annotations: _Records) -> bytes:
    document = {
        "info": {"description": "Model-labelled by panoseg"},
        "licenses": [],
        "categories": [{"id": index, "name": name, "supercategory": ""} for index, name in enumerate(classes, 1)],
        "images": images,
        "annotations": annotations,
    }
    return json.dumps(document, separators=(",", ":")).encode()
