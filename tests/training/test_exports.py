"""Labels as annotation tools and image editors save them."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from panoseg.errors import InputError
from panoseg.outputs import render
from panoseg_training.datasets import open_dataset
from panoseg_training.datasets.classes import read_label_map
from panoseg_training.datasets.loading import load_sample
from panoseg_training.recipe import Data

SIZE = (64, 128)
# A wall over the upper half, a door in front of it, and nothing below.
TRUTH = np.full(SIZE, "", object)
TRUTH[:32] = "wall"
TRUTH[10:40, 20:30] = "door"
WALL = '<polygon label="wall" points="-9.5,-4.0;140.2,-4.0;140.2,32.0;-9.5,32.0" z_order="0"/>'
DOOR = '<box label="door" xtl="20" ytl="10" xbr="30" ybr="40" z_order="0"/>'


@pytest.fixture
def root(rooms, tmp_path):
    place(rooms / "rgb/room0.png", tmp_path / "images/hall.png")
    return tmp_path


def place(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, path)


def names_in(root, model_classes=(), **settings):
    """The name of each pixel's class, for each photo."""
    dataset = open_dataset(Data(root=root, hold_out=False, **settings), model_classes=model_classes)
    names = np.array([*dataset.classes, ""], object)
    return {e.name: names.take(load_sample(e, dataset, SIZE, 1).labels.numpy(), mode="clip") for e in dataset.train}


def write_cvat(root, *images):
    labels = "".join(f"<label><name>{name}</name><type>any</type></label>" for name in ("wall", "door"))
    meta = f"<meta><job><labels>{labels}<label><name>checked</name><type>tag</type></label></labels></job></meta>"
    (root / "annotations.xml").write_text(f"<annotations><version>1.1</version>{meta}{''.join(images)}</annotations>")


def image(*shapes, name="hall.png", subset="default", width=128):
    return f'<image id="7" name="{name}" subset="{subset}" width="{width}" height="64">{"".join(shapes)}</image>'


def write_coco(root, door, name="hall.png"):
    wall = {"image_id": 40, "category_id": 9, "segmentation": [[-5, -5, 133, -5, 133, 32, -5, 32], [1, 50, 9, 60]]}
    file = {
        "images": [{"id": 40, "file_name": name, "width": 128, "height": 64}],
        "categories": [{"id": 0, "name": "door"}, {"id": 9, "name": "wall"}],
        "annotations": [{"image_id": 40, "category_id": 0, **door}, wall],
    }
    (root / "annotations").mkdir()
    (root / "annotations/instances_default.json").write_text(json.dumps(file))


@pytest.fixture(scope="module")
def result(tiny_segmenter, room):
    return tiny_segmenter.segment(room / "rgb.png", pose=(0, 0))


@pytest.mark.parametrize("max_width", [None, 256])
@pytest.mark.parametrize(
    ("format", "file"), [("cvat", "annotations.xml"), ("coco", "annotations.json"), ("png", "labels/hall.png.png")]
)
def test_panosegs_own_files_read_back_as_its_labels(format, file, max_width, result, room, root):
    place(room / "rgb.png", root / "images/hall.png")
    (root / file).parent.mkdir(exist_ok=True)
    (root / file).write_bytes(render(result, format, name="hall.png", max_width=max_width))
    labels = result.layout(max_width).labels()
    step = len(labels) // SIZE[0]
    expected = np.array(result.classes, object)[labels[step // 2 :: step, step // 2 :: step]]
    found = names_in(root, result.classes)["hall"]
    assert (found != "").mean() > 0.95  # A speck is no instance.
    assert (found == expected)[found != ""].all()


@pytest.mark.parametrize(
    "shapes",
    [
        [DOOR, WALL, '<polyline label="door" points="0,50;90,50"/><tag label="checked"/>'],
        [WALL, '<box label="door" xtl="10" ytl="20" xbr="40" ybr="30" rotation="90.00"/>'],
        [
            WALL,
            '<mask label="door" rle="0, 10, 2, 10'
            + ", 2, 10" * 28
            + ', 2" left="20" top="10" width="12" height="30"/>',
        ],
        ['<mask label="wall" rle="0, 5600" left="-6" top="-8" width="140" height="40"/>', DOOR],
        [DOOR, WALL, '<ellipse label="door" cx="80" cy="15" rx="9" ry="5" z_order="-1"/>'],
        [
            DOOR.replace("/>", ' source="manual"/>'),
            WALL.replace("/>", ' source="manual"/>'),
            '<box label="door" xtl="70" ytl="5" xbr="75" ybr="9" source="file"/>',
        ],
    ],
    ids=["smaller on top", "rotated", "mask", "mask past the edges", "z_order", "a correction on top"],
)
def test_cvats_shapes(shapes, root):
    write_cvat(root, image(*shapes))
    np.testing.assert_array_equal(names_in(root)["hall"], TRUTH)
    assert open_dataset(Data(root=root, hold_out=False)).classes == ("wall", "door")


def test_cvat_turns_a_shape_clockwise(root):
    write_cvat(root, image('<ellipse label="door" cx="64" cy="32" rx="20" ry="4" rotation="45"/>'))
    found = names_in(root)["hall"]
    assert (found[42, 74], found[22, 74]) == ("door", "")


def compressed(mask):
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return {"size": rle["size"], "counts": rle["counts"].decode()}


@pytest.mark.parametrize(
    "door",
    [
        {"segmentation": [[20, 10, 30, 10, 30, 40, 20, 40]]},
        {"segmentation": [20, 10, 30, 10, 30, 40, 20, 40]},
        {"segmentation": compressed(TRUTH == "door")},
        {"segmentation": compressed(TRUTH[::2, ::2] == "door")},
        {"segmentation": {"size": SIZE, "counts": [20 * 64 + 10, *[30, 34] * 9, 30, 24 + 98 * 64]}, "iscrowd": 1},
        {"segmentation": [], "bbox": [20, 10, 10, 30], "image_id": "40"},
    ],
    ids=["polygon", "bare polygon", "compressed", "smaller", "uncompressed", "box"],
)
def test_cocos_shapes(door, root):
    write_coco(root, door, name="C:\\scans\\hall.jpg")
    np.testing.assert_array_equal(names_in(root)["hall"], TRUTH)


@pytest.mark.parametrize(
    ("door", "message"),
    [
        ({"segmentation": {"size": SIZE, "counts": [5, 5]}}, "add up to 10"),
        ({"segmentation": {"size": SIZE, "counts": "zzzz"}}, "damaged mask on 'hall'"),
        ({"segmentation": [[1, 2, 3, 4, 5, 1e12]]}, "not pairs of x and y"),
        ({"segmentation": [[1, 2, 3, 4, 5, 6]], "category_id": 3}, "has its id '3'"),
        ({}, "neither a segmentation nor a bbox"),
    ],
)
def test_a_broken_coco_file_is_explained(door, message, root):
    write_coco(root, door)
    with pytest.raises(InputError, match=message):
        names_in(root)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (["<track/>"], "CVAT for images 1.1"),
        (["<image>"], "not valid XML"),
        ([image(DOOR, name="gone.png")], "has no file for 'gone'"),
        ([image(DOOR, width=64)], "at 64 x 64, but its photo is 128 x 64"),
        ([image('<mask label="door" rle="1, 2"/>')], "'left' is missing"),
        ([image(DOOR, name="a/hall.png"), image(DOOR, name="b/hall.png")], "second set of labels for 'hall'"),
    ],
)
def test_a_broken_cvat_file_is_explained(images, message, root):
    write_cvat(root, *images)
    with pytest.raises(InputError, match=message):
        names_in(root)


def test_photos_are_found_by_subset_and_sub_folder_and_those_with_no_shapes_are_left_out(root):
    for name in ("Train/hall", "Test/hall", "Test/upstairs/hall", "Test/lab"):
        place(root / "images/hall.png", root / f"images/{name}.png")
    upstairs = image(DOOR, WALL, name="upstairs/hall.png")
    write_cvat(root, image(DOOR, subset="Train"), image(WALL, subset="Test"), upstairs, image(name="lab.png"))
    assert {name: set(found.flat) - {""} for name, found in names_in(root).items()} == {
        "Train/hall": {"door"},
        "Test/hall": {"wall"},
        "Test/upstairs/hall": {"door", "wall"},
    }
    assert open_dataset(Data(root=root, hold_out=False)).summary.endswith("1 left out for lack of labels")


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_colour_masks_are_read_with_their_label_map(mode, root):
    (root / "labelmap.txt").write_text("# label:color_rgb:parts:actions\nbackground:0,0,0::\nwall:250,50,83::\n")
    pixels = np.zeros((*SIZE, 3), np.uint8)
    pixels[TRUTH == "wall"], pixels[TRUTH == "door"] = (250, 50, 83), (255, 255, 255)
    pixels[32, 40:] = (125, 25, 41)  # The edge of a soft brush.
    (root / "SegmentationClass").mkdir()
    Image.fromarray(pixels).convert(mode, palette=Image.Palette.ADAPTIVE).save(root / "SegmentationClass/hall.png")
    with pytest.raises(InputError, match="NAME:255,255,255"):
        names_in(root)
    (root / "labelmap.txt").write_text((root / "labelmap.txt").read_text() + "door:255,255,255::")
    np.testing.assert_array_equal(names_in(root)["hall"], TRUTH)


@pytest.mark.parametrize(
    "line",
    ["door 2:128,0,9::", "128 0 9\tdoor 2", "door 2, 128, 0, 9", "door 2 = (128, 0, 9)", "#800009 door 2"],
)
def test_a_label_maps_lines(line, tmp_path):
    (path := tmp_path / "labelmap.txt").write_text(f"# colours\r\n\r\n{line} \r\n", "utf-8-sig")
    assert read_label_map(path) == {0x800009: "door 2"}


@pytest.mark.parametrize("text", ["wall:128,0", "wall:300,0,0", "1 wall 128 0 0", "wall:1,2,3\ndoor:1,2,3"])
def test_a_doubtful_label_map_is_refused(text, tmp_path):
    (path := tmp_path / "labelmap.txt").write_text(text)
    with pytest.raises(InputError, match=r"line 1|the same colour"):
        read_label_map(path)


@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_panosegs_png_survives_an_editor_that_renumbers_or_drops_its_palette(mode, result, root):
    (root / "labels").mkdir()
    (path := root / "labels/hall.png.png").write_bytes(render(result, "png", max_width=128))
    before = names_in(root, result.classes)["hall"]
    with Image.open(path) as file:
        edited = file.convert("RGB").convert(mode, palette=Image.Palette.ADAPTIVE)
    edited.save(path)
    np.testing.assert_array_equal(names_in(root, result.classes)["hall"], before)


@pytest.mark.parametrize("saved_as", [None, "L", "1", "P", "RGB"])
def test_a_mask_is_not_taken_for_labels_even_after_an_editor_has_saved_it(saved_as, result, root):
    (root / "labels").mkdir()
    mask = render(result, "mask", classes=["wall", "floor"], max_width=128)
    (path := root / "labels" / ("hall.png.png" if saved_as else "hall.png")).write_bytes(mask)
    if saved_as:
        with Image.open(path) as file:
            edited = Image.fromarray(np.asarray(file)).convert(saved_as)
        edited.save(path)
    with pytest.raises(InputError, match="a mask from --format mask"):
        names_in(root, classes=result.classes)
