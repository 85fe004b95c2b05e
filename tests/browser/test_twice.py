"""Double clicks and second thoughts that take a real browser."""

from playwright.sync_api import expect

from popsynth.dashboard import jobs
from tests.faults.village import write_village


def test_a_double_click_starts_one_run_and_back_stays_back(app, page, tmp_path):
    stored = app.add_study(write_village(tmp_path))
    app.open("Synthesize", stored)
    page.get_by_role("button", name="Make the population").dblclick()
    app.wait_for_results()
    assert len(jobs.jobs_of(stored)) == 1
    page.go_back()
    app.see("Earlier runs")


def test_a_double_click_removes_one_table_and_undo_brings_it_back(app, page, tmp_path):
    stored = app.add_study(write_village(tmp_path))
    before = stored.study
    app.open("Controls", stored)
    page.get_by_role("button", name="Remove this table").first.dblclick()
    app.see("1 so far")
    app.settle()
    assert len(stored.study.controls) == 1
    app.screenshot("undo")
    app.click("Undo")
    app.see("2 so far")
    assert stored.study == before


def test_epochs_can_be_emptied(app, page, tmp_path):
    stored = app.add_study(write_village(tmp_path).updated(method="wgan", training={"epochs": 7}))
    app.open("Synthesize", stored)
    app.unfold("More settings")
    box = page.get_by_role("spinbutton", name="Epochs")
    expect(box).to_have_value("7")
    box.fill("")
    box.press("Enter")
    app.settle()
    assert stored.study.training.epochs is None


def test_the_id_among_the_attributes_does_not_rerun_for_ever(app, tmp_path):
    app.open("Sample", app.add_study(write_village(tmp_path)))
    app.choose("Attributes", "household_id")
    app.see("The sample is ready")
    app.settle()
    app.screenshot("sample-with-counts")
