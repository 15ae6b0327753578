import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from serving import serving_in_thread

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    """Module-scoped, because Playwright's event loop would be in the way of other tests' `asyncio.run`."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("the viewer's tests need Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])


@pytest.fixture(scope="module")
def server(tiny_segmenter):
    with serving_in_thread(tiny_segmenter, refine=False) as http:
        yield http


@pytest.fixture
def visit(browser):
    """Opens the viewer. The test fails if a script throws, or if the page asks any other host for anything."""
    pages, faults = [], []

    def open_page(http, width=900, height=560, **options):
        url = str(http.base_url)
        page = browser.new_page(viewport={"width": width, "height": height}, reduced_motion="reduce", **options)
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith((url, "blob:")) or faults.append(request.url))
        page.goto(url)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults
