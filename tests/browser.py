"""A page in the system's Chromium. A test fails if the page logs an error."""

import shutil

import pytest

from tests.needs import need

PATIENCE_MS = 90_000
NAMES = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture
def page():
    """For one test only: while Playwright runs, asyncio.run does not work on this thread."""
    from playwright.sync_api import expect, sync_playwright

    path = next(filter(None, map(shutil.which, NAMES)), None)
    need(path, "chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(PATIENCE_MS)
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
        yield page
        errors = list(page.errors)
        browser.close()
    assert errors == []
