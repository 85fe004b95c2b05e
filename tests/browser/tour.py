"""Screenshots of every page, empty, busy, failed and finished, in two sizes and both themes.

python -m tests.browser.tour [CHAPTER]... [--look laptop-light]...
"""

import argparse
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from popsynth.demo.town import write_demo
from tests.browser import paused_app
from tests.browser.camera import LOOKS, Camera, write_sheet
from tests.browser.driver import PAGES, PATIENCE, Dashboard, Server


@contextmanager
def flag(app, name):
    """One of the files that `paused_app` obeys."""
    (app.server.folder / name).touch()
    yield
    (app.server.folder / name).unlink()


def job(app, shoot, name, button):
    """Start a job and see it busy and failed. It is then started again, to finish."""
    with flag(app, "fail"):
        with flag(app, "pause"):
            app.page.get_by_role("button", name=button).click()
            expect(app.page.get_by_text(paused_app.STAGE).first).to_be_visible()
            shoot(f"{name}-busy")
        app.see("ran out of memory")
    shoot(f"{name}-failed")
    app.page.get_by_role("button", name="Start again").first.click()


def views(app, shoot, name, *titles):
    for title in titles:
        app.view(title)
        shoot(f"{name}-{title.lower().replace(' ', '-')}")


def demo_with_run(app):
    stored = app.workspace.create(write_demo)
    app.synthesize(stored)
    return stored


def empty(app, shoot):
    app.open()
    shoot("home-empty")
    for title in PAGES:
        app.go(title)
        shoot(f"{title.lower().replace(' ', '-')}-empty")


def inputs(app, shoot):
    folder = Path(tempfile.mkdtemp(dir=app.server.folder))
    write_demo(folder)
    (folder / "nothing.csv").touch()
    (folder / "ages.csv").write_text("zone,AGE,count\nZ1,young,5\nZ1,old,-7\n")
    app.open("Sample")
    app.upload("persons", folder / "nothing.csv")
    shoot("sample-failed")
    app.click("Remove")
    for unit in ("persons", "households"):
        app.upload(unit, folder / f"{unit}.csv")
    shoot("sample-finished")
    for label in ("Shaping the sample", "Missing values, region", "The first rows"):
        app.unfold(label)
    shoot("sample-unfolded")
    app.go("Controls")
    shoot("controls-none")
    app.upload("controls", folder / "ages.csv")
    shoot("controls-failed")
    app.go("Synthesize")
    shoot("synthesize-not-ready")
    app.go("Controls")
    app.click("Remove this table")
    app.upload("controls", *(folder / f"{n}.csv" for n in ("age_sex", "household_size", "cars")))
    app.upload("crosswalk", folder / "crosswalk.csv")
    app.upload("shapes", folder / "zones.geojson")
    shoot("controls-finished")
    views(app, shoot, "controls", "Options", "How the file is read")


def results(app, shoot):
    app.open("Synthesize", app.workspace.create(write_demo))
    shoot("synthesize-ready")
    job(app, shoot, "synthesize", "Make the population")
    app.wait_for_results()
    shoot("results-finished")
    views(app, shoot, "results", "Fit by zone", "Preview", "How it was made", "ActivitySim")
    app.view("Excel")
    job(app, shoot, "export", "Make the Excel files")
    expect(app.page.get_by_role("button", name="Download")).to_be_visible()
    shoot("export-finished")
    app.stored.update(allocation={"weights_only": True})
    app.go("Synthesize")
    app.page.get_by_role("button", name="Weight the survey").click()
    app.wait_for_results()
    views(app, shoot, "results", "Weights")
    app.go("Home")
    shoot("home-finished")


def training(app, shoot):
    stored = app.workspace.create(write_demo)
    stored.update(method="ctgan", training={"epochs": 300})
    app.open("Synthesize", stored)
    shoot("training-ready")
    app.page.get_by_text("Persons only", exact=True).click()
    app.page.get_by_role("button", name="Make the population").click()
    expect(app.page.locator(".scatterlayer .point").nth(3)).to_be_attached()
    shoot("training-busy")
    app.page.get_by_role("button", name="Stop now").click()
    app.wait_for_results()
    views(app, shoot, "training", "How it was made")
    stored.update(method="autoregressive")
    app.go("Synthesize")
    app.page.get_by_text("Show all").click()
    app.settle()
    for label in ("Impossible combinations", "More settings", "Change some zones"):
        app.unfold(label)
    shoot("synthesize-unfolded")


def validate(app, shoot):
    app.open("Validate", demo_with_run(app))
    shoot("validate-verdict")
    views(app, shoot, "validate", "Attributes", "Zones", "Joints", "Agreement", "Map", "Fairness")
    views(app, shoot, "validate", "Disclosure risk")
    views(app, shoot, "validate", "Classifier")
    job(app, shoot, "classifier", "Train the classifier")
    app.see("SHAP value")
    shoot("classifier-finished")


def compare(app, shoot):
    stored = demo_with_run(app)
    app.go("Compare")
    shoot("compare-ready")
    app.click("Clear all")
    app.choose("Methods", "Fitness-based swaps (FBS-CO)")
    job(app, shoot, "compare", "Run these methods")
    app.see("2. Fitness-based")
    app.choose("Runs to compare", "1. Resample the survey, seed 0")
    shoot("compare-finished")
    app.open("Results", stored)
    views(app, shoot, "results", "Missed targets", "RSSZ")
    app.open("Compare", stored, view="Target years")
    shoot("compare-years-ready")
    app.page.get_by_role("button", name="Make these years").click()
    app.see("All attributes together")
    shoot("compare-years-finished")


def migration(app, shoot):
    app.open("Migration")
    app.click("Use the simulated towns")
    shoot("migration-ready")
    job(app, shoot, "migration", "Train and test")
    app.see("are ready.")
    shoot("migration-finished")
    results = ("Forecasts", "Skill", "Drivers", "Correlations", "Synthetic rows", "What-if")
    views(app, shoot, "migration", *results)


def scenarios(app, shoot):
    app.open("Scenarios", demo_with_run(app))
    shoot("scenarios-ready")
    views(app, shoot, "scenarios", "Controls", "Map", "Compare", "Intervals", "Shifts")
    app.choose("Scenario", "A migration forecast")
    shoot("scenarios-migration")
    app.choose("Scenario", "A new district")
    job(app, shoot, "scenarios", "Make the population")
    app.see("The population is ready")
    shoot("scenarios-finished")


def ahead(app, shoot):
    app.open("Explore", demo_with_run(app))
    views(app, shoot, "explore", "Charts", "Table", "What would help")
    app.go("Projection")
    app.click("Use the demo town's history")
    views(app, shoot, "projection", "Test", "Tables", "Ahead")
    job(app, shoot, "projection", "Make the population of")
    app.see("is ready")
    shoot("projection-finished")


CHAPTERS = {
    each.__name__: each
    for each in (empty, inputs, results, training, validate, compare, migration, scenarios, ahead)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chapters", nargs="*", help=f"of {', '.join(CHAPTERS)}; by default all")
    parser.add_argument("--look", action="append", choices=LOOKS, help="by default all")
    asked, faults = parser.parse_args(), []
    expect.set_options(timeout=PATIENCE * 1000)
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder, paused_app.COMMAND) as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in asked.chapters or CHAPTERS:
            with Dashboard(server, browser) as app:
                camera = Camera(app.page, asked.look or LOOKS)
                CHAPTERS[name](app, camera)
                sys.stdout.writelines(f"{fault}\n" for fault in camera.faults)
                faults += camera.faults
    sys.stdout.write(f"{len(faults)} faults of layout. Open {write_sheet()}\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
