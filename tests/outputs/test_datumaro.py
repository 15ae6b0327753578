"""Datumaro, CVAT's importer, pins older OpenCV and Pillow than panoseg uses, so it runs in its own environment."""

import json
import os
import subprocess

import numpy as np
import pytest
from PIL import Image

from outputs.results import room_labels, segmentation
from panoseg.outputs import FORMATS, merge, render

READER = """
import json, sys
import datumaro

dataset = datumaro.Dataset.import_from(sys.argv[1], sys.argv[2])
labels = dataset.categories()[datumaro.AnnotationType.label]
describe = lambda mask: [labels[mask.label].name, mask.image.ravel().nonzero()[0].tolist()]
masks = lambda item: [describe(found) for found in item.annotations if isinstance(found, datumaro.Mask)]
print(json.dumps({item.id: sorted(masks(item)) for item in dataset}))
"""


@pytest.mark.skipif("DATUMARO_PYTHON" not in os.environ, reason="set DATUMARO_PYTHON to a Python that has datumaro")
@pytest.mark.parametrize(("format", "importer"), [("coco", "coco_instances"), ("cvat", "cvat")])
def test_datumaro_loads_a_merged_set(room, tmp_path, format, importer):
    results = {"a": segmentation(room_labels(room)[::4, ::4]), "hall/b é": segmentation(room_labels(room)[::8, ::8])}
    path = tmp_path / FORMATS[format].set_name
    path.parent.mkdir(exist_ok=True)
    (tmp_path / "images" / "hall").mkdir(parents=True)
    for name, result in results.items():
        Image.fromarray(result.panorama.rgb).save(tmp_path / "images" / f"{name}.jpg")
    path.write_bytes(merge(format, [render(result, format, name=f"{name}.jpg") for name, result in results.items()]))
    loaded = json.loads(subprocess.check_output([os.environ["DATUMARO_PYTHON"], "-c", READER, tmp_path, importer]))
    assert loaded == {
        name: sorted([instance.label, np.flatnonzero(instance.mask).tolist()] for instance in result.instances)
        for name, result in results.items()
    }
