"""Looking round a result, and picking things in it."""

import re

import numpy as np
import pytest
import torch
from PIL import ImageColor
from playwright.sync_api import expect

from panoseg.geometry.sphere import angles, rotate, rotation
from panoseg.outputs import class_colors
from viewer.pages import (
    color_at,
    encoded,
    fact,
    in_flat_view,
    in_sphere_view,
    outlined,
    show,
    tab,
    upload,
)


def row(page, name):
    return page.locator("#instances button", has_text=name)


def gradient():
    """A photo whose red tells the column, and its green the row."""
    y, x = np.mgrid[:128, :256]
    return encoded(np.stack([x, 2 * y, 0 * x], axis=-1).astype(np.uint8), "TIFF")


def press(page, key, times):
    page.locator("#picture").focus()
    for _ in range(times):
        page.keyboard.press(key)


def test_both_views_show_the_labels_under_the_pointer(visit, model, scan):
    y, x = 150, 240
    direction = (x + 0.5) / 512 * 360 - 180, 90 - (y + 0.5) / 256 * 180
    name, color = (values[model.labels[y, x]] for values in (model.classes, class_colors(model.classes)))
    page = visit()
    upload(page, "depth", scan.depth, "depth.png")
    show(page, scan.rgb)
    tab(page, "Classes")
    page.get_by_label("Opacity").fill("1")
    for mode, position in (("360°", in_sphere_view), ("Flat", in_flat_view)):
        page.get_by_text(mode, exact=True).click()
        at = position(page, *direction)
        assert color_at(page, *at) == pytest.approx(ImageColor.getrgb(color), abs=2)
        page.mouse.move(*at)
        expect(page.locator("#readout b")).to_have_text(name)
        sure, metres = re.fullmatch(r"(\d+)% sure · ([\d.]+) m", page.locator("#readout span").inner_text()).groups()
        assert int(sure) > 95
        assert float(metres) == pytest.approx(scan.millimetres[y, x] / 1000, rel=0.05)

    page.locator("#legend label", has_text=name).click()
    assert color_at(page, *at) == pytest.approx(scan.pixels[y, x, :3], abs=20)


def test_dragging_turns_the_view_and_zooming_holds_the_point_under_the_pointer(visit):
    page = visit()
    show(page, gradient(), "browsers-cannot-read.tiff")
    page.get_by_label("Opacity").fill("0")
    page.mouse.move(250, 236)
    held = color_at(page, 250, 236)
    page.mouse.down()
    page.mouse.move(150, 236)
    page.mouse.up()
    assert color_at(page, 150, 236) == pytest.approx(held, abs=8)
    assert color_at(page, 250, 236)[0] > held[0] + 15

    for mode in ("360°", "Flat"):
        page.get_by_text(mode, exact=True).click()
        page.mouse.move(200, 236)
        page.mouse.wheel(0, -500)  # until the flat view fills the canvas, it cannot move up or down
        page.mouse.move(330, 300)
        held, far = color_at(page, 330, 300), color_at(page, 30, 300)
        page.mouse.wheel(0, -600)
        page.evaluate("new Promise(requestAnimationFrame)")
        assert color_at(page, 330, 300) == pytest.approx(held, abs=3)
        assert color_at(page, 30, 300)[0] > far[0] + 8


@pytest.mark.usefixtures("chromium_only")
def test_tapping_reads_and_pinching_holds_the_point_between_the_fingers(visit):
    page = visit(size=(390, 600), touch=True)
    show(page, gradient(), "gradient.tiff")
    page.get_by_label("Opacity").fill("0")
    page.locator("#picture").tap(position={"x": 200, "y": 190})
    expect(page.locator("#readout")).to_contain_text("% sure")
    page.get_by_label("Clear the selection").tap()
    held, far = color_at(page, 300, 140), color_at(page, 30, 140)
    touch = page.context.new_cdp_session(page)
    for kind, reach in [("touchStart", 20), *(("touchMove", reach) for reach in range(25, 65, 5))]:
        fingers = [{"x": 300, "y": 140 + side * reach} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert color_at(page, 300, 140) == pytest.approx(held, abs=3)
    assert color_at(page, 30, 140)[0] > far[0] + 8


def test_a_chosen_object_comes_into_sight_and_can_be_cleared(visit, scan):
    page = visit()
    show(page, scan.rgb)
    tab(page, "Objects")
    assert not len(outlined(page))
    row(page, "person 1").click()
    assert outlined(page).mean(axis=0) == pytest.approx((0, 0), abs=10)
    page.keyboard.press("Escape")
    assert not len(outlined(page))

    for name in ("floor 1", "ceiling 1", "wall 1"):
        row(page, name).click()
        assert np.hypot(*outlined(page).T).min() < 10
    page.get_by_label("Clear the selection").click()
    expect(row(page, "wall 1")).to_have_attribute("aria-pressed", "false")

    row(page, "door 1").click()
    tab(page, "Classes")
    page.locator("#legend label", has_text="door").click()
    expect(page.locator("#selection")).to_be_hidden()
    assert not len(outlined(page))


def test_a_partial_panorama_turns_to_the_right_edge(visit, scan):
    page = visit()
    page.get_by_text("More inputs").click()
    page.get_by_label("Horizontal range").fill("-135,135")
    show(page, encoded(scan.pixels[:, 64:448]))
    tab(page, "Objects")
    press(page, "ArrowLeft", 12)
    row(page, "person 1").click()  # at +57°, so the short way round leads off the photo
    assert outlined(page).mean(axis=0) == pytest.approx((0, 0), abs=10)


def test_the_keyboard_reaches_everything(visit, scan):
    page = visit()
    page.keyboard.press("Tab")
    show(page, scan.rgb)
    expect(page.locator("#aim")).to_be_visible()
    for mode in ("360°", "Flat"):
        page.get_by_text(mode, exact=True).click()
        for key, name in (("ArrowDown", "floor"), ("ArrowUp", "ceiling")):
            press(page, key, 12)
            expect(page.locator("#readout b")).to_have_text(name)
            page.keyboard.press("Enter")
            expect(page.locator("#selection b")).to_have_text(f"{name} 1")
    aim = page.locator("#aim").bounding_box()
    assert aim["y"] + aim["height"] / 2 == pytest.approx(in_flat_view(page, 0, 90)[1], abs=1)
    page.keyboard.press("Shift+Tab")
    expect(page.locator("#download")).to_be_focused()


def on_plan(page, x, y):
    """Where a point of the room, in metres, is on the page."""
    script = """([x, y]) => {
        const point = new DOMPoint(x, y).matrixTransform(document.getElementById("plan-view").getScreenCTM());
        return [point.x, point.y];
    }"""
    return page.evaluate(script, [x, y])


def plan_shows_in_view(page, x, y):
    script = """([x, y]) => new Promise(requestAnimationFrame).then(
        () => document.getElementById("plan-view").isPointInFill(new DOMPoint(x, y)))"""
    return page.evaluate(script, [x, y])


def test_the_cameras_height_gives_a_plan_that_follows_the_view(visit, scan):
    page = visit(size=(760, 520))
    show(page, scan.rgb)
    expect(page.locator("#caption")).to_contain_text("indoor-fine")
    tab(page, "Room")
    page.get_by_role("button", name="Enter the camera's height").click()
    page.keyboard.type("1,5\n")
    expect(page.locator("#plan svg")).to_be_visible()
    assert float(fact(page, "Floor area").inner_text().split()[0]) == pytest.approx(35, rel=0.1)
    expect(page.locator("#contents")).to_contain_text("table1")
    assert plan_shows_in_view(page, 0, 2)
    assert not plan_shows_in_view(page, 0, -2)

    door = page.locator("#plan .opening", has_text="door 1")
    page.mouse.click(*on_plan(page, 0, -3.1))
    expect(page.locator("#selection b")).to_have_text("door 1")
    expect(page.locator("#openings button", has_text="door 1")).to_have_attribute("aria-pressed", "true")
    assert plan_shows_in_view(page, 0, -2)
    assert not plan_shows_in_view(page, 0, 2)
    page.keyboard.press("Escape")
    expect(door).not_to_have_class(re.compile("selected"))
    page.locator("#picture").click()
    expect(door).to_have_class(re.compile("selected"))

    page.mouse.click(*on_plan(page, 2, 0.5))
    assert plan_shows_in_view(page, 2, 0)
    assert not plan_shows_in_view(page, -1, 0)


def test_a_doorway_that_is_no_instance_can_be_picked(visit, server, scan):
    reply = server.post("/segment", files={"rgb": scan.rgb}, data={"camera_height": 1.5, "preview": True}).json()
    reply["room"]["openings"] = [opening | {"instance": None} for opening in reply["room"]["openings"]]
    page = visit()
    page.route("**/segment", lambda route: route.fulfill(json=reply))
    show(page, scan.rgb)
    tab(page, "Room")
    page.locator("#openings button", has_text="door 1").click()
    frame = outlined(page)
    assert (frame.min(axis=0) + frame.max(axis=0)) / 2 == pytest.approx((0, 0), abs=15)
    assert np.ptp(frame[:, 1]) / np.ptp(frame[:, 0]) == pytest.approx(2.08 / 0.9, rel=0.2)


def test_a_tilted_photo_stands_upright_and_its_walls_are_outlined_where_they_are(visit, model, scan):
    pose = rotation(pitch=20, roll=-30)
    tilted = rotate(torch.from_numpy(scan.pixels).movedim(-1, 0), pose).movedim(0, -1).numpy()
    page = visit()
    page.get_by_label("Camera height").fill("1.5")
    page.get_by_text("More inputs").click()
    page.get_by_label("Camera tilt").fill("20,-30")
    show(page, encoded(tilted))
    box = page.locator("#picture").bounding_box()
    middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    def misses(position, vector):
        at = position(page, *(angle.rad2deg().item() for angle in angles(vector)))
        return np.hypot(*(outlined(page, walls=True) + middle - at).T).min()

    corners = torch.tensor([[-2, 3.9, -1.5], [3, 3.9, 1.3]])
    assert max(misses(in_sphere_view, corner) for corner in corners) < 5
    page.get_by_label("Opacity").fill("1")
    ceiling = ImageColor.getrgb(class_colors(model.classes)[model.classes.index("ceiling")])
    for yaw in (-30, 30):
        assert color_at(page, *in_sphere_view(page, yaw, 21)) == pytest.approx(ceiling, abs=2)
    page.get_by_text("Flat", exact=True).click()
    assert max(misses(in_flat_view, pose.T @ corner) for corner in corners) < 3
    page.get_by_label("Outline the walls").uncheck()
    assert not len(outlined(page, walls=True))


@pytest.mark.usefixtures("chromium_only")
def test_small_screens_keep_everything_in_reach(visit, scan):
    page = visit(size=(320, 568), touch=True)
    assert page.locator("#welcome").evaluate("(box) => box.scrollHeight <= box.clientHeight")
    show(page, scan.rgb)
    for width, height in ((320, 568), (667, 375)):
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        for part in ("#toolbar", "#download", "#tabs"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert page.locator("#opacity").bounding_box()["height"] >= 40
        assert min(page.locator("#picture").bounding_box()[side] for side in ("width", "height")) > 240
