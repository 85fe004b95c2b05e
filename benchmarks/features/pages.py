"""The features in Chromium: one planner's whole visit to a server that has just started."""

import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.features.library import under
from benchmarks.features.region import CONTROLS, EXISTING, HISTORY, LATER_SURVEYS, PLACES, REFERENCE
from benchmarks.features.stopwatch import Stopwatch
from benchmarks.features.table import Time
from popsynth.export.formats import TITLES
from popsynth.study import Study
from tests.browser.driver import BUSY, Dashboard, Server

_MAKE, _RESULTS = "Make the population", "Population as CSV|Show the downloads"
_EXPORTED = r"Download (the files|\w+\.\w+)"
_READING_SECONDS = 3


def time_pages(_: Study, inputs: Path, out: Path) -> Iterator[Time]:
    out.mkdir()
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        began = time.perf_counter()
        with Server(out) as server:
            listening = time.perf_counter() - began
            with Dashboard(server, browser) as app:
                watch = Stopwatch(app)
                yield Time("start: the server", listening, watch.server_cpu())
                yield _first_page(watch)
                time.sleep(_READING_SECONDS)
                yield from _making(watch, inputs)
                yield from _results(watch)
                yield from _checking(watch, inputs)
                yield from _exploring(watch)
                yield from _scenarios(watch)
                yield from _projection(watch, inputs)
                yield from _migration(watch, inputs)
                yield from _training(watch)
                yield from _importing(watch, inputs)


def _first_page(watch: Stopwatch) -> Time:
    began, cpu = time.perf_counter(), watch.server_cpu()
    watch.page.goto(watch.app.server.url)
    watch.page.wait_for_function(f"!{BUSY}")
    return Time("start: the first page", time.perf_counter() - began, watch.server_cpu() - cpu)


def _making(watch: Stopwatch, inputs: Path) -> Iterator[Time]:
    yield watch.visit("Sample", "Sample, empty")
    yield watch.upload("persons", "persons", inputs / "persons.csv")
    yield watch.upload("households", "households", inputs / "households.csv")
    watch.visit("Controls")
    watch.upload("a crosswalk", "crosswalk", inputs / "crosswalk.csv")
    yield watch.upload("and check the controls", "controls", *(inputs / n for n in CONTROLS))
    yield watch.upload("shapes", "shapes", inputs / "zones.geojson")
    for title in ("Home", "Sample", "Controls", "Synthesize"):
        yield watch.visit(title)
    yield watch.job("synthesize", _MAKE, _RESULTS)


def _results(watch: Stopwatch) -> Iterator[Time]:
    if (ask := watch.page.get_by_text("Show the downloads")).count():
        ask.click()
        watch.app.settle()
    for tab in ("Fit by zone", "Preview", "Fit by control"):
        yield watch.view("Results", tab, "tab")
    for title in ("CSV", "Parquet"):
        yield watch.download(f"download as {title}", f"Population as {title}")
    yield watch.download("study bundle", "Study bundle")
    for title in TITLES.values():
        watch.view("Results", title)
        if title == "ActivitySim":
            watch.page.get_by_label("Price factor").fill("1")
            watch.page.keyboard.press("Enter")
            watch.app.settle()
        yield watch.job(f"export {title}", f"Make the {title} files", _EXPORTED)
    yield watch.job("share: measure the risk", "Share this population", "Make the shared folder")
    yield watch.job("share", "Make the shared folder", "Download the shared folder")


def _checking(watch: Stopwatch, inputs: Path) -> Iterator[Time]:
    yield watch.visit("Validate", "Validate: Verdict")
    watch.button("Add a reference").click()
    yield watch.upload("a reference", "reference", inputs / REFERENCE)
    yield watch.download("report", "Report")
    for view in ("Attributes", "Zones", "Map"):
        yield watch.view("Validate", view)
    watch.app.choose("Compare with", "The weighted sample")
    for view in ("Joints", "Agreement", "Three-way", "Fairness"):
        yield watch.view("Validate", view)
    watch.view("Validate", "Classifier")
    yield watch.job("classifier", "Train the classifier", "Accuracy")

    stored = watch.app.stored
    surveys = [{"file": stored.add_file(n, (inputs / n).read_bytes())} for n in LATER_SURVEYS]
    stored.update(references=[*stored.study.references, *surveys])


def _exploring(watch: Stopwatch) -> Iterator[Time]:
    yield watch.visit("Explore")
    watch.app.choose("Pick them by", "AGE")
    age = watch.page.get_by_role("spinbutton", name="AGE from")
    age.fill("75")
    yield watch.answer("estimate", lambda: age.press("Enter"), "AGE 75 or more")
    for view in ("Table", "What would help"):
        yield watch.view("Explore", view)


def _scenarios(watch: Stopwatch) -> Iterator[Time]:
    yield watch.visit("Scenarios")
    watch.button("Add a lever").click()
    lever = watch.page.get_by_role("menuitem", name="Grow")
    yield watch.answer("Scenarios: grow every zone, the preview", lever.click)
    for view in ("Map", "Controls", "Intervals", "Compare"):
        yield watch.view("Scenarios", view)
    yield watch.job("scenario: grow every zone", _MAKE, "The population is ready")
    yield watch.visit("Compare", "Compare: two runs")
    watch.view("Compare", "Target years")
    yield watch.job("Compare: make two target years", "Make these years", "All attributes together")


def _projection(watch: Stopwatch, inputs: Path) -> Iterator[Time]:
    watch.visit("Projection")
    field = watch.page.locator(".st-key-upload-history input[type=file]")
    upload = partial(field.set_input_files, inputs / HISTORY)
    yield watch.answer("projection", upload, "School age")._replace(within_a_second=False)
    for view in ("School age", "Test"):
        yield watch.view("Projection", view)


def _importing(watch: Stopwatch, inputs: Path) -> Iterator[Time]:
    watch.visit("Home")
    watch.app.unfold("Import an existing population")
    for unit, name in EXISTING.items():
        watch.app.upload(f"import-{unit}", inputs / name)
    yield watch.job("import", "Import the population", _RESULTS)


def _migration(watch: Stopwatch, inputs: Path) -> Iterator[Time]:
    watch.visit("Migration")
    yield watch.upload("a migration table", "migration", inputs / PLACES)
    yield watch.job("migration: train and test", "Train and test", "are ready")
    for view in ("Forecasts", "Skill", "Drivers", "Correlations", "What-if"):
        yield watch.view("Migration", view)
    jobs = watch.page.get_by_role("spinbutton", name="jobs")
    yield watch.answer("migration: what-if", lambda: jobs.press("ArrowUp"))


def _training(watch: Stopwatch) -> Iterator[Time]:
    stored = watch.app.stored
    study = stored.study

    def prepare(changed: Study) -> None:
        watch.visit("Home")
        stored.change(lambda _: changed)
        watch.visit("Synthesize")

    for method in ("autoregressive", "ctgan"):
        prepare(under(method, study))
        yield watch.job(f"synthesize by {method}", _MAKE, _RESULTS)
    yield watch.visit("Compare", "Compare: four runs")

    prepare(under("ctgan", study).updated(training={"epochs": 50_000}))
    watch.job("start training", _MAKE, "Stop now and use this model")
    watch.visit("Home")
    titles = watch.page.locator(".st-key-navigation a p").all_inner_texts()
    for title in [*titles[1:], titles[0]]:
        yield watch.visit(title, f"while ctgan trains: {title}")
    watch.visit("Synthesize")
    yield watch.answer("cancel the training", watch.button("Cancel").click, "was cancelled")
