import base64
import csv
import io
import json
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import trimesh
from PIL import Image, ImageColor
from pycocotools.coco import COCO

from outputs.results import CLASSES, FLOOR, WALL, opened, room_depth, room_labels, segmentation
from panoseg import InputError
from panoseg.inputs import Placement
from panoseg.options import Options
from panoseg.outputs import FORMATS, Reply, check_request, class_colors, measurements_csv, merge, merge_csv, render


@pytest.fixture(scope="module")
def result(room):
    """The room, from a photo half as wide again as the grid, with a place in its metadata."""
    exif = Image.Exif()
    exif[0x010E] = "Secret Street"
    exif[0x8825] = {18: "Secret Datum"}
    photo = io.BytesIO()
    picture = Image.open(room / "rgb.png").convert("RGB").resize((768, 384))
    picture.save(photo, "JPEG", exif=exif, comment="Secret", xmp=b"<x>Secret</x>")
    return segmentation(room_labels(room)[::2, ::2], depth=room_depth(room)[::2, ::2], photo=photo.getvalue())


@pytest.fixture(scope="module")
def plain():
    return segmentation(np.full((64, 128), WALL))


def decoded(text):
    return opened(base64.b64decode(text))


def test_json(result):
    reply = Reply.model_validate_json(render(result, "json"))
    assert (reply.model, reply.width, reply.height, reply.depth.unit) == ("known", 768, 384, "m")
    assert (reply.yaw_range, reply.pitch_range) == ((-180, 180), (-90, 90))
    np.testing.assert_array_equal(decoded(reply.labels_png), result.labels)
    np.testing.assert_array_equal(decoded(reply.confidence_png), np.full((256, 512), 209))
    assert reply.instances == result.instances
    assert sum(summary.coverage for summary in reply.classes) == pytest.approx(1, abs=1e-4)
    assert reply.photo_jpg is reply.distance_png is None


def test_a_preview_adds_the_photo_and_its_distances(result, room):
    reply = json.loads(render(result, "json", preview=True))
    assert decoded(reply["photo_jpg"]).size == (768, 384)
    np.testing.assert_array_equal(decoded(reply["distance_png"]), np.rint(1000 * room_depth(room)[::2, ::2]))


def test_max_width_caps_every_image_and_never_enlarges(result):
    reply = Reply.model_validate_json(render(result, "json", max_width=200))
    assert (
        (reply.width, reply.height)
        == decoded(reply.labels_png).size
        == decoded(reply.confidence_png).size
        == (200, 100)
    )
    assert {instance.rle.size for instance in reply.instances} == {(100, 200)}
    assert opened(render(result, "overlay", max_width=200)).size == (200, 100)
    assert opened(render(result, "png", max_width=5000)).size == (768, 384)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_renders_at_any_width_and_holds_no_metadata(result, format):
    for max_width in (1, 3, None):
        file = render(result, format, max_width=max_width, preview=True, classes="door", grow=1, soft=True)
        assert file
        assert b"Secret" not in file
    if format == "json":
        assert b"Secret" not in base64.b64decode(json.loads(file)["photo_jpg"])


def test_png_holds_class_ids_under_a_palette(result):
    image = opened(render(result, "png"))
    assert image.mode == "P"
    np.testing.assert_array_equal(image, result.labels)
    assert image.convert("RGB").getpixel((0, 383)) == ImageColor.getrgb(class_colors(CLASSES)[FLOOR])


def test_the_overlay_is_half_grey_photo_and_half_colour(plain):
    expected = np.add(0.299 * 200 + 0.587 * 120 + 0.114 * 40, ImageColor.getrgb(class_colors(CLASSES)[WALL])) / 2
    assert opened(render(plain, "overlay")).getpixel((50, 20)) == pytest.approx(expected, abs=3)


def test_a_strip_wider_than_a_jpeg_can_be_still_has_an_overlay():
    strip = segmentation(np.full((64, 128), WALL), placement=Placement((20, 70_000), (0, 0.4997, 1, 0.5003)))
    assert opened(render(strip, "overlay")).width == 65_500


@pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
def test_pycocotools_loads_a_merged_set(result, plain, tmp_path):
    parts = [render(plain, "coco", name="a.jpg"), render(result, "coco", name="hall/b é.jpg")]
    (tmp_path / "set.json").write_bytes(merge("coco", parts))
    coco = COCO(tmp_path / "set.json")
    assert [image["file_name"] for image in coco.imgs.values()] == ["a.jpg", "hall/b é.jpg"]
    assert len(coco.anns) == 1 + len(result.instances)
    for annotation, instance in zip(coco.imgToAnns[2], result.instances, strict=True):
        assert coco.cats[annotation["category_id"]]["name"] == instance.label
        assert (coco.annToMask(annotation) == (result.layout().ids == 255 + instance.id)).all()


def test_cvat_masks_decode_to_the_instances_and_names_stay_text(result, plain):
    parts = [render(plain, "cvat", name='<a> & "b"\x01.jpg'), render(result, "cvat")]
    first, second = ElementTree.fromstring(merge("cvat", parts)).findall("image")
    assert (first.get("name"), first.get("id"), second.get("id")) == ('<a> & "b"\ufffd.jpg', "0", "1")
    for element, instance in zip(second, result.instances, strict=True):
        left, top, width, height = (int(element.get(key)) for key in ("left", "top", "width", "height"))
        lengths = json.loads(f"[{element.get('rle')}]")
        mask = np.zeros((384, 768), bool)
        mask[top : top + height, left : left + width] = np.repeat(np.arange(len(lengths)) % 2, lengths).reshape(
            height, -1
        )
        assert element.get("label") == instance.label
        np.testing.assert_array_equal(mask, instance.mask)


def test_a_real_reader_loads_the_point_cloud(result):
    cloud = trimesh.load(io.BytesIO(render(result, "ply")), file_type="ply")
    known, data = result.panorama.depth > 0, cloud.metadata["_ply_raw"]["vertex"]["data"]
    np.testing.assert_array_equal(cloud.colors[:, :3], result.panorama.rgb[known])
    np.testing.assert_array_equal(data["label"], result.grid_labels[known])
    assert cloud.vertices[data["label"] == FLOOR, 2] == pytest.approx(-1.5, abs=0.04)
    assert cloud.extents == pytest.approx((5, 7, 2.8), abs=0.1)
    assert set(data["label"][data["instance"] == 1]) == {result.instances[0].class_id}
    for name in ("label", "instance", "confidence"):
        np.testing.assert_array_equal(data[f"scalar_{name}"], data[name])


def test_bad_requests_name_their_field(plain):
    for field, format, options in [("depth", "ply", {}), ("format", "gif", {}), ("max_width", "png", {"max_width": 0})]:
        with pytest.raises(InputError) as raised:
            render(plain, format, **options)
        assert raised.value.field == field


@pytest.mark.parametrize(
    ("field", "options"),
    [
        ("depth", {"format": "ply", "camera_height": 1}),
        ("camera_height", {"format": "plan"}),
        ("camera_height", {"format": "dxf"}),
        ("classes", {"format": "mask"}),
        ("classes", {"format": "blur"}),
        ("classes", {"format": "coco", "classes": "door,cat"}),
    ],
)
def test_a_request_that_cannot_be_answered_is_refused_without_a_result(field, options):
    with pytest.raises(InputError) as raised:
        check_request(Options.of(**options), CLASSES, has_depth=False)
    assert raised.value.field == field
    check_request(Options.of(**options | {"classes": "door"}), CLASSES, has_depth=True)


def test_a_camera_height_is_in_metres():
    assert Options.of(camera_height="1,5").camera_height == 1.5
    for height in (0.09, 150, -1):
        with pytest.raises(InputError, match=r"camera_height: .*0\.1 to 5, in metres"):
            Options.of(camera_height=height)


def test_the_reply_holds_the_room_and_its_plan(result, plain):
    reply = Reply.model_validate_json(render(result, "json", preview=True))
    assert reply.room.floor_area_m2 == pytest.approx(35, rel=0.03)
    assert reply.plan_svg.encode() == render(result, "plan")
    assert plain.room is None
    assert plain.warnings == ()


def test_the_rooms_warning_follows_those_about_the_inputs():
    result = replace(segmentation(np.full((64, 128), WALL), camera_height=1.5), input_warnings=("first",))
    first, second = json.loads(render(result, "json"))["warnings"]
    assert (result.room, first, second[:5]) == (None, "first", "room:")


def test_the_reply_says_which_pose_was_used():
    result = segmentation(np.full((64, 128), WALL), pose="10,-5")
    assert json.loads(render(result, "json"))["pose"] == {"pitch": 10, "roll": -5, "source": "request"}


def test_a_photo_that_is_mostly_outdoors_has_no_room(result):
    def naming_outdoors(*labels):
        return replace(result, classes=tuple("outdoors" if name in labels else name for name in CLASSES))

    most, less = (np.arange(10)[None] < columns for columns in (6, 4))
    for outside in (replace(result, outdoor_cells=most), replace(naming_outdoors("window"), outdoor_cells=most)):
        assert (outside.room, outside.ceiling_height_m) == (None, None)
        assert "outdoors" in outside.warnings[-1]
    for inside in (replace(result, outdoor_cells=less), naming_outdoors("window")):
        assert inside.room.height_m == pytest.approx(inside.ceiling_height_m, abs=0.05)
        assert not any("outdoors" in warning for warning in inside.warnings)


@pytest.mark.parametrize("outdoors", [True, False])
def test_only_what_a_partial_photo_shows_counts_as_outdoors(outdoors):
    result, seen = segmentation(np.zeros((64, 128), int)), np.zeros((64, 128), bool)
    seen[:, :32] = True
    partial = replace(result, panorama=replace(result.panorama, seen=seen), outdoor_cells=seen[::4, ::4] == outdoors)
    assert partial.outdoors == pytest.approx(float(outdoors))
    assert any("outdoors" in warning for warning in partial.warnings) == outdoors


@pytest.mark.parametrize(("rows", "warned"), [(slice(18, 46), True), (np.r_[:18, 46:64], False)])
def test_the_share_that_is_outdoors_is_by_solid_angle(rows, warned):
    labels = np.zeros((64, 128), int)
    labels[rows] = 1
    assert bool(segmentation(labels, classes=("wall", "outdoors")).warnings) == warned


def test_what_the_photo_does_not_show_has_no_area(result):
    seen = np.ones((256, 512), bool)
    seen[224:] = False
    cut = replace(result, panorama=replace(result.panorama, seen=seen))
    [whole], [rest] = ([one for one in each.class_summaries if one.id == FLOOR] for each in (result, cut))
    # Within 22.5° of the nadir, a camera 1.5 m high sees a disc of floor.
    assert whole.area_m2 - rest.area_m2 == pytest.approx(np.pi * (1.5 * np.tan(np.pi / 8)) ** 2, rel=0.03)
    assert whole.coverage - rest.coverage == pytest.approx((1 - np.cos(np.pi / 8)) / 2, rel=0.03)


def test_classes_limit_the_overlay_and_the_annotations(result):
    [door] = (instance for instance in result.instances if instance.label == "door")
    coco = json.loads(render(result, "coco", classes=" DOOR"))
    assert [annotation["id"] for annotation in coco["annotations"]] == [door.id]
    assert len(coco["categories"]) == len(CLASSES)
    masks = ElementTree.fromstring(render(result, "cvat", classes="door")).iter("mask")
    assert [mask.get("label") for mask in masks] == ["door"]
    coloured = np.ptp(np.array(opened(render(result, "overlay", classes="door"))), axis=2) > 40
    assert np.sum((coloured != door.mask)[:350]) < 0.1 * door.pixels


def test_the_csv_of_a_set(result):
    table = merge_csv([measurements_csv(result, "küche, 1\n.jpg"), measurements_csv(result, "=1+1.jpg")])
    rows = list(csv.DictReader(io.StringIO(table.decode("utf-8-sig"), newline="")))
    assert {row["photo"] for row in rows} == {"küche, 1\n.jpg", "'=1+1.jpg"}
    by_kind = {(row["kind"], row["label"]): row for row in rows}
    assert float(by_kind["room", ""]["height_m"]) == pytest.approx(2.8, abs=0.02)
    assert float(by_kind["class", "floor"]["area_m2"]) == pytest.approx(28.1, rel=0.03)
    assert float(by_kind["instance", "door"]["y_m"]) == pytest.approx(-2.98, abs=0.05)


def test_the_schema_and_palette_load_without_heavy_libraries():
    code = "import sys, panoseg.outputs.schema, panoseg.outputs.palette; print({'torch', 'cv2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
