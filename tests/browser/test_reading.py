"""Workbooks, codebooks, formulas and tables alone, through the pages."""

import pandas as pd
from playwright.sync_api import expect

from popsynth.dashboard.tasks import synthesize
from popsynth.run import Run
from tests.tables.saving import save_csv, save_workbook

ROW_HEIGHT = 35
HOMES = [["hh_id", "T", "income"], *([n, 1 + n % 3, 1000 * n] for n in range(1, 13))]
PEOPLE = [["hh_id", "sex"], *([1 + n % 12, "fm"[n % 5 % 2]] for n in range(30))]
TABLES = {
    "Sex": [["Ward", "Male", "Female"], ["Ash", 22, 28], ["Elm", 30, 45]],
    "Tenure": [["Ward", "Owners", "Renters"], ["Ash", 8, 12], ["Elm", 20, 10]],
}


def pick_values(page, row, *choices):
    """Pick Sample values from a row down. The matching table is drawn on a canvas."""
    grid = page.locator("[data-testid=stForm] [data-testid=stDataFrame]").first
    grid.click(position={"x": 0.4 * grid.bounding_box()["width"], "y": (row + 1.5) * ROW_HEIGHT})
    field = page.locator("#portal input")
    for at, values in enumerate(choices, row):
        expect(grid.locator(f"#glide-cell-2-{at}")).to_have_attribute("aria-selected", "true")
        page.keyboard.press("Enter")
        for value in values:
            field.fill(value)
            page.get_by_role("option", name=value, exact=True).click()
        field.press("Enter")
        expect(field).to_have_count(0)
        expect(grid.locator(f"#glide-cell-2-{at}")).to_contain_text(values[-1])


def test_two_workbooks_a_codebook_and_a_formula(app, page, tmp_path):
    survey = save_workbook(tmp_path / "survey.xlsx", {"First": HOMES, "Second": PEOPLE})
    app.open("Sample")
    app.upload("persons", survey)
    app.see("Which of its sheets holds the persons?")
    app.click("Second")
    app.upload("households", survey)
    app.see("Which of its sheets holds the households?")
    app.click("First")
    app.see("Households in the sample")
    app.unfold("Codebook and encoding")
    codes = [
        ["variable", "code", "label"],
        ["T", 1, "Own"],
        ["T", 2, "Private"],
        ["T", 3, "Social"],
    ]
    app.upload("codebook", save_csv(tmp_path / "codes.csv", codes))
    app.unfold("Shaping the sample")
    app.view("Compute")
    page.get_by_label("Column to compute").fill("monthly")
    page.get_by_label("Its formula").fill("round(income / 12)")
    app.click("Compute the column")
    app.see("monthly is round(income / 12).")
    app.screenshot("sample-workbook")

    app.go("Controls")
    app.upload("controls", save_workbook(tmp_path / "tables.xlsx", TABLES))
    app.see("Tenure (2 zones, total 50)")
    app.screenshot("controls-several")
    app.click("Use both")
    app.choose("Look at one table", "tables Tenure")
    app.choose("Sample attribute for", "T")
    pick_values(page, 0, ["Own"], ["Private", "Social"])
    app.settle()  # The grid hands its edits to the form after a moment.
    app.click("Save the matching")
    app.see("tables Tenure: 2 zones (Ash and Elm), 50 households by T.")
    app.screenshot("controls-accounts")

    app.synthesize(app.stored)
    run = Run.open(synthesize.finished(app.stored)[0].output)
    assert (len(run.persons), (run.households["T"] == "1").sum()) == (125, 28)
    assert (run.households.monthly == (run.households.income / 12).round()).all()


def test_people_from_tables_alone(app, page, tmp_path):
    ages = [["Ward", "0-17", "18-64", "65+"], ["Ash", 10, 30, 10], ["Elm", 15, 40, 20]]
    app.open("Sample")
    app.click("No survey? Use tables alone")
    app.see("With no sample")
    app.upload(
        "controls", save_workbook(tmp_path / "town.xlsx", {"Sex": TABLES["Sex"], "Age": ages})
    )
    app.see("The study is ready to run")
    assert [control.name for control in app.stored.study.controls] == ["town Sex", "town Age"]
    app.screenshot("controls-alone")
    app.go("Synthesize")
    app.see("No table links")
    app.screenshot("synthesize-alone")
    app.synthesize(app.stored)
    expect(page.get_by_text("real survey records")).to_have_count(0)
    made = pd.read_csv(synthesize.finished(app.stored)[0].output / "persons.csv")
    assert made.value_counts("Ward").to_dict() == {"Ash": 50, "Elm": 75}
    for title in ("Validate", "Compare", "Scenarios", "Sample"):
        app.go(title)
        app.screenshot(f"alone-{title.lower()}")
