import pandas as pd
from playwright.sync_api import expect

from popsynth.dashboard.tasks import synthesize
from tests.generators import town


def test_a_planner_takes_the_advice_changes_the_rules_and_gets_people_who_keep_them(app, tmp_path):
    persons = town.tables(800)[1][["age", "sex", "work", "degree"]]
    persons = persons.assign(sex=persons.sex.map({"f": "*f*", "m": "m"}))
    study = town.study_of(tmp_path, None, persons, size=25 * len(persons)).updated(
        method="resample"
    )
    stored, page = app.add_study(study), app.page
    app.open("Synthesize", stored)
    expect(page.get_by_text("Recommended: Autoregressive network")).to_be_visible()
    expect(page.get_by_text("would copy each sample person about 25 times")).to_be_visible()
    expect(page.get_by_text("copied as they are")).to_be_visible()
    expect(page.get_by_text("Impossible combinations")).to_have_count(0)

    app.click("Use the recommended method")
    expect(page.get_by_text("will match real survey records. No method here")).to_be_visible()
    app.unfold("Impossible combinations")
    rules = page.locator(".st-key-rules")
    degree = rules.get_by_test_id("stHorizontalBlock").filter(has_text="degree (yes) with age")
    degree.get_by_role("button", name="Lift").click()
    app.settle()
    expect(rules.get_by_text("Lifted: degree (yes) with age (0..20)")).to_be_visible()
    assert stored.study.rules.lift == [{"degree": ["yes"], "age": ["0..20"]}]
    app.click("Take back")
    assert stored.study.rules.lift == []

    app.choose("First attribute", "sex")
    app.choose("Categories of sex", "*f*")
    app.choose("Second attribute", "age")
    ages = page.get_by_role("combobox", name="Categories of age")
    ages.fill("60..")
    page.get_by_role("option", name="60..").click()
    page.keyboard.press("Escape")
    app.settle()
    app.click("Add the rule")
    expect(rules.get_by_text("Added: sex (*f*) with age (60..)")).to_be_visible()
    ruled_out = ((persons.sex == "*f*") & (persons.age >= 60)).sum()
    expect(rules.get_by_text(f"exclude {ruled_out} real sample records")).to_be_visible()
    app.screenshot("rules")

    app.click("Make the population")
    app.wait_for_results()
    made = pd.read_csv(synthesize.finished(stored)[0].output / "persons.csv")
    assert len(made) == 25 * len(persons)
    assert made.groupby("sex").age.max().to_dict() == {"*f*": 59, "m": 80}
    assert made.age[made.work != "no"].min() == 16
