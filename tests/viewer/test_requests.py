"""What the user asked for is never dropped or misreported: inputs, refusals and downloads."""

import io
import json
import re
import threading

import numpy as np
import pytest
import trimesh
from PIL import Image
from playwright.sync_api import expect

from serving import photo, serving_in_thread
from viewer.pages import download, drop, encoded, fact, opened, press_download, settle, show, tab, upload


def chosen(page, field):
    return page.locator(f".file:has([name={field}]) span")


def wait_for(page, condition):
    """Playwright delivers events only while it waits."""
    for _ in range(1200):
        if condition():
            return
        page.wait_for_timeout(50)
    pytest.fail("timed out")


def test_a_refused_unit_is_offered_as_a_button_and_goes_with_its_map(visit, scan):
    page = visit()
    drop(page, {"a.png": scan.rgb, "a_depth.png": scan.stanford})
    alert, unit = page.get_by_role("alert"), page.locator("[name=depth_unit]")
    expect(alert).to_contain_text(re.compile("^Depth unit: "))
    assert not re.search("[_=]", alert.inner_text())
    expect(unit).to_have_attribute("aria-invalid", "true")
    page.get_by_role("button", name="stanford2d3ds").click()
    expect(fact(page, "Ceiling height")).to_have_text("2.80 m")
    expect(unit).not_to_have_attribute("aria-invalid", "true")

    upload(page, "depth", scan.depth, "millimetres.png")
    expect(unit).to_have_value("")
    expect(page.locator("header > mark")).to_be_visible()
    page.locator("#segment").click()
    settle(page, "millimetres.png")
    expect(fact(page, "Ceiling height")).to_have_text("2.80 m")

    upload(page, "depth", scan.stanford, "b_depth.png")
    unit.fill("stanford2d3ds")
    show(page, scan.rgb, "b.png")
    expect(fact(page, "Depth unit")).to_have_text("stanford2d3ds")

    tab(page, "Inputs")
    page.get_by_text("Use the sample").click()
    settle(page, "sample.jpg + sample_depth.png")
    expect(fact(page, "Depth unit")).to_have_text("mm")


def test_a_strip_is_refused_with_a_way_forward(visit, scan):
    page = visit()
    upload(page, "rgb", encoded(scan.pixels[32:-32]), "<u>strip.png")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("^Photo: "))
    assert not re.search("[_=]|its the", page.get_by_role("alert").inner_text())
    expect(page.get_by_label("Vertical range")).to_be_visible()
    page.get_by_role("button", name="vertical range").first.click()
    settle(page, "<u>strip.png")
    assert page.locator("u, .error").count() == 0

    show(page, scan.rgb)
    expect(page.get_by_label("Vertical range")).to_have_value("")


def test_inputs_chosen_during_labelling_are_used_and_typing_is_left_alone(visit, model, scan):
    page = visit()
    with model.held():
        upload(page, "rgb", scan.rgb, "first.png")
        upload(page, "depth", scan.depth, "first_depth.png")
        page.get_by_label("Refine").check()
    settle(page, "first.png + first_depth.png · indoor-fine · refined")
    assert any(options.refine for options in model.requests[-3:])
    expect(fact(page, "Ceiling height")).to_be_visible()

    upload(page, "depth", scan.depth, "second_depth.png")
    show(page, scan.rgb, "second.png")
    expect(page.locator("#caption")).to_contain_text("second.png + second_depth.png")

    with model.held():
        upload(page, "rgb", scan.rgb, "third.png")
        expect(page.locator(".note")).to_contain_text("Removed what went with the last photo: second_depth.png")
        page.get_by_label("Camera height").press_sequentially("1.")
    expect(page.locator("#caption")).to_contain_text("third.png · ")
    page.keyboard.type("5")
    expect(page.get_by_label("Camera height")).to_have_value("1.5")
    expect(page.locator("#segment")).to_be_in_viewport(ratio=1)


@pytest.mark.usefixtures("chromium_only")
def test_an_old_result_is_marked_and_every_download_finishes(visit, model, scan):
    page = visit()
    show(page, scan.rgb, "old.png")
    saved = []
    page.on("download", lambda file: saved.append(file.suggested_filename))
    with model.held():
        upload(page, "rgb", photo(0), "cancelled.png")
        page.get_by_role("button", name="Cancel", exact=True).click()
        tab(page, "Classes")
        expect(page.locator("#old")).to_contain_text("This is the result of old.png, not of cancelled.png.")
        press_download(page, "overlay")
        expect(page.locator("#downloads h2")).to_have_text("Files of old.png Earlier result", use_inner_text=True)
        upload(page, "rgb", photo(1), "new.png")
        for format in ("png", "coco"):
            press_download(page, format)
        expect(page.locator(".progress")).to_have_count(3)
    settle(page, "new.png")
    wait_for(page, lambda: len(saved) == 3)
    assert sorted(saved) == ["old.coco.json", "old.labels.png", "old.overlay.jpg"]

    upload(page, "rgb", b"not a picture", "refused.png")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.locator("header > mark")).to_be_visible()
    expect(page.locator("#caption")).to_contain_text("new.png")


def test_dropped_files_go_where_they_belong_or_are_named(visit, model, scan):
    page = visit()
    note = page.locator(".note")
    with model.held():
        drop(page, {"normal_bedroom.png": scan.rgb})
        expect(chosen(page, "rgb")).to_have_text("normal_bedroom.png")
        drop(page, {"scan01_d.png": scan.depth, "scan01.png": scan.rgb, "scan01_n.png": scan.normals})
        expect(note).to_contain_text("scan01.png as the photo, scan01_d.png as the depth map and scan01_n.png as the n")
        drop(page, {"c.png": photo(2), "b.png": photo(1), "a.png": scan.rgb, "b_depth.png": scan.depth})
        expect(note).to_contain_text(re.compile(r"Using a.png as the photo. Not used: b_depth.png, b.png and c.png"))
        expect(chosen(page, "depth")).to_be_empty()
        page.get_by_role("button", name="Put back").click()
    settle(page, "a.png + scan01_d.png + scan01_n.png")


@pytest.mark.usefixtures("chromium_only")
def test_downloads_are_the_result_on_show_and_ask_only_for_what_the_page_lacks(visit, server, model, scan):
    def from_server(format, **fields):
        files = {"rgb": ("hall.png", scan.rgb), "depth": scan.depth}
        return server.post("/segment", files=files, data={"model": model.name, "format": format, **fields}).content

    page = visit()
    upload(page, "depth", scan.depth, "depth.png")
    show(page, scan.rgb)
    tab(page, "Classes")
    for name in ("person", "table"):
        page.locator("#legend label", has_text=name).click()
    shown = "bookcase,ceiling,door,floor,sofa,wall,window"

    asked = len(model.requests)
    files = dict(download(page, format) for format in ("png", "json", "mask", "plan"))
    assert len(model.requests) == asked
    assert files["hall.labels.png"] == from_server("png")
    assert files["hall.plan.svg"] == from_server("plan")
    assert json.loads(files["hall.json"]) | {"timings_ms": 0} == json.loads(from_server("json")) | {"timings_ms": 0}
    ours, servers = (
        Image.open(io.BytesIO(file)) for file in (files["hall.mask.png"], from_server("mask", classes=shown))
    )
    assert (ours.mode, ours.text, ours.tobytes()) == (servers.mode, servers.text, servers.tobytes())

    files = dict(download(page, format) for format in ("overlay", "blur", "coco", "cvat", "label-studio", "dxf", "ply"))
    assert files["hall.overlay.jpg"] == from_server("overlay", classes=shown)
    assert files["hall.blur.jpg"] == from_server("blur")
    assert b'"file_name":"hall.png"' in files["hall.coco.json"]
    assert b'label="door"' in files["hall.cvat.xml"]
    assert b'label="table"' not in files["hall.cvat.xml"]
    assert b'"predictions"' in files["hall.label-studio.json"]
    assert b"ENTITIES" in files["hall.dxf"]
    assert len(trimesh.load(io.BytesIO(files["hall.ply"]), file_type="ply").vertices) > 5000


@pytest.mark.usefixtures("chromium_only")
def test_a_photo_too_wide_for_the_page_downloads_at_full_size(visit, tiny_segmenter):
    page = visit()
    page.evaluate("void (WebGL2RenderingContext.prototype.getParameter = () => 100)")  # the widest texture
    page.get_by_label("Model").select_option(tiny_segmenter.name)
    show(page, photo(0))
    labels = tiny_segmenter.segment(photo(0)).labels
    np.testing.assert_array_equal(opened(download(page, "png")[1]), labels)
    assert opened(download(page, "mask")[1]).shape == labels.shape
    for format, reason in {"ply": "depth map", "plan": "camera's height", "blur": "cannot find people"}.items():
        expect(page.locator(f"#formats [value={format}]:disabled")).to_contain_text(reason)


def test_a_photo_waits_for_the_key_and_the_models(visit, tiny_segmenter):
    loaded = threading.Event()
    key = "open-sesame-0123456789"
    with serving_in_thread(load=lambda _: loaded.wait(120) and {"tiny": tiny_segmenter}, api_key=key) as http:
        page = visit(http)
        upload(page, "rgb", photo(0), "hall.png")
        page.get_by_label("API key").fill(f"{key}\N{RIGHT DOUBLE QUOTATION MARK}")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("does not accept this API key. It holds the character")
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator(".progress").first).to_contain_text("loading its models")
        loaded.set()
        settle(page, "hall.png")


def test_what_stands_in_the_servers_way_is_named(visit):
    page = visit()
    expect(page.get_by_label("Model")).to_have_value("indoor-fine")
    assert page.get_by_role("link", name="API").get_attribute("target") == "_blank"
    lost = json.dumps({"detail": "The server has lost its device."})
    page.route("**/health", lambda route: route.fulfill(status=503, json={"status": "lost"}))
    for status, content_type, body, words in (
        (200, "text/html", "<h1>Sign in</h1>", "did not come from panoseg"),
        (503, "text/html", "<h1>Unavailable</h1>", "proxy.*503"),
        (503, "application/problem+json", lost, "lost its device"),
    ):
        answer = {"status": status, "content_type": content_type, "body": body}
        page.route("**/segment", lambda route, _, answer=answer: route.fulfill(**answer))
        upload(page, "rgb", photo(0), "hall.png")
        expect(page.get_by_role("alert")).to_contain_text(re.compile(words))

    page.unroute_all()
    busy = {"status": 429, "content_type": "application/problem+json", "body": '{"detail": "The queue is full."}'}
    page.route("**/segment", lambda route: route.fulfill(**busy), times=1)
    show(page, photo(0))
