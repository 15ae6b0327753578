import cv2
import numpy as np
import pytest
from PIL import ImageColor

from outputs.results import CLASSES
from panoseg.outputs import class_colors

# Machado, Oliveira and Fernandes's simulation at full severity, on linear RGB.
VISION = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("vision", VISION)
@pytest.mark.parametrize(("classes", "least"), [(CLASSES, 21), (["wall", *map(str, range(32))], 13)], ids=["13", "33"])
def test_colours_stay_apart(vision, classes, least):
    rgb = np.array([ImageColor.getrgb(color) for color in class_colors(classes)]) / 255
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    seen = (linear @ np.transpose(VISION[vision])).clip(0, 1)
    lab = cv2.cvtColor(seen[None].astype(np.float32), cv2.COLOR_LRGB2Lab)[0]
    assert np.linalg.norm(lab[:, None] - lab, axis=-1)[np.triu_indices(len(lab), 1)].min() > max(
        least, 21 * (vision == "normal")
    )


def test_a_class_keeps_its_colour_in_another_model():
    assert class_colors(["bed", "floor"])[1] == class_colors(CLASSES)[CLASSES.index("floor")]
    assert class_colors(["person"])[0] == class_colors([*CLASSES, "radiator", "person"])[-1]
