"""Home, Sample, Synthesize and Results, as a planner meets them."""

import zipfile

import pandas as pd
from playwright.sync_api import expect

from popsynth.inputs.sample.read import read_sample
from popsynth.study import Study

ODD = "<b>*é*</b> $1$ :smile: [a](b) -> _x_"


def text_of(locator):
    return locator.inner_text().replace("\u2060", "")


def test_from_home_to_the_demo_population_in_three_clicks(app, page):
    app.open()
    page.get_by_role("button", name="Open the demo").click()
    page.get_by_role("button", name="Make the population").click()
    with zipfile.ZipFile(app.download("Population as CSV")) as download:
        persons = pd.read_csv(download.open("persons.csv"))
    truth = pd.read_parquet(app.stored.inputs / "true_persons.parquet").astype(str)
    assert persons["zone"].value_counts().to_dict() == truth["zone"].value_counts().to_dict()

    expect(page.get_by_test_id("stSidebar")).to_contain_text("Simulated data")
    for tab, shown in [
        ("Fit by zone", "Every zone meets this table exactly."),
        ("Preview", "Households: the first 200 rows"),
        ("How it was made", "Device:"),
    ]:
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_text(shown).first).to_be_visible()

    first, bundle = app.stored, app.download("Study bundle")
    page.go_back()
    app.see("Earlier runs")
    assert "watch=" in page.url
    app.go("Home")
    app.unfold("Open a study bundle")
    page.locator(".st-key-upload-bundle input").set_input_files(bundle)
    expect(page.get_by_text("3 control tables for 90 zones")).to_be_visible()
    assert app.stored != first

    app.open("Sample", first)
    app.go("Results")
    page.go_back()
    expect(page).to_have_url(f"{app.server.url}/Sample?study={first.id}")


def test_each_page_gives_directions_when_nothing_is_open(app, page):
    app.open("Results", study="../../elsewhere")
    expect(page.get_by_text("That study is not here")).to_be_visible()
    expect(page.get_by_text("No study is open")).to_be_visible()
    app.open("Synthesize", app.workspace.create())
    expect(page.get_by_text("No sample yet")).to_be_visible()
    app.go("Results")
    expect(page.get_by_text("No population yet")).to_be_visible()


def test_odd_text_stays_text_and_a_missed_target_says_why(app, page, tmp_path):
    persons, counts = tmp_path / "persons.csv", tmp_path / "counts.csv"
    persons.write_text(f"KIND\n{ODD}\nplain\n", encoding="utf-8")
    counts.write_text(f"zone,KIND,count\n007,{ODD},2.5\n007,plain,4\n", encoding="utf-8")
    study = Study().updated(name=ODD, sample={"persons": persons}, controls=[{"file": counts}])
    stored = app.add_study(study)
    app.synthesize(stored)
    assert ODD in text_of(page.get_by_test_id("stSidebar"))
    expect(page.locator(".xtick text")).to_have_text([f"{ODD[:18]}…{ODD[-9:]}", "plain"])
    missed = "The run misses 1 of 2 targets. The counts are off by 0.5 in all"
    expect(page.get_by_text(missed)).to_be_visible()
    app.view("Missed targets")
    expect(page.get_by_text("Rounding: the target is not a whole number.")).to_be_visible()

    app.go("Home")
    row = page.locator(f".st-key-study-{stored.id}")
    row.get_by_role("button", name="Rename").click()
    page.get_by_label("New name").fill("Östra Göinge")
    app.click("Save the name")
    expect(row).to_contain_text("Östra Göinge")
    row.get_by_role("button", name="Delete").click()
    app.click("Yes, delete")
    expect(row).to_have_count(0)
    assert not stored.folder.exists()


def test_a_doubtful_weight_is_asked_for_and_a_bad_file_loses_nothing(app, page, tmp_path):
    (tmp_path / "survey.csv").write_text("AGE,wt_a,wt_b\n30,1,10\n40,2,20\n")
    (tmp_path / "empty.csv").touch()
    app.open("Sample")
    app.upload("persons", tmp_path / "survey.csv")
    expect(page.get_by_text("wt_a and wt_b each look like the weight")).to_be_visible()
    app.choose("Weight", "wt_b")
    expect(page.get_by_test_id("stMetricValue")).to_have_text(["2", "30", "1"])
    app.upload("households", tmp_path / "empty.csv")
    expect(page.get_by_role("alert")).to_contain_text("empty.csv")
    page.locator(".st-key-remove-households button").first.click()
    expect(page.get_by_test_id("stMetricValue")).to_have_text(["2", "30", "1"])


def test_utah_pums_is_shaped_on_the_sample_page(app, page, shared):
    utah = shared / "data" / "utah"
    app.open("Sample")
    app.upload("persons", utah / "pums_persons.parquet")
    app.upload("households", utah / "pums_households.parquet")
    app.unfold("Shaping the sample")

    page.get_by_label("Group quarters are").fill("TYPEHUGQ != 1")
    page.get_by_label("Keep households where").fill("NOPE > 0")
    app.click("Apply the conditions")
    expect(page.get_by_role("alert").filter(has_text="NOPE")).to_be_visible()
    assert app.stored.study.sample.keep_households is None
    page.get_by_label("Keep households where").fill("NP > 0")
    app.click("Apply the conditions")

    app.view("Band")
    app.choose("Numeric attribute", "AGEP")
    page.get_by_label("A band starts at").fill("0, 18, 65")
    app.click("Make the bands")
    app.view("Rename")
    app.choose("Column to rename", "AGEP")
    page.get_by_label("Its new name").fill("AGE")
    app.click("Rename the column")
    app.view("Merge")
    app.choose("Attribute to merge in", "TEN")
    app.choose("Categories to merge", "Owned with a mortgage")
    app.choose("Categories to merge", "Owned outright")
    page.get_by_label("Name of the merged category").fill("own")
    app.click("Merge them")
    app.view("Derive")
    page.get_by_label("New household attribute").fill("WORKERS")
    page.get_by_label("Only members where").fill("ESR in (1, 2, 4, 5)")
    app.click("Add the attribute")
    expect(page.locator("[class*=st-key-step-]")).to_have_count(6)

    pool = read_sample(app.stored.study.sample).pool
    homes, persons = (
        pd.read_parquet(utah / f"pums_{n}.parquet") for n in ("households", "persons")
    )
    assert pool.is_household.sum() == len(homes.query("TYPEHUGQ == 1 and NP > 0"))
    assert len(pool.persons) == len(persons)
    assert pool.categories("AGE") == ["0-17", "18-64", "65+"]
    assert (pool.households["TEN"] == "own").sum() == homes["TEN"].isin([1, 2]).sum()
    assert pool.households["WORKERS"].astype(int).sum() == persons["ESR"].isin([1, 2, 4, 5]).sum()


def test_survey_weighting_shows_its_weights(app, page, tmp_path):
    persons, counts = tmp_path / "persons.csv", tmp_path / "counts.csv"
    persons.write_text("SEX\nf\nm\nm\n")
    counts.write_text("zone,SEX,count\na,f,40\na,m,20\n")
    study = Study().updated(sample={"persons": persons}, controls=[{"file": counts}])
    app.open("Synthesize", app.add_study(study))
    app.unfold("More settings")
    page.get_by_text("Survey weighting").click()
    page.get_by_role("button", name="Weight the survey").click()
    expect(page.get_by_text("Every control is met")).to_be_visible()
    app.view("Weights")
    # Kish's size of the weights 40, 10 and 10 is 3600 / 1800.
    expect(page.get_by_test_id("stMetricValue")).to_contain_text(["10.00", "40.00", "2", "3"])
