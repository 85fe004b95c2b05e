"""What a column means is corrected on the Sample page, and years stay apart on every page."""

import pandas as pd
from playwright.sync_api import expect

from popsynth.dashboard.tasks import synthesize
from popsynth.run import Run
from popsynth.study import Study
from tests.browser.test_scenarios import add, metric, with_run
from tests.combinations.test_years import ADDED_UP, PERSONS, SEXES


def test_a_correction_is_kept_and_reaches_the_run(app):
    persons = pd.DataFrame({"V7": [5, 30, 70, 999] * 5, "job": [11, 12, 13, 14] * 5})
    stored = app.add_study(Study(sample={"persons": persons}, size=100))
    app.open("Sample", stored)
    app.choose("Role", "Age")
    app.choose("Codes that mean missing or not applicable", "999")
    app.choose("Look at or correct", "job")
    app.choose("Type", "Category")
    app.unfold("Labels and order")
    app.screenshot("schema")
    app.open("Sample", stored)
    expect(app.page.get_by_role("combobox", name="Role")).to_have_value("Age")

    app.synthesize(stored)
    run = Run.open(synthesize.finished(stored)[0].output)
    assert (run.schema["V7"].role, run.persons.V7.max()) == ("age", 70)
    assert (run.persons.V7.isna().sum(), set(run.persons.job)) == (25, {"11", "12", "13", "14"})


def test_no_page_adds_years_together_and_a_lever_takes_one(app):
    stored = app.add_study(Study(sample={"persons": PERSONS}, controls={"sexes": SEXES}))
    shelf = with_run(stored)
    for title in ("Controls", "Synthesize", "Results", "Validate", "Scenarios"):
        app.open(title, stored)
        app.screenshot(f"years-{title.lower()}")
        assert not ADDED_UP.search(app.page.locator("body").inner_text()), title
    add(app, "Grow or shrink")
    app.choose("Zones", "A")
    app.choose("Year", "2030")
    app.screenshot("years-lever")
    (lever,) = shelf.load(shelf.ids()[0]).levers
    assert (lever.zones, lever.year) == (["A"], 2030)
    app.view("2030")
    expect(metric(app.page, "Persons")).to_have_text("2,530")  # A's 2,300 and a tenth
