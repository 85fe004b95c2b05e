"""A newcomer's mistakes and second thoughts."""

import pytest
from streamlit.testing.v1 import AppTest

from popsynth.dashboard.tasks import synthesize
from popsynth.dashboard.ui import results, sample
from popsynth.dashboard.workspace import Workspace
from tests.dashboard.tab import Tab
from tests.faults.village import ended, write_village


@pytest.fixture
def village(tmp_path):
    return Workspace().create(write_village(tmp_path).copy_to)


def run(stored, **changes):
    assert ended(synthesize.start(stored, stored.study.updated(**changes))) == "done"


def test_a_study_is_named_after_its_sample_until_the_planner_names_it(tmp_path):
    for name in ("wrong.csv", "right.csv"):
        (tmp_path / name).write_text("SEX\nf\nm\n")
    tab = Tab("Sample")
    tab.upload("persons", tmp_path / "wrong.csv")
    tab.click("remove-persons")
    tab.upload("persons", tmp_path / "right.csv")
    assert tab.stored.study.name == "Study of right"
    tab.stored.update(name="Ours")
    tab.click("remove-persons")
    assert tab.stored.study.name == "Ours"


def test_a_wrong_control_file_is_removed_from_beside_its_problems(village, tmp_path):
    (tmp_path / "prices.csv").write_text(
        "zone,FRUIT,count\n01,pear,3\n01,plum,1\n02,pear,2\n02,plum,4\n"
    )
    tab = Tab("Controls", village)
    tab.upload("controls", tmp_path / "prices.csv")
    assert "FRUIT" in tab.words("error")[0]
    tab.click("Remove prices")
    assert not tab.words("error")
    assert [control.file.name for control in village.study.controls] == ["cars.csv", "people.csv"]


def test_a_remedy_is_worded_for_the_page_that_shows_it(village, tmp_path):
    (tmp_path / "survey.csv").write_text("AGE,wt_a,wt_b\n30,1,10\n40,2,20\n")
    tab = Tab("Sample")
    tab.upload("persons", tmp_path / "survey.csv")
    assert tab.words("error")[0].endswith("Choose wt_a, wt_b or none as the weight.")

    (tmp_path / "sexes.csv").write_text("zone,SEX,count\n01,Female,3\n01,Unsaid,4\n")
    tab = Tab("Controls", village)
    tab.upload("controls", tmp_path / "sexes.csv")
    assert tab.words("error")[0].endswith("each label stands for.")
    assert Tab("Synthesize", village).words("error")[0].endswith("That is on the Controls page.")


def test_a_run_says_when_its_inputs_have_changed(village):
    run(village)
    village.update(name="Renamed", seed=5, method="fbs-co")
    assert "Out of date" not in str(Tab("Results", village).words("warning"))
    village.update(controls=village.study.controls[:1])
    assert "Out of date" in Tab("Results", village).words("warning")[0]


def test_a_survey_weighting_does_not_get_in_the_way_of_populations(village):
    run(village)
    run(village, allocation={"weights_only": True})
    assert not Tab("Validate", village, view="Zones").words("error")
    compare = Tab("Compare", village)
    assert not compare.words("error")
    assert compare.app.multiselect[1].value == ["1. Resample the survey, seed 1"]


def test_a_fault_of_our_own_is_put_in_words_and_logged(village, monkeypatch, caplog):
    monkeypatch.setattr(sample, "profile", lambda pool: 1 / 0)
    assert "a fault of its own" in Tab("Sample", village).words("error")[0]
    assert "Traceback" in caplog.text
    assert "ZeroDivisionError" in caplog.text


def test_the_chosen_attribute_stays_from_view_to_view_where_it_can(village):
    run(village)
    app = Tab("Validate", village, view="Attributes").app
    app.selectbox("attribute").select("SEX").run()
    for view in ("Joints", "Attributes"):
        app.button_group("view").set_value(view).run()
    assert app.selectbox("attribute").value == "SEX"
    app.button_group[1].set_value("households").run()
    assert app.selectbox("attribute").value == "CARS"


def test_the_picked_run_goes_into_the_address(village):
    run(village)
    run(village, seed=2)
    app = Tab("Results", village).app
    assert app.selectbox[0].options == [
        "Run 2. Resample the survey, seed 2",
        "Run 1. Resample the survey, seed 1",
    ]
    for job in synthesize.finished(village)[::-1]:
        app.selectbox[0].set_value((job.id,)).run()
        assert app.query_params["run"] == job.id


def test_the_preview_has_rows_after_the_first_zone_was_made_anew(village, monkeypatch):
    monkeypatch.setattr(results, "_PREVIEW_ROWS", 2)
    village.update(controls=village.study.controls[:1])
    run(village)
    study = village.study.updated(repopulate={"mode": "replace", "zones": {"zone": ["01"]}})
    job = synthesize.start(village, study, base=synthesize.finished(village)[0].id)
    assert ended(job) == "done"

    def page(job):
        from popsynth.dashboard import ui
        from popsynth.dashboard.ui import results

        results._preview(ui.open_run(job))

    app = AppTest.from_function(page, args=(job,), default_timeout=120).run()
    assert list(app.dataframe[0].value["zone"]) == ["01", "01"]
