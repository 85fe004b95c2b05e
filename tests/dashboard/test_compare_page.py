"""The Compare page's batches and warnings, and the Validate page's report."""

import threading

import pytest

from popsynth.dashboard import jobs, ui
from popsynth.dashboard.tasks import synthesize, trial
from popsynth.dashboard.ui.validation import batches
from popsynth.dashboard.workspace import Workspace
from tests.dashboard.tab import Tab
from tests.faults.village import FILES, ended, shapes, write_village
from tests.validation.town import write_town


@pytest.fixture
def village(tmp_path):
    return Workspace().create(write_village(tmp_path).copy_to)


@pytest.fixture
def held(monkeypatch):
    """Runs wait until this is set."""
    go, run = threading.Event(), synthesize.run
    monkeypatch.setattr(synthesize, "run", lambda *args: go.wait(60) and run(*args))
    yield go
    go.set()


def run(stored, **changes):
    job = synthesize.start(stored, stored.study.updated(**changes))
    assert ended(job) == "done"
    return job


def ask(tab, *methods):
    tab.app.multiselect[0].set_value(list(methods))
    tab.click("Run these methods")
    return jobs.jobs_of(tab.stored, synthesize.KIND)


def correct_the_cars(stored):
    cars = stored.add_file("cars.csv", FILES["cars.csv"].replace("01,0,2", "01,0,3").encode())
    first, *rest = stored.study.controls
    stored.update(controls=[first.model_copy(update={"file": cars}), *rest])


def test_a_double_click_queues_each_method_once(village, held):
    tab = Tab("Compare", village)
    queued = ask(tab, "resample", "fbs-co")
    assert len(queued) == 2
    assert ask(tab, "resample", "fbs-co") == queued
    held.set()
    assert list(map(ended, queued)) == ["done", "done"]
    # Quick methods may finish between the two clicks.
    assert ask(tab, "resample", "fbs-co") == queued
    assert len(tab.app.multiselect[1].value) == 2
    assert tab.words("warning") == []


def test_a_method_that_is_added_is_shown_beside_those_under_way(village, held):
    tab = Tab("Compare", village)
    ask(tab, "resample")
    queued = ask(tab, "resample", "fbs-co")
    assert len(queued) == 2
    assert batches.latest(village, "batch") == queued
    held.set()
    assert list(map(ended, queued)) == ["done", "done"]


def answer(tab):
    (sentence,) = (text for text in tab.words("markdown") if text.startswith("##### "))
    return sentence


def test_one_click_answers_on_held_out_records(tmp_path):
    town = Workspace().create(write_town(tmp_path).copy_to)
    tab = Tab("Compare", town)
    ask(tab, "resample", "fbs-co")
    assert list(map(ended, jobs.jobs_of(town))) == ["done"] * 4
    tab = Tab("Compare", town)
    assert "Resample the survey" in answer(tab)
    assert "held-out sample records" in answer(tab)
    ranking, risks = tab.app.table
    assert len(ranking.value) == 2
    assert list(risks.value["Finding"]) == ["Fully disclosing"] * 2


def test_earlier_runs_are_never_judged_on_their_own_sample(tmp_path):
    town = Workspace().create(write_town(tmp_path).copy_to)
    run(town)
    run(town, seed=2)
    tab = Tab("Compare", town)
    assert "No method can be named" in answer(tab)
    tab.click("Judge on held-out records")
    assert list(map(ended, jobs.jobs_of(town, trial.KIND))) == ["done", "done"]
    tab.reload()
    assert "It is a tie" in answer(tab)


def test_a_double_click_makes_the_target_years_once(village):
    first, second = (batches.start_years(village, village.study, "Years") for _ in range(2))
    assert first == second
    assert ended(first) == "done"


def test_target_years_go_out_of_date_with_the_sample_or_the_later_surveys(village):
    survey = village.add_file("survey_2030.csv", FILES["persons.csv"].encode())
    village.update(references=[{"file": survey}])
    job = batches.start_years(village, village.study, "Years")
    assert ended(job) == "done"
    correct_the_cars(village)
    village.update(references=[{"file": survey, "title": "Later"}])
    assert not synthesize.is_outdated(job)
    for change in ({"references": []}, {"sample": {"weight": ""}}):
        village.update(**change)
        assert synthesize.is_outdated(job)
        village.undo()


def test_runs_of_different_controls_are_named(village):
    run(village)
    run(village, seed=2)
    assert Tab("Compare", village).words("warning") == []
    correct_the_cars(village)
    (warning,) = Tab("Compare", village).words("warning")
    assert "Out of date" in warning
    assert "run 2. Resample the survey, seed 2" in warning
    run(village, seed=3)
    (warning,) = Tab("Compare", village).words("warning")
    assert "different controls" in warning
    assert warning.splitlines()[1:] == [
        "- run 1. Resample the survey, seed 1 and run 2. Resample the survey, seed 2",
        "- run 3. Resample the survey, seed 3",
    ]


def test_the_report_has_the_name_and_shapes_of_today(village, monkeypatch):
    offered = {}
    monkeypatch.setattr(ui, "download", lambda _, make, name, **__: offered.update({name: make}))
    run(village)
    village.update(name="Hamlet", geography={"shapes": village.add_file("z.geojson", shapes())})
    Tab("Validate", village)
    report = offered["Hamlet run 1 report.html"]()
    assert "<h1>Hamlet</h1>" in report
    assert "Village" not in report
    assert "Control error" in report.partition(">Maps</h2>")[2]


def test_shapes_can_be_removed_beside_the_map(village):
    run(village)
    village.update(geography={"shapes": village.add_file("z.geojson", shapes())})
    tab = Tab("Validate", village, view="Map")
    tab.click(next(each.key for each in tab.app.button if "map-shapes" in (each.key or "")))
    assert village.study.geography.shapes is None
