"""Runs in the background: reloading, cancelling, and a server that dies."""

import zipfile

import pandas as pd
import pytest
from playwright.sync_api import expect

from popsynth.dashboard import jobs
from popsynth.demo.town import write_demo
from tests.browser import paused_app


@pytest.fixture
def pause(server):
    flag = server.folder / "pause"
    flag.touch()
    yield flag
    flag.unlink(missing_ok=True)


def expect_mid_job(page):
    expect(page.get_by_text(f"{paused_app.STAGE} · about")).to_be_visible()


def test_travel_from_upload_to_download_with_a_reload_in_mid_job(app, page, pause, shared):
    case = shared / "cases" / "travel"
    app.open("Sample")
    app.upload("persons", case / "persons.csv")
    expect(page.get_by_text("24,304 rows, 7 columns")).to_be_visible()
    app.go("Controls")
    app.upload("controls", case / "age_sex.csv")
    app.go("Synthesize")
    page.get_by_role("button", name="Make the population").click()
    expect_mid_job(page)
    page.reload()
    expect_mid_job(page)
    pause.unlink()
    app.wait_for_results()

    page.get_by_text("Show the downloads").click()
    with zipfile.ZipFile(app.download("Population as CSV")) as download:
        assert sorted(download.namelist()) == ["fit.csv", "persons.csv", "run.json"]
        persons = pd.read_csv(download.open("persons.csv"), dtype=str)
    cells = ["zone", "AGE", "SEX"]
    targets = pd.read_csv(case / "age_sex.csv", dtype=str).set_index(cells)["count"].astype(int)
    control_error = targets.sub(persons.groupby(cells).size(), fill_value=0).abs().sum()
    assert (control_error, len(persons)) == (0, 194_019)


def test_a_run_that_was_cancelled_or_cut_off_starts_again(app, page, pause, server):
    stored = app.workspace.create(write_demo)
    app.open("Synthesize", stored)
    page.get_by_role("button", name="Make the population").click()
    expect_mid_job(page)
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("This job was cancelled.")).to_be_visible()
    page.get_by_role("button", name="Start again").click()
    expect_mid_job(page)

    app.open("", stored)
    expect(page.locator(f".st-key-study-{stored.id}")).to_contain_text("Working")
    page.goto("about:blank")
    server.restart()
    pause.unlink()
    app.open("Results", stored)
    expect(page.get_by_text("interrupted when the dashboard stopped")).to_be_visible()
    page.get_by_role("button", name="Start again").click()
    app.wait_for_results()
    (job,) = jobs.jobs_of(stored)
    assert [path.name for path in job.folder.iterdir() if path.is_dir()] == ["output"]
