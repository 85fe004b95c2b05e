import re

import pandas as pd
from playwright.sync_api import expect

from popsynth.demo.migration import simulated_panel
from popsynth.demo.town import write_demo
from popsynth.run import Run
from tests.browser.test_scenarios import with_run


def train(app):
    app.unfold("The paper's generators, and other options")
    folds = app.page.get_by_role("spinbutton", name="Folds of places")
    folds.fill("3")
    folds.press("Enter")
    app.settle()
    app.page.get_by_role("button", name="Train and test").click()
    expect(app.page.get_by_text("are ready.")).to_be_visible()


def figure(app, label):
    card = app.page.get_by_test_id("stMetric").filter(has_text=label)
    return float(card.get_by_test_id("stMetricValue").inner_text().replace(",", ""))


def test_the_demo_from_table_to_what_if_and_scenario(app):
    shelf = with_run(app.workspace.create(write_demo))
    app.open("Migration", shelf.base.stored)
    app.click("Use the demo town's zones")
    expect(app.page.get_by_text("840 rows of 84 places")).to_be_visible()
    train(app)
    app.screenshot("migration")

    app.click("See the forecasts")
    expect(app.page).to_have_url(re.compile("view=Forecasts"))
    app.page.reload()
    expect(app.page.get_by_test_id("stMain").get_by_text("Simulated data")).to_be_visible()
    expect(app.page.get_by_text("The chosen model beats the naive forecasts.")).to_be_visible()
    for name, plots in (("Skill", 3), ("Drivers", 3), ("Correlations", 1), ("Forecasts", 0)):
        app.view(name)
        expect(app.page.locator(".js-plotly-plot")).to_have_count(plots)
        app.screenshot(f"migration-{name.lower()}")
    forecasts = pd.read_csv(app.download("Forecasts"))
    assert len(forecasts) == 84
    assert set(forecasts["migration_year"]) == {2021}

    app.view("What-if")
    assert abs(figure(app, "Net migration in 2021") - forecasts["forecast"][0]) < 0.06
    homes = app.page.get_by_role("spinbutton", name="new homes per 1000")
    homes.fill("60")
    homes.press("Enter")
    expect(app.page.get_by_text("outside the training range")).to_be_visible()
    expect(app.page.get_by_text("Association is not cause")).to_be_visible()
    app.settle()
    assert figure(app, "From your changes") > 0
    app.screenshot("migration-what-if")
    app.click("Reset")
    assert figure(app, "From your changes") == 0

    app.view("Forecasts")
    app.click("Apply to the population")
    app.see("1. Migration forecast")
    app.choose("Look at", "All zones")
    net, persons = forecasts["forecast"].sum(), Run.open(shelf.base.output).record.persons
    assert abs(figure(app, "Persons") - persons - net) < 1 < abs(net)
    assert len(shelf.ids()) == 4
    app.click("From a file")
    app.click("Use this forecast")
    app.see("2. Migration forecast")
    assert abs(figure(app, "Persons") - persons - 2 * net) < 1


def test_an_upload_without_skill_says_so(app, tmp_path):
    towns = simulated_panel(8).drop(columns="net migration").dropna()
    target = towns.pop("net migration next year").sample(frac=1, random_state=0).to_numpy()
    towns.assign(**{"<b>*saldo*</b>": target}).to_csv(tmp_path / "towns.csv", sep=";", index=False)
    app.open("Migration")
    app.upload("migration", tmp_path / "towns.csv")
    app.view("Forecasts")
    expect(app.page.get_by_text("No forecasts yet")).to_be_visible()
    app.click("Go to the table")
    train(app)
    app.view("Forecasts")
    expect(app.page.get_by_text(re.compile("^No skill shown"))).to_be_visible()
    app.screenshot("migration-no-skill")
    app.view("Correlations")
    expect(app.page.get_by_text("<b>*saldo*</b>").first).to_be_visible()
    app.view("What-if")
    app.page.get_by_text("Look at the best learnt model instead").click()
    expect(app.page.get_by_text("showed no skill on held-out rows")).to_be_visible()
    app.settle()
