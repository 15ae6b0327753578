"""Label Studio's SDK brings many libraries of its own, so it runs in its own environment."""

import json
import os
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from outputs.results import CLASSES, room_labels, segmentation
from panoseg.outputs import labelling_config, merge, render

READER = """
import json, sys
from label_studio_sdk.converter.brush import decode_from_annotation
from label_studio_sdk.label_interface import LabelInterface

interface = LabelInterface(sys.argv[1])
interface.validate()
found = []
for task in json.load(sys.stdin):
    [prediction] = task["predictions"]
    assert interface.validate_task({"data": task["data"]}) and interface.validate_prediction(prediction)
    layers = decode_from_annotation("labels", [region | region["value"] for region in prediction["result"]])
    found.append([[name.split("-")[1], layer.ravel().nonzero()[0].tolist()] for name, layer in layers.items()])
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def results(room):
    return [segmentation(room_labels(room)[::2, ::2]), segmentation(room_labels(room)[::8, ::8])]


def test_tasks_name_their_photos_and_hold_the_chosen_instances(results):
    parts = [
        render(results[0], "label-studio", name="hall/a&b é.jpg"),
        render(results[1], "label-studio", classes="door"),
    ]
    first, second = json.loads(merge("label-studio", parts))
    assert first["data"] == {"image": "/data/local-files/?d=hall/a%26b%20%C3%A9.jpg"}
    regions = first["predictions"][0]["result"]
    assert [(int(region["id"]), *region["value"]["brushlabels"], region["score"]) for region in regions] == [
        (instance.id, instance.label, instance.score) for instance in results[0].instances
    ]
    assert [region["value"]["brushlabels"] for region in second["predictions"][0]["result"]] == [["door"]]


def test_class_names_stay_text_in_the_labelling_config():
    names = ['<a> & "b"', "wall"]
    assert [label.get("value") for label in ElementTree.fromstring(labelling_config(names)).iter("Label")] == names


@pytest.mark.skipif("LABEL_STUDIO_PYTHON" not in os.environ, reason="set it to a Python that has label-studio-sdk")
def test_label_studios_sdk_accepts_the_tasks_and_decodes_their_masks(results):
    tasks = merge("label-studio", [render(result, "label-studio") for result in results])
    command = [os.environ["LABEL_STUDIO_PYTHON"], "-c", READER, labelling_config(CLASSES)]
    assert json.loads(subprocess.check_output(command, input=tasks)) == [
        [[instance.label, np.flatnonzero(instance.mask).tolist()] for instance in result.instances]
        for result in results
    ]
