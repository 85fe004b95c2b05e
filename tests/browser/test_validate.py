import pytest
from playwright.sync_api import expect

from popsynth.study import Study
from tests.validation import town
from tests.validation.town import HEALTH, IDLE, PART_TIME, RARE, WORK, WORKING, ZONES, with_run


def plot(app, key):
    found = app.page.locator(f".st-key-{key} .js-plotly-plot")
    expect(found.locator(".main-svg").first).to_be_visible()
    return found


def hover(app, chart, point=".point"):
    """The label that a point shows under the mouse."""
    chart.hover()
    box = chart.locator(point).first.bounding_box()
    app.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=2)
    return chart.locator(".hovertext")


def test_every_plot_shows_labels_as_typed(app, page, tmp_path):
    app.open("Validate", with_run(app, town.write_town(tmp_path)))
    expect(page.get_by_text("This population passes the checks")).to_be_visible()
    app.screenshot("validate-verdict")

    app.view("Attributes")
    expect(page.get_by_text("Persons are compared with “The weighted sample”")).to_be_visible()
    bars = plot(app, "share-bars")
    assert set(bars.locator(".xtick").all_text_contents()) == set(WORK)
    expect(page.get_by_role("cell", name=HEALTH)).to_be_visible()
    with page.expect_download() as started:
        bars.hover()
        bars.locator("[data-title^='Download plot']").click()
    assert started.value.path().read_bytes().startswith(b"\x89PNG")

    app.click("Add a reference")
    app.upload("reference", tmp_path / "actual.csv")
    expect(page.get_by_text(f"WORK {PART_TIME} is counted as {WORKING}")).to_be_visible()
    app.choose("Where", "One zone")
    app.choose("Zone", ZONES[3])
    expect(bars.locator(".xtick")).to_have_count(2)
    app.screenshot("validate-attributes")

    app.view("Zones")
    scatter = plot(app, "zone-scatter")
    assert set(scatter.locator(".legendtext").all_text_contents()) == {WORKING, IDLE}
    expect(hover(app, scatter, ".scatterlayer .point")).to_contain_text("<b>")
    app.unfold("Merge categories")
    app.choose("Count WORK", IDLE)
    assert app.stored.study.references[0].merge == {"WORK": {IDLE: [PART_TIME]}}
    expect(scatter.locator(".annotation-text")).not_to_contain_text("R² = 0.9")
    app.screenshot("validate-zones")
    app.click("Remove this reference")

    app.view("Joints")
    expect(plot(app, "pair-heat-map").locator(".ytick", has_text=HEALTH)).to_have_count(1)
    app.screenshot("validate-joints")

    app.view("Agreement")
    app.view("Three-way")
    for key in ("joint-scatter", "bland-altman"):
        expect(hover(app, plot(app, key), ".scatterlayer .point")).to_contain_text(" = ")
    expect(plot(app, "bland-altman").locator(".annotation-text").nth(1)).to_contain_text("Bias")
    expect(page.get_by_role("cell", name=f"WORK = {IDLE}").first).to_be_attached()
    app.screenshot("validate-agreement")

    app.view("Map")
    app.upload("shapes", tmp_path / "zones.geojson")
    app.choose("Category", IDLE)
    zones = plot(app, "zone-map")
    expect(zones.locator(".cbtitle")).to_have_text(f"WORK = {IDLE} (%)")
    expect(hover(app, zones, ".js-fill >> nth=-1")).to_contain_text(f"{ZONES[0]}: 4")
    app.screenshot("validate-map")

    app.view("Fairness")
    expect(plot(app, "ratios").get_by_text(f"{HEALTH} = {RARE}", exact=True)).to_have_count(1)
    app.screenshot("validate-fairness")
    page.get_by_text("One attribute within groups").click()
    expect(plot(app, "ratios").locator(".ytick", has_text=f"WORK = {PART_TIME}")).to_have_count(6)

    app.view("Classifier")
    page.get_by_role("button", name="Train the classifier").click()
    expect(page.get_by_text("it can hardly tell them apart")).to_be_visible()
    for key in ("shap-bar", "shap-beeswarm"):
        expect(plot(app, key).locator(".ytick", has_text=HEALTH)).to_have_count(1)
    app.screenshot("validate-classifier")

    app.view("Verdict")
    report = app.download("Report")
    app.context.set_offline(True)
    page.goto(report.as_uri())
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>Town</b> $1")
    expect(page.locator(".xtick", has_text=RARE)).to_have_count(1)
    assert page.locator(".js-plotly-plot").count() == page.locator("figure").count() == 9
    expect(page.locator("b, i")).to_have_count(0)


def test_travel_shows_the_work_scatter(app, page, shared):
    case = shared / "cases" / "travel"
    study = Study().updated(
        sample={"persons": case / "persons.csv"},
        controls=[{"file": case / "age_sex.csv"}],
        references=[{"file": case / "actual_age_sex_work.csv"}],
    )
    app.open("Validate", with_run(app, study), view="Zones")
    expect(page.get_by_text("compared with “actual_age_sex_work.csv”")).to_be_visible()
    scatter = plot(app, "zone-scatter")
    expect(scatter.locator(".legendtitletext")).to_have_text("WORK")
    shown = scatter.locator(".annotation-text").text_content()
    assert float(shown.removeprefix("R² = ")) == pytest.approx(0.98, abs=0.007)


def test_methods_and_years_side_by_side(app, page, tmp_path):
    names = ("actual", "survey_2030", "survey_2035")
    study = town.write_town(tmp_path).updated(
        references=[{"file": tmp_path / f"{name}.csv"} for name in names]
    )
    app.open("Compare", app.add_study(study))
    page.get_by_role("button", name="Clear all").click()
    app.choose("Methods", "Resample the survey")
    app.choose("Methods", "Fitness-based swaps (FBS-CO)")
    page.get_by_role("button", name="Run these methods").click()
    expect(page.get_by_role("cell", name="★")).not_to_have_count(0)
    app.see("judged on actual.csv")
    app.settle()
    app.screenshot("compare-answer")
    page.get_by_text("Plots and every figure").click()
    for key in ("method-0", "method-1"):
        expect(plot(app, key).locator(".legendtext", has_text=WORKING)).to_have_count(1)
    app.settle()
    expect(page.get_by_role("cell", name="TVC, WORK").first).to_be_visible()
    expect(page.get_by_role("cell", name="Allocation time (s)")).to_be_visible()
    app.screenshot("compare-methods")

    app.view("Target years")
    page.get_by_role("button", name="Make these years").click()
    expect(page.get_by_role("cell", name="survey_2035.csv")).to_be_visible()
    app.settle()
    assert set(plot(app, "share-bars").locator(".xtick").all_text_contents()) == set(WORK)
    app.screenshot("compare-years")
