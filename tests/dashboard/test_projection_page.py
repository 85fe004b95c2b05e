import pandas as pd

from popsynth.dashboard.tasks import projection as task
from tests.dashboard.tab import Tab
from tests.projection.towns import steady


def written(frame, path):
    frame.to_csv(path, index=False)
    return path


def test_a_question_its_answer_and_a_corrected_table(tmp_path):
    tab = Tab("Projection", view="Tables")
    tab.upload("history", written(steady([2000, 2010, 2015, 2020]), tmp_path / "past.csv"))
    assert "from 2000 to 2010" in tab.words("error")[0]
    tab.click("Use only the years from 2010")
    assert any("3 zones in 2010 to 2020" in text for text in tab.words("markdown"))

    tab.upload("history", written(steady([2005, 2010, 2015]), tmp_path / "past.csv"))
    assert any("3 zones in 2005 to 2015" in text for text in tab.words("markdown"))
    assert len(list(tab.stored.inputs.rglob("*.csv"))) == 1

    region = pd.DataFrame({"year": [2040], "count": [70_000]})
    tab.upload("regional", written(region, tmp_path / "region.csv"))
    reopened = Tab("Projection", tab.stored)
    assert any("70,000 people in 2040" in text for text in reopened.words("markdown"))
    assert any("first make today's" in text for text in reopened.words("markdown"))


def test_settings_of_a_later_format_are_refused_and_a_new_table_mends_them(tmp_path):
    tab = Tab("Projection")
    (tab.stored.folder / "projection.toml").write_text("format_version = 99")
    tab.reload()
    assert "format 99" in tab.words("error")[0]
    tab.upload("history", written(steady(), tmp_path / "past.csv"))
    assert not tab.words("error")
    assert [file.name for file in task.draft(tab.stored).history] == ["past.csv"]


def test_undo_takes_back_an_answer_and_a_removed_table_and_leaves_the_study(tmp_path):
    tab = Tab("Projection", view="Tables")
    tab.stored.update(name="Schools")
    tab.upload("history", written(steady([2000, 2010, 2015, 2020]), tmp_path / "past.csv"))
    tab.click("Use only the years from 2010")
    tab.click("Remove")
    assert not list(tab.stored.inputs.rglob("*.csv"))
    tab.click("undo")
    assert any("3 zones in 2010 to 2020" in text for text in tab.words("markdown"))
    tab.click("undo")
    assert "from 2000 to 2010" in tab.words("error")[0]
    assert tab.stored.study.name == "Schools"


def test_a_forecast_that_may_be_a_rate_is_a_question_for_each_new_table(tmp_path):
    tab = Tab("Projection", view="Tables")
    tab.upload("history", written(steady(), tmp_path / "past.csv"))
    for rate in (0.4, 1.5):
        rates = pd.DataFrame({"place": ["Ash"], "year": [2024], "forecast": [rate]})
        tab.upload("migration", written(rates, tmp_path / "rates.csv"))
        assert "may be a rate" in tab.words("error")[0]
        tab.click("They are people")
        assert not tab.words("error")
        task.change(tab.stored, migration=None)
        tab.reload()


def test_school_age_by_the_districts_of_the_crosswalk(tmp_path):
    tab = Tab("Projection")
    crosswalk = tab.stored.add_file("zones.csv", b"zone,district\nAsh,East\nElm,West\nOak,West\n")
    tab.stored.update(geography={"crosswalk": crosswalk})
    tab.upload("history", written(steady(), tmp_path / "past.csv"))
    tab.app.session_state["ages-85"] = "School age"
    tab.set("selectbox", "For each", "district")
    shown = tab.app.dataframe[0].value.set_index("district")
    assert shown["count in 2020"].to_dict() == {"East": 4040, "West": 4000}
    assert shown.eval("low < `count in 2040` < high").all()
    tab.set("multiselect", "Focus on", ["West"])
    assert any("aged 5-14 in West in 2040" in text for text in tab.words("markdown"))
