"""What a user does on the page, and what can be seen there."""

import base64
import io
import math

import numpy as np
from PIL import Image
from playwright.sync_api import expect


def encoded(pixels, kind="PNG"):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind)
    return file.getvalue()


def opened(file):
    return np.array(Image.open(io.BytesIO(file)))


def upload(page, field, content, name):
    page.set_input_files(f"[name={field}]", {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def drop(page, files):
    script = """(files) => {
        const dataTransfer = new DataTransfer();
        for (const [name, text] of Object.entries(files))
            dataTransfer.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
        const event = new Event("drop", { bubbles: true });
        document.querySelector("main").dispatchEvent(Object.assign(event, { dataTransfer }));
    }"""
    page.evaluate(script, {name: base64.b64encode(content).decode() for name, content in files.items()})


def settle(page, caption):
    """Wait for a result that has this in its caption, and that the form's inputs gave."""
    expect(page.locator("#caption")).to_contain_text(caption)
    expect(page.locator(".progress")).to_have_count(0)
    expect(page.locator("header > mark")).to_be_hidden()


def show(page, content, name="hall.png"):
    upload(page, "rgb", content, name)
    settle(page, name)


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def fact(page, name):
    return page.locator("#facts div", has_text=name).locator("dd")


def press_download(page, format):
    if not page.locator("#downloads").is_visible():
        page.locator("#download").click()
    page.locator(f"#formats [value={format}]").click()


def download(page, format):
    with page.expect_download() as event:
        press_download(page, format)
    return event.value.suggested_filename, event.value.path().read_bytes()


def in_flat_view(page, yaw, pitch):
    box = page.locator("#picture").bounding_box()
    scale = box["width"] / 360
    return box["x"] + box["width"] / 2 + yaw * scale, box["y"] + box["height"] / 2 - pitch * scale


def in_sphere_view(page, yaw, pitch):
    """The view starts 8° below the horizon and 100° wide."""
    box = page.locator("#picture").bounding_box()
    yaw, pitch, dip = map(math.radians, (yaw, pitch, 8))
    x, y, z = math.cos(pitch) * math.sin(yaw), math.cos(pitch) * math.cos(yaw), math.sin(pitch)
    ahead, up = y * math.cos(dip) - z * math.sin(dip), y * math.sin(dip) + z * math.cos(dip)
    scale = box["width"] / 2 / math.tan(math.radians(50)) / ahead
    return box["x"] + box["width"] / 2 + x * scale, box["y"] + box["height"] / 2 - up * scale


def color_at(page, x, y):
    page.evaluate("readout.style.boxShadow = 'none', new Promise(requestAnimationFrame)")
    shot = page.screenshot(clip={"x": int(x), "y": int(y), "width": 1, "height": 1})
    return tuple(opened(shot)[0, 0, :3].tolist())


def outlined(page, walls=False):
    """The pixels [n, 2] of the selection's white outline or the walls' yellow one, from the middle of the canvas."""
    script = "new Promise(requestAnimationFrame).then(() => document.getElementById('outline').toDataURL())"
    pixels = opened(base64.b64decode(page.evaluate(script).partition(",")[2])).astype(int)
    red, _, blue, alpha = pixels.transpose(2, 1, 0)
    return np.argwhere((alpha > 200) & (red > 150) & ((red - blue > 60) == walls)) - np.array(alpha.shape) / 2
