"""The tutorial: Utah from its files as downloaded, through the pages alone."""

import zipfile

import numpy as np
import pandas as pd
from playwright.sync_api import expect

AGE_SEX = "ACSDT5Y2023.B01001-Data.csv"
TRACTS = "tract_households_2023.csv"
COUNTIES = ["county_households_by_size.csv", "county_households_by_income.csv"]
AGES = [0, 5, 10, 15, 18, 20, 21, 22, *range(25, 61, 5), 62, 65, 67, 70, 75, 80, 85]


def test_utah(app, shared):
    folder, page = shared / "data/utah", app.page
    app.open("Sample")
    app.upload("persons", folder / "pums_persons.parquet")
    app.see("Persons in the sample")
    app.upload("households", folder / "pums_households.parquet")
    app.see("Households in the sample")
    kept = page.get_by_test_id("stMetric").filter(has_text="Attributes")
    expect(kept.get_by_test_id("stMetricValue")).to_have_text("8")
    app.screenshot("sample-utah")

    app.go("Controls")
    for key, name in [("crosswalk", "tract_to_puma.csv"), ("shapes", "utah_tracts_2020.geojson")]:
        app.upload(key, folder / name)
        expect(page.locator(f".st-key-remove-{key}")).to_be_visible()
        app.settle()
    app.upload("controls", *(folder / name for name in [AGE_SEX, TRACTS, *COUNTIES]))
    app.see("1 problem to mend")
    app.screenshot("controls-utah-question")
    app.click("Leave out total_pop and total_housing_units")

    app.see("The study is ready to run")
    expect(page.get_by_text("1,124,822 households here and 1,094,896 there")).to_have_count(2)
    expect(page.get_by_text("COUNTYFP and PUMA5CE do not nest").first).to_be_visible()
    expect(page.locator(".js-plotly-plot .js-fill").first).to_be_visible()
    app.screenshot("controls-utah-ready")
    for left in (1, 0):
        app.unfold("totals disagree")
        app.click("Scale it to tract_households_2023")
        expect(page.locator("summary").filter(has_text="totals disagree")).to_have_count(left)
        app.settle()

    app.synthesize(app.stored)
    app.screenshot("results-utah")
    with zipfile.ZipFile(app.download("Population as Parquet")) as archive:
        households, persons = (
            pd.read_parquet(archive.open(f"{name}.parquet")) for name in ("households", "persons")
        )

    tracts = pd.read_csv(folder / TRACTS, dtype={"GEOID": str}).set_index("GEOID")["households"]
    made = households["GEOID"].astype(str).value_counts().reindex(tracts.index, fill_value=0)
    assert made.tolist() == tracts.tolist()
    assert len(households) == 1_094_896

    census = pd.read_csv(folder / AGE_SEX, skiprows=[1], index_col="GEO_ID")
    wanted = census[[f"B01001_{n:03}E" for n in [*range(3, 26), *range(27, 50)]]]
    age, sex = (persons[name].astype("category").astype(int) for name in ("AGEP", "SEX"))
    cell = np.digitize(age, AGES) - 1 + len(AGES) * (sex - 1)
    made = persons.groupby(["GEOID", cell], observed=True).size().unstack(fill_value=0)
    made = made.rename(index=str).reindex(census.index.str[9:], fill_value=0)
    assert np.abs(made.to_numpy() - wanted.to_numpy()).sum() < 0.01 * 3_331_187
    # The sample's weights put 56,714 people in group quarters.
    assert abs(persons["household_id"].isna().sum() / 56_714 - 1) < 0.1

    app.go("Controls")
    app.choose("Study area", "COUNTYFP=035")
    app.see("251 zones (49035100100")
