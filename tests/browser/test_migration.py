import re

import pandas as pd
from playwright.sync_api import expect

from popsynth.demo.migration import simulated_panel


def view(app, name):
    app.page.get_by_role("radio", name=name, exact=True).click()
    app.settle()


def train(app):
    app.page.get_by_text("The paper's generators, and other options").click()
    folds = app.page.get_by_role("spinbutton", name="Folds of places")
    folds.fill("3")
    folds.press("Enter")
    app.settle()
    app.page.get_by_role("button", name="Train and test").click()
    expect(app.page.get_by_text("are ready.")).to_be_visible()


def figure(app, label):
    card = app.page.get_by_test_id("stMetric").filter(has_text=label)
    return float(card.get_by_test_id("stMetricValue").inner_text().replace(",", ""))


def test_simulated_towns_from_table_to_what_if(app):
    app.open("Migration")
    app.click("Use the simulated towns")
    expect(app.page.get_by_text("1,600 rows of 160 places")).to_be_visible()
    train(app)
    app.screenshot("migration")

    app.go("Forecasts")
    expect(app.page.get_by_text("Simulated data")).to_be_visible()
    expect(app.page.get_by_text("The chosen model beats the naive forecasts.")).to_be_visible()
    expect(app.page.locator(".js-plotly-plot")).to_have_count(3)
    app.screenshot("migration-skill")
    for name, plots in (("Drivers", 3), ("Correlations", 1), ("Forecasts", 0)):
        view(app, name)
        expect(app.page.locator(".js-plotly-plot")).to_have_count(plots)
        app.screenshot(f"migration-{name.lower()}")
    forecasts = pd.read_csv(app.download("Forecasts"))
    assert len(forecasts) == 160
    assert set(forecasts["migration_year"]) == {2026}

    app.go("Migration what-if")
    assert abs(figure(app, "Net migration in 2026") - forecasts["forecast"][0]) < 0.06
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


def test_an_upload_without_skill_says_so(app, tmp_path):
    towns = simulated_panel(8).drop(columns="net migration").dropna()
    target = towns.pop("net migration next year").sample(frac=1, random_state=0).to_numpy()
    towns.assign(**{"<b>*saldo*</b>": target}).to_csv(tmp_path / "towns.csv", sep=";", index=False)
    app.open("Forecasts")
    expect(app.page.get_by_text("No forecasts yet")).to_be_visible()
    app.go("Migration")
    app.upload("migration", tmp_path / "towns.csv")
    train(app)
    app.go("Forecasts")
    expect(app.page.get_by_text(re.compile("^No skill shown"))).to_be_visible()
    app.screenshot("migration-no-skill")
    view(app, "Correlations")
    expect(app.page.get_by_text("<b>*saldo*</b>").first).to_be_visible()
    app.go("Migration what-if")
    app.page.get_by_text("Look at the best learnt model instead").click()
    expect(app.page.get_by_text("showed no skill on held-out rows")).to_be_visible()
    app.settle()
