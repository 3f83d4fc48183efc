"""Fixtures that drive the system's Chromium. Without one, the tests that use them skip."""

import shutil

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
PHONE = {"width": 360, "height": 740}


# Playwright keeps an event loop running while it is open, so it must close before other modules.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        started = playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
        )
        yield started
        started.close()


@pytest.fixture
def page(browser):
    """A page that fails its test at any console error, dialog or request to another origin."""
    context = browser.new_context(has_touch=True)
    page = context.new_page()
    page.complaints, origins = [], set()

    def note_origin(request):
        if not request.url.startswith(("data:", "blob:")):
            origins.add(request.url.split("/")[2])

    page.on("console", lambda line: line.type == "error" and page.complaints.append(line.text))
    page.on("pageerror", lambda error: page.complaints.append(str(error)))
    page.on("dialog", lambda dialog: (page.complaints.append("a dialog"), dialog.dismiss()))
    page.on("request", note_origin)
    yield page
    context.close()
    assert page.complaints == []
    assert len(origins) == 1


def fits_a_phone(page):
    page.set_viewport_size(PHONE)
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
