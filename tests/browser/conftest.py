"""The real dashboard in real Chromium: one server and one browser a test worker."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import paused_app
from tests.browser.driver import PATIENCE, SCREENSHOTS, Dashboard, Server
from tests.conftest import skip_or_fail

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("dashboard"), paused_app.COMMAND) as running:
        yield running
    # A test that was run again must not hide a fault that its first try met.
    assert "Traceback" not in (log := running.log.read_text()), log


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium")):
        skip_or_fail("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def app(server, browser, request):
    """A fresh tab. The test fails if it showed a traceback or reached beyond loopback."""
    failed_before = request.session.testsfailed
    with Dashboard(server, browser) as dashboard:
        yield dashboard
        if request.session.testsfailed > failed_before:
            dashboard.page.screenshot(path=SCREENSHOTS / f"failed-{request.node.originalname}.png")


@pytest.fixture
def page(app):
    return app.page


def pytest_collection_modifyitems(items):
    """A click can race a redraw. Only the driver's own errors get a second try, never an assert."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.flaky(reruns=1, only_rerun=[r"(Locator|Page)\.\w+: "]))
