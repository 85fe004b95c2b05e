"""The tutorial: Utah from its files as downloaded, through the pages alone."""

import zipfile

import numpy as np
import pandas as pd
from playwright.sync_api import expect

AGE_SEX = "ACSDT5Y2023.B01001-Data.csv"
TRACTS = "tract_households_2023.csv"
COUNTIES = ["county_households_by_size.csv", "county_households_by_income.csv"]
AGES = [0, 5, 10, 15, 18, 20, 21, 22, *range(25, 61, 5), 62, 65, 67, 70, 75, 80, 85]
ROW_HEIGHT = 35


def click_cell(page, row, across):
    """A cell of the matching table, which is drawn on a canvas."""
    grid = page.locator("[data-testid=stForm] [data-testid=stDataFrame]").first
    grid.scroll_into_view_if_needed()
    box = grid.bounding_box()
    page.mouse.click(box["x"] + across * box["width"], box["y"] + (row + 1.5) * ROW_HEIGHT)
    page.wait_for_timeout(300)


def type_values(page, row, text):
    click_cell(page, row, 0.4)
    page.keyboard.press("Enter")
    field = page.locator("#portal textarea")
    field.fill(text)
    field.press("Enter")
    expect(field).to_be_hidden()


def test_utah(app, shared):
    folder, page = shared / "data/utah", app.page
    app.open("Sample")
    app.upload("persons", folder / "pums_persons.parquet")
    app.upload("households", folder / "pums_households.parquet")

    app.go("Controls")
    app.screenshot("controls-empty")
    app.upload("crosswalk", folder / "tract_to_puma.csv")
    app.upload("shapes", folder / "utah_tracts_2020.geojson")
    app.upload("controls", *(folder / name for name in [AGE_SEX, TRACTS, *COUNTIES]))
    expect(page.get_by_text("4 problems to mend")).to_be_visible()
    app.screenshot("controls-utah-problems")
    for remedy in ("Male is 1, Female is 2", "Match it to NP", "Match it to HINCP"):
        app.click(remedy)

    app.choose("Table", "tract_households_2023")
    app.choose("Sample attribute for", "TEN")
    type_values(page, 1, "1; 2")
    type_values(page, 2, "3; 4")
    app.click("Save the matching")
    app.click("Leave out total_pop and total_housing_units")

    expect(page.get_by_text("The study is ready to run")).to_be_visible()
    expect(page.get_by_text("1,124,822 households here and 1,094,896 there")).to_have_count(2)
    expect(page.get_by_text("COUNTYFP and PUMA5CE do not nest")).to_be_visible()
    expect(page.locator(".js-plotly-plot .js-fill").first).to_be_visible()
    app.screenshot("controls-utah-ready")
    app.click("Scale it to tract_households_2023")
    app.click("Scale it to tract_households_2023")
    expect(page.get_by_text("totals disagree")).to_have_count(0)

    app.synthesize(app.stored)
    app.screenshot("results-utah")
