import os
import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from serving import serving_in_thread
from viewer.known_room import KnownRoom
from viewer.pages import encoded, opened

FIREFOX = os.environ.get("VIEWER_BROWSER") == "firefox"
# The hash of a style that Playwright adds to take a screenshot in Firefox, and that the page's policy blocks.
SCREENSHOT_STYLE = "sha256-YjaKGiklmzC6wjXA513HAMmzus8VE61XCOT+SmwNZWA="

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    """Module-scoped, because Playwright's event loop would be in the way of other tests' `asyncio.run`."""
    names = ("firefox", "firefox-esr") if FIREFOX else ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        pytest.skip(f"the viewer's tests need {names[0]} on PATH")
    with sync_playwright() as playwright:
        if FIREFOX:  # this channel drives an ordinary build, which has WebGL only on a display
            yield playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=path,
                headless=False,
                firefox_user_prefs={"ui.prefersReducedMotion": 1},
            )
        else:
            yield playwright.chromium.launch(
                executable_path=path,
                args=[
                    "--enable-unsafe-swiftshader",
                    "--disable-background-networking",
                ],
            )


@pytest.fixture
def chromium_only():
    if FIREFOX:
        pytest.skip("Playwright can neither touch nor see downloads in Firefox")


@pytest.fixture(scope="session")
def model(tiny_segmenter, room):
    """The one that the page starts on."""
    return KnownRoom(tiny_segmenter, room, "indoor-fine", people=True)


@pytest.fixture(scope="module")
def server(tiny_segmenter, room, model):
    with serving_in_thread(KnownRoom(tiny_segmenter, room, "indoor"), model, tiny_segmenter) as http:
        yield http


@pytest.fixture(scope="session")
def scan(room):
    """The test room at half its size: its pixels, and its files."""
    pixels, millimetres, normals = (
        opened((room / f"{name}.png").read_bytes())[1::2, 1::2] for name in ("rgb", "depth_mm", "normals")
    )
    stanford = (0.512 * millimetres).astype(millimetres.dtype)
    files = {"rgb": pixels, "depth": millimetres, "normals": normals, "stanford": stanford}
    return SimpleNamespace(pixels=pixels, millimetres=millimetres, **{k: encoded(v) for k, v in files.items()})


@pytest.fixture(scope="module")
def shared_page(browser):
    """A new page costs a new process."""
    return browser.new_page(reduced_motion="reduce")


@pytest.fixture
def visit(browser, shared_page, server):
    """Opens the viewer. The test fails if a script throws, or if the page asks any other host for anything."""
    faults = []
    with ExitStack() as cleanup:

        def open_page(http=server, size=(700, 420), touch=False):
            url, page = str(http.base_url), shared_page
            if touch:
                page = cleanup.enter_context(browser.new_page(reduced_motion="reduce", has_touch=True))
            cleanup.callback(page.unroute_all)
            listeners = {
                "pageerror": lambda error: SCREENSHOT_STYLE in error.message or faults.append(error),
                "console": lambda message: "Content Security Policy" in message.text and faults.append(message.text),
                "request": lambda request: request.url.startswith((url, "blob:")) or faults.append(request.url),
            }
            for event, listener in listeners.items():
                page.on(event, listener)
                cleanup.callback(page.remove_listener, event, listener)
            page.set_viewport_size({"width": size[0], "height": size[1]})
            page.set_default_timeout(60_000)
            page.goto(url)
            return page

        yield open_page
    assert not faults
