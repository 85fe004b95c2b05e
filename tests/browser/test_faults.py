"""Stale links, two tabs on one study, and a fault of our own."""

import pytest
from playwright.sync_api import expect

from popsynth.dashboard import jobs
from popsynth.dashboard.jobs import QUEUE
from popsynth.dashboard.tasks import synthesize
from popsynth.dashboard.workspace import new_id
from tests.browser import paused_app
from tests.browser.driver import PAGES, Dashboard, Server
from tests.faults.village import ended, write_village


def test_every_page_opens_by_a_link_to_what_is_gone(app, page):
    app.open("", study=new_id(), run=new_id())
    expect(page.get_by_text("That study is not here")).to_be_visible()
    for title in PAGES:
        app.go(title)
        expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()
        expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)


def test_a_run_that_is_damaged_or_deleted_under_a_tab(app, page, tmp_path):
    stored = app.add_study(write_village(tmp_path))
    job = synthesize.start(stored, stored.study)
    assert ended(job) == "done"
    (job.output / "private" / "controls.npz").write_bytes(b"")
    app.open("Results", stored, run=job.id)
    expect(page.get_by_text("is missing or damaged")).to_be_visible()
    QUEUE.delete(job)
    app.go("Validate")
    expect(page.get_by_text("That run is not here")).to_be_visible()

    job = jobs.create(stored, synthesize.KIND, title="Cut off", lane="quick", study=stored.study)
    app.go("Synthesize")
    QUEUE.delete(job)
    page.get_by_role("button", name="Start again").click()
    expect(page.get_by_text("That job is not here")).to_be_visible()


def test_a_tab_does_not_undo_what_another_has_changed(app, page, browser, tmp_path):
    stored = app.add_study(write_village(tmp_path).updated(method="autoregressive"))
    app.open("Synthesize", stored)
    with Dashboard(app.server, browser) as other:
        other.open("Synthesize", stored)
        other.choose("Training", "Quick look")
    page.get_by_label("Seed", exact=True).fill("7")
    page.keyboard.press("Enter")
    expect(page.get_by_role("combobox", name="Training")).to_have_value("Quick look")
    app.settle()
    assert (stored.study.seed, stored.study.training.preset) == (7, "quick")


def test_a_fault_that_a_page_puts_in_words_is_logged_and_fails_the_test(browser, tmp_path):
    (tmp_path / "fault").touch()
    with Server(tmp_path, paused_app.COMMAND) as server:
        app = Dashboard(server, browser)
        app.open("Synthesize", app.add_study(write_village(tmp_path / "village")))
        app.page.get_by_role("button", name="Make the population").click()
        with pytest.raises(AssertionError, match=r"(?s)Traceback.*ZeroDivisionError"):
            app.see("popsynth met a fault of its own")
        app.context.close()
