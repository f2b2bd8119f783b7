"""A real Chromium for tests of pages. Import the `browser` fixture, and open pages with `watched`."""

from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

from tests.servers import program

DESKTOP, PHONE = 1280, 360
PROGRAMS = ("chromium", "chromium-browser", "google-chrome")


@contextmanager
def chromium():
    path = program(*PROGRAMS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


# Not for the whole session: while Playwright runs, its thread has an event loop and cannot start another.
@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@contextmanager
def watched(browser, origin=None, *, width=DESKTOP, statuses=()):
    """A page in a fresh profile. Leaving fails on any console error, or any request to anywhere but `origin`.

    Such a request is stopped, not sent. Without an origin, only files load. Chromium logs every answer of 400 or more
    as an error, so name the `statuses` that the test asks for.
    """
    faults = []

    def log(message):
        if message.type == "error" and not any(f"status of {status} " in message.text for status in statuses):
            faults.append(f"console: {message.text}")

    def is_foreign(url):
        parts = urlsplit(url)
        return parts.scheme not in ("file", "data") and f"{parts.scheme}://{parts.netloc}" != origin

    def stop(route):
        faults.append(f"request: {route.request.url}")
        route.abort()

    with browser.new_context(base_url=origin, viewport={"width": width, "height": 900}) as context:
        context.route(is_foreign, stop)
        page = context.new_page()
        page.on("console", log)
        page.on("pageerror", lambda error: faults.append(f"script: {error}"))
        yield page
    assert not faults, faults


def assert_fits(page):
    """The page itself never scrolls sideways, though a table within it may."""
    width = page.evaluate("document.documentElement.scrollWidth")
    assert width <= page.viewport_size["width"], f"{page.url} is {width} pixels wide"
