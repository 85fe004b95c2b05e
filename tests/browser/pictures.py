"""The manual's pictures, taken along its walk-through: python -m tests.browser.pictures"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from popsynth.demo.town import write_demo
from tests.browser.driver import PATIENCE, Dashboard, Server

FOLDER = Path(__file__).parents[2] / "docs" / "pictures"


def walk(app):
    """Yields each picture's name when the page is ready for it."""
    stored = app.workspace.create(write_demo)
    stored.update(method="autoregressive")
    app.open("Controls", stored)
    yield "controls"
    app.synthesize(stored)
    app.go("Validate")
    yield "validate"
    app.go("Explore")
    yield "explore"
    app.go("Projection")
    app.click("Use the demo town's history")
    app.view("School age")
    app.choose("For each", "district")
    yield "projection"
    app.go("Results")
    app.page.get_by_role("button", name="Share this population").click()
    app.see("Make the shared folder")
    app.page.locator(".st-key-sharing").evaluate("panel => panel.scrollIntoView({block: 'center'})")
    yield "sharing"


def main():
    expect.set_options(timeout=PATIENCE * 1000)
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder) as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with Dashboard(server, browser, width=1280, height=800) as app:
            for name in walk(app):
                app.page.mouse.move(0, 0)
                app.page.wait_for_timeout(2000)  # Maps go on drawing after the page has.
                app.page.screenshot(path=FOLDER / f"{name}.png")


if __name__ == "__main__":
    main()
