"""A real Chromium, a real JupyterLab and real reports."""

import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from explorer.render import html
from tests.browser import programs
from tests.browser.lab import Lab, serve
from tests.browser.screen import Screen

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
VIEWPORT = {"width": 1400, "height": 1000}
PATIENCE_MS = 60_000  # only a failing test waits this long


# For each module: while Playwright runs, its event loop keeps other tests from starting one.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert path, "The browser tests need Chromium on PATH. On Debian: apt install chromium"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@contextlib.contextmanager
def new_page(browser):
    with browser.new_context(viewport=VIEWPORT, reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()


@pytest.fixture
def page(browser):
    with new_page(browser) as opened:
        yield opened


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("jupyter")) as running:
        yield running


@pytest.fixture(scope="module")
def shared_lab(browser, server):
    """JupyterLab takes seconds to load, so a module's tests take turns in one page."""
    with new_page(browser) as opened:
        tab = Lab(opened, server)
        yield tab
        tab.shut_down_kernels()


@pytest.fixture
def lab(shared_lab):
    yield shared_lab
    shared_lab.shut_down_kernels()
    shared_lab.close_documents()
    shared_lab.page.set_viewport_size(VIEWPORT)


@pytest.fixture(scope="session")
def report():
    return programs.explore_three_faults().report


@pytest.fixture
def show(page, tmp_path):
    """Opens a report or a lesson as a standalone page, and fails the test if the page raises."""
    errors = []
    page.on("pageerror", lambda error: errors.append(error))

    def open_page(document):
        path = tmp_path / "report.html"
        path.write_text(html.render(document), encoding="utf-8")
        page.goto(path.as_uri())
        screen = Screen(page.locator(".ir-explorer"))
        expect(screen.headline).to_be_visible()
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        return screen

    yield open_page
    assert not errors
