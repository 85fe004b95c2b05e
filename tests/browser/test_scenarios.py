"""The Scenarios page, along the walk-through in the docs."""

import zipfile

import pandas as pd
import pytest
from playwright.sync_api import expect

from popsynth.dashboard import jobs
from popsynth.dashboard.tasks.scenario import Shelf
from popsynth.demo.town import write_demo
from popsynth.pipeline import synthesize


def with_run(stored):
    """Give a study a finished run without the pages, and return that run's scenarios."""
    job = jobs.create(stored, "synthesize", title="Base", lane="quick", study=stored.study)
    synthesize(job.study, job.output)
    job.update(status="done")
    return Shelf(job)


@pytest.fixture
def shelf(app):
    shelf = with_run(app.workspace.create(write_demo))
    app.open("Scenarios", shelf.base.stored)
    return shelf


def metric(page, label):
    cards = page.get_by_test_id("stMetric").filter(has=page.get_by_text(label, exact=True))
    return cards.get_by_test_id("stMetricValue")


def add(app, lever):
    app.page.get_by_role("button", name="Add a lever").click()
    app.page.get_by_role("menuitem", name=lever).click()
    app.settle()


def test_the_ready_scenarios_move_compare_and_download(app, page, shelf):
    ageing, district, _ = shelf.ids()
    persons = metric(page, "Persons").inner_text()
    app.screenshot("scenarios-ageing")
    page.get_by_role("slider").first.press("ArrowRight")
    expect(metric(page, "Persons")).not_to_have_text(persons)
    assert shelf.load(ageing).levers[0].percent == 30.5
    app.unfold("How the rest is filled in")
    page.get_by_text("Learn from the other zones").click()
    app.settle()
    app.unfold("How the rest is filled in")
    assert not shelf.load(ageing).across_zones

    app.view("Controls")
    app.choose("Control table", "household_size")
    grid = page.get_by_test_id("stDataFrame").bounding_box()
    page.mouse.click(grid["x"] + 0.7 * grid["width"], grid["y"] + 52, delay=80)
    expect(page.get_by_text("2. Pinned numbers")).to_be_visible()
    app.settle()
    app.screenshot("scenarios-grid")
    assert list(shelf.load(ageing).levers[1].values) == ["SIZE=1"]

    app.choose("Scenario", "A migration forecast")
    app.view("Map")
    app.unfold("The movers' ages")
    app.screenshot("scenarios-migration")
    app.view("Compare")
    expect(page.get_by_text("A migration forecast (high)").last).to_be_visible()
    app.screenshot("scenarios-compare")

    app.choose("Scenario", "A new district")
    app.view("Intervals")
    app.see("The change is +800 households and +")
    expect(metric(page, "Households")).to_have_text("800")
    page.get_by_role("button", name="Make the population").click()
    expect(page.get_by_text("The population is ready")).to_be_visible()
    app.screenshot("scenarios-district")
    with zipfile.ZipFile(app.download("Added and removed")) as changes:
        added = pd.read_csv(changes.open("added/households.csv"))
        assert pd.read_csv(changes.open("removed/households.csv")).empty
    assert added["zone"].value_counts().to_dict() == {"Riverside": 800}
    assert (added["DWELLING"] == "flat").sum() == 640
    assert "A development of 800 homes" in app.download("Report").read_text()

    page.reload()
    expect(page.get_by_text("The population is ready")).to_be_visible()
    assert district in page.url
    page.get_by_text("Open it as a run").click()
    app.wait_for_results()
    app.go("Scenarios")
    page.get_by_text("The base run's scenarios").click()
    app.see("1. Set a share")


def test_a_double_click_acts_once_even_if_the_page_is_redrawn_meanwhile(app, page, shelf):
    def double_click(label):
        page.get_by_role("button", name=label).first.hover()
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            app.settle()

    add(app, "Grow or shrink")
    double_click("Remove")
    assert [lever.kind for lever in shelf.load(shelf.ids()[0]).levers] == ["grow"]
    double_click("Duplicate")
    double_click("New")
    assert len(shelf.ids()) == 5


def test_levers_from_the_menu_the_map_and_a_file(app, page, shelf):
    app.click("New")
    expect(metric(page, "Kept")).to_have_text("100.0%")
    app.view("Map")
    drawn = page.locator(".js-plotly-plot").bounding_box()
    page.mouse.move(drawn["x"] + 0.45 * drawn["width"], drawn["y"] + drawn["height"] / 2, steps=3)
    expect(page.locator(".hovertext")).to_be_visible()
    page.mouse.down()
    page.mouse.up()
    page.get_by_role("button", name="Use 1 picked zone for").click()
    page.get_by_role("menuitem", name="A new lever").click()
    app.settle()
    (grow,) = shelf.load(shelf.ids()[-1]).levers
    assert (grow.percent, len(grow.zones)) == (10, 1)

    app.view("Shifts")
    for lever in ("Set a share", "Pin an attribute", "New zone"):
        add(app, lever)
    app.click("From a file")
    table = shelf.base.stored.inputs / "target_years.csv"
    page.locator("[class*=st-key-upload-table] input[type=file]").set_input_files(table)
    expect(page.get_by_text("5. Replace a table")).to_be_visible()
    expect(page.get_by_text("contradicts").first).to_be_visible()
    app.settle()
    app.screenshot("scenarios-levers")
    app.click("Duplicate")
    copy, original = map(shelf.load, shelf.ids()[:-3:-1])
    assert copy == original.updated(name="Untitled scenario 2")
    assert copy.levers[-1].year == 2026


def test_a_scenario_file_opens_with_the_files_that_it_names(app, page, shelf, tmp_path):
    file, forecast = tmp_path / "scenario.toml", tmp_path / "movers.csv"
    forecast.write_text("place,forecast\nWest,500\n")
    file.write_text('[[levers]]\nkind = "migration"\nfile = "lever_files/1/movers.csv"\n')
    app.click("Open a file")
    app.upload("scenario-3", file)
    app.see("Its levers need movers.csv")
    app.upload("scenario-3", forecast)
    expect(page.get_by_test_id("stMetricDelta").filter(has_text="+500")).to_be_visible()
    assert shelf.load(shelf.ids()[-1]).files[0].read_text() == forecast.read_text()
