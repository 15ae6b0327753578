import io
import math
import re

import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image, ImageColor
from playwright.sync_api import expect

from panoseg.outputs import class_colors
from serving import photo, serving_in_thread


def upload(page, field, content, name):
    page.set_input_files(f"[name={field}]", {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def show(page, content, name="hall.png"):
    upload(page, "rgb", content, name)
    expect(page.locator("#caption")).to_contain_text(name)


def deep_inside(labels, rows, columns):
    """The pixel of a window that is farthest from any other label."""
    plain = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    room = cv2.distanceTransform(plain.view(np.uint8), cv2.DIST_L2, 3)[rows, columns]
    row, column = np.unravel_index(room.argmax(), room.shape)
    return rows.start + row, columns.start + column


def compactness(instance):
    return instance.pixels / np.prod(instance.bbox[2:]) if abs(instance.pitch) < 45 and instance.solid_angle < 1 else 0


def in_flat_view(page, row, column, width):
    box = page.locator("#picture").bounding_box()
    scale = box["width"] / width
    return box["x"] + (column + 0.5) * scale, box["y"] + box["height"] / 2 + (row + 0.5 - width / 4) * scale


def in_sphere_view(page, row, column, width):
    """The view starts 8° below the horizon and 100° wide."""
    box = page.locator("#picture").bounding_box()
    yaw, pitch, dip = (
        ((column + 0.5) / width - 0.5) * math.tau,
        (0.25 - (row + 0.5) / width) * math.tau,
        math.radians(8),
    )
    x, y, z = math.cos(pitch) * math.sin(yaw), math.cos(pitch) * math.cos(yaw), math.sin(pitch)
    ahead, up = y * math.cos(dip) - z * math.sin(dip), y * math.sin(dip) + z * math.cos(dip)
    scale = box["width"] / 2 / math.tan(math.radians(50)) / ahead
    return box["x"] + box["width"] / 2 + x * scale, box["y"] + box["height"] / 2 - up * scale


def color_at(page, x, y):
    page.evaluate("new Promise(requestAnimationFrame)")
    shot = page.screenshot(clip={"x": int(x), "y": int(y), "width": 1, "height": 1})
    return Image.open(io.BytesIO(shot)).convert("RGB").getpixel((0, 0))


def outline_centre(page):
    """The middle of the drawn outline, from the middle of the canvas, or None if nothing is drawn."""
    return page.evaluate("""async () => {
        await new Promise(requestAnimationFrame);
        const canvas = document.getElementById("outline");
        const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const drawn = [...Array(width * height).keys()].filter((i) => data[4 * i + 3] > 200);
        const mean = (f) => drawn.reduce((sum, i) => sum + f(i), 0) / drawn.length;
        return drawn.length ? [mean((i) => i % width) - width / 2, mean((i) => i / width) - height / 2] : null;
    }""")


@pytest.mark.parametrize(
    ("mode", "position"), [("360°", in_sphere_view), ("Flat", in_flat_view)], ids=["sphere", "flat"]
)
def test_the_overlay_and_read_out_show_the_labels(visit, server, tiny_segmenter, room, mode, position):
    picture, depth = room / "rgb.png", room / "depth_mm.png"
    result = tiny_segmenter.segment(picture, depth)
    row, column = deep_inside(result.labels, slice(280, 330), slice(420, 540))
    name, color = (values[result.labels[row, column]] for values in (result.classes, class_colors(result.classes)))

    page = visit(server)
    upload(page, "depth", depth.read_bytes(), "depth.png")
    show(page, picture.read_bytes())
    page.get_by_text(mode, exact=True).click()
    x, y = position(page, row, column, 1024)
    page.get_by_label("Opacity").fill("1")
    assert color_at(page, x, y) == pytest.approx(ImageColor.getrgb(color), abs=2)

    page.mouse.move(x, y)
    expect(page.locator("#readout b")).to_have_text(name)
    sure, metres = re.fullmatch(r"(\d+)% sure · ([\d.]+) m", page.locator("#readout span").inner_text()).groups()
    assert int(sure) == pytest.approx(100 * result.confidence[row // 8, column // 8], abs=2)
    assert float(metres) == pytest.approx(result.panorama.depth[row // 8, column // 8], abs=0.006)

    page.locator("#legend label", has_text=name).click()
    assert color_at(page, x, y) == pytest.approx(Image.open(picture).getpixel((column, row))[:3], abs=10)


def test_dragging_turns_the_view(visit, server):
    page = visit(server)
    halves = np.zeros((64, 128, 3), np.uint8)
    halves[:, :70, 0] = halves[:, 70:, 2] = 255
    Image.fromarray(halves).save(tiff := io.BytesIO(), "TIFF")
    show(page, tiff.getvalue(), "browsers-cannot-read.tiff")
    page.get_by_label("Opacity").fill("0")
    assert color_at(page, 280, 300) == pytest.approx((255, 0, 0), abs=8)
    page.mouse.move(500, 200)
    page.mouse.down()
    page.mouse.move(200, 200)
    page.mouse.up()
    assert color_at(page, 280, 300) == pytest.approx((0, 0, 255), abs=8)


def test_the_keyboard_turns_to_an_instance_and_reads_it(visit, server, tiny_segmenter, room):
    instances = tiny_segmenter.segment(room / "rgb.png").instances
    index, instance = max(enumerate(instances), key=lambda pair: compactness(pair[1]))
    page = visit(server)
    show(page, (room / "rgb.png").read_bytes())
    assert outline_centre(page) is None

    button = page.locator("#instances button").nth(index)
    button.press("Enter")
    assert outline_centre(page) == pytest.approx((0, 0), abs=30)
    page.locator("#picture").press("-")
    expect(page.locator("#readout b")).to_have_text(instance.label)
    page.keyboard.press("Enter")
    expect(button).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("ArrowLeft")
    assert outline_centre(page) == pytest.approx((48, 0), abs=30)


def test_the_servers_error_shows_and_names_stay_text(visit, server):
    page = visit(server)
    Image.new("RGB", (90, 90), "teal").save(square := io.BytesIO(), "PNG")
    upload(page, "rgb", square.getvalue(), "square.png")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("rgb: .*2:1"))
    expect(page.locator("#progress")).to_be_hidden()

    show(page, photo(0), "<u>hall.png")
    expect(page.locator("#error")).to_be_hidden()
    assert page.locator("u").count() == 0


def test_the_sample_downloads_in_every_format_and_its_depth_does_not_outlive_it(visit, server):
    page = visit(server)
    page.get_by_text("Try the sample").click()
    files = {}
    for button in page.locator("#downloads button").all():
        with page.expect_download() as event:
            button.click()
        files[event.value.suggested_filename] = event.value.path().read_bytes()
    assert [Image.open(io.BytesIO(files[f"sample.{end}"])).format for end in ("labels.png", "overlay.jpg")] == [
        "PNG",
        "JPEG",
    ]
    assert b'"labels_png"' in files["sample.json"]
    assert b'"file_name":"sample.jpg"' in files["sample.coco.json"]
    assert b"<mask " in files["sample.cvat.xml"]
    assert len(trimesh.load(io.BytesIO(files["sample.ply"]), file_type="ply").vertices) > 5000

    show(page, photo(0))
    expect(page.get_by_role("button", name="PLY")).to_be_disabled()


def test_a_dropped_photo_works_on_a_phone_with_an_api_key(visit, tiny_segmenter):
    with serving_in_thread(tiny_segmenter, refine=False, api_key="open-sesame-0123456789") as http:
        page = visit(http, width=360, height=700, has_touch=True)
        page.get_by_label("API key").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("does not accept")
        page.get_by_label("API key").fill("open-sesame-0123456789")
        page.keyboard.press("Enter")
        expect(page.locator("#sign-in")).to_be_hidden()

        script = """(bytes) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped.png"));
            document.getElementById("welcome").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }"""
        page.evaluate(script, list(photo(0)))
        page.locator("#picture").tap()
        expect(page.locator("#readout")).to_contain_text("% sure")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        toolbar = page.locator("#toolbar").bounding_box()
        assert 0 <= toolbar["x"] <= 360 - toolbar["width"]
