"""The Migration page, for a planner who changes their mind."""

import re
import sys

import pandas as pd
import pytest

from popsynth.dashboard import jobs
from popsynth.dashboard.tasks import migration as task
from popsynth.dashboard.tasks import synthesize
from popsynth.dashboard.tasks.scenario import Shelf
from popsynth.dashboard.ui.migration import views
from popsynth.dashboard.workspace import Workspace
from popsynth.demo.migration import simulated_panel
from popsynth.errors import InputError, Problem
from popsynth.migration.unit import unit_of
from tests.dashboard.tab import Tab
from tests.faults.village import ended, write_village

TARGET = "net migration next year"
RESULTS = ("Forecasts", "Skill", "Drivers", "Correlations", "Synthetic rows", "What-if")


def towns(count=8):
    return simulated_panel(count).query("year >= 2021").iloc[:, [0, 2, 3, 4, 5, -2, -1]]


def upload(tab, table, folder, key="migration"):
    table.to_csv(folder / "towns.csv", index=False)
    tab.upload(key, folder / "towns.csv")


def choose(tab, kind, label, value):
    next(each for each in getattr(tab.app, kind) if each.label == label).set_value(value).run()
    assert not tab.app.exception


def train(tab):
    choose(tab, "number_input", "Folds of places", 3)
    tab.click("Train and test")
    return ended(jobs.latest(tab.stored, task.KIND))


def trained(table, folder, stored=None):
    tab = Tab("Migration", stored)
    upload(tab, table, folder)
    assert train(tab) == "done"
    return Tab("Migration", tab.stored)


def says(tab, text):
    return any(text in words for kind in ("markdown", "warning") for words in tab.words(kind))


def buttons(tab):
    return [button.label for button in tab.app.button]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "__main__", sys.modules["__main__"])
        tab = trained(towns(), tmp_path_factory.mktemp("towns"))
    return tab.stored, task.draft(tab.stored)


@pytest.fixture
def stored(finished):
    """A study with forecasts, whose settings are again those that made them."""
    task.save_draft(*finished)
    return finished[0]


@pytest.mark.parametrize("view", RESULTS)
def test_the_address_names_the_one_view_that_is_drawn(stored, view, monkeypatch):
    drawn = []
    monkeypatch.setattr(views, "correlations", drawn.append)
    tab = Tab("Migration", stored, view=view)
    assert not tab.words("error")
    assert "Train and test" not in buttons(tab)
    assert bool(drawn) == (view == "Correlations")
    assert bool(tab.app.metric) == (view == "What-if")
    assert not says(tab, "Out of date")


@pytest.mark.parametrize(
    ("kind", "label", "other", "first"),
    [
        ("selectbox", "Target", ("new homes per 1000",), (TARGET,)),
        ("number_input", "Repeats", 2, 1),
    ],
)
def test_forecasts_are_out_of_date_while_a_setting_differs(stored, kind, label, other, first):
    tab = Tab("Migration", stored)
    assert says(tab, "are ready")
    choose(tab, kind, label, other)
    assert says(tab, "Out of date")
    assert not says(tab, "are ready")
    assert says(Tab("Migration", stored, view="What-if"), "Out of date")
    choose(tab, kind, label, first)
    assert says(tab, "are ready")


def test_a_corrected_table_of_the_same_name_makes_forecasts_out_of_date(stored, tmp_path):
    tab = Tab("Migration", stored)
    upload(tab, towns().iloc[1:], tmp_path)
    assert says(tab, "Out of date")
    assert not says(tab, "are ready")


def test_a_failure_is_not_offered_again_once_its_settings_are_corrected(tmp_path, monkeypatch):
    def fail(*_):
        raise InputError(Problem("Too few folds."))

    monkeypatch.setattr(task, "run", fail)
    tab = Tab("Migration")
    upload(tab, towns(), tmp_path)
    assert train(tab) == "failed"
    tab = Tab("Migration", tab.stored)
    assert "Start again" in buttons(tab)
    choose(tab, "number_input", "Folds of places", 4)
    for shown in (tab, Tab("Migration", tab.stored, view="Forecasts")):
        assert not shown.words("error")
        assert "Start again" not in buttons(shown)


def test_another_table_keeps_only_how_hard_to_try(tmp_path):
    tab = Tab("Migration")
    upload(tab, towns(), tmp_path)
    fresh = task.draft(tab.stored)
    upload(tab, towns(12), tmp_path, key="auxiliary")
    choose(tab, "multiselect", "Indicators", ["unemployment (%)"])
    choose(tab, "multiselect", "Take from the year before", ["unemployment (%)"])
    choose(tab, "selectbox", "Target", ("new homes per 1000",))
    choose(tab, "number_input", "Large from a population of", 50)
    choose(tab, "number_input", "Repeats", 2)
    before = task.draft(tab.stored)
    assert all([before.auxiliary, before.exclude, before.lag])
    upload(tab, towns(9), tmp_path)
    after = task.draft(tab.stored)
    assert after == fresh.model_copy(update={"table": after.table, "repeats": 2})
    assert not before.auxiliary.exists()


def test_undo_takes_back_a_setting_and_then_each_table(tmp_path):
    tab = Tab("Migration")
    upload(tab, towns(), tmp_path)
    first = task.draft(tab.stored)
    upload(tab, towns(9), tmp_path)
    choose(tab, "number_input", "Repeats", 2)
    assert not first.table.exists()
    tab.click("undo")
    assert task.draft(tab.stored).repeats == 1
    tab.click("undo")
    assert task.draft(tab.stored) == first
    assert says(tab, "of 8 places")
    tab.click("undo")
    assert task.draft(tab.stored) is None
    assert not list(tab.stored.inputs.rglob("*.csv"))


def test_damaged_settings_are_mended_by_uploading_the_table_again(tmp_path):
    stored = Workspace().create()
    (stored.folder / "migration.json").write_text("{}")
    tab = Tab("Migration", stored)
    assert "damaged" in tab.words("error")[0]
    upload(tab, towns(), tmp_path)
    assert not tab.words("error")
    assert "Train and test" in buttons(tab)


@pytest.mark.parametrize(
    ("values", "shown"),
    [([120, -35, 0, None], "+120"), ([5.31, -2.2], "+5.3"), ([0.00412, 0, 0, -0.002], "+0.0041")],
)
def test_decimals_follow_the_target(values, shown):
    assert f"{values[0]:+{unit_of(pd.Series(values)).coarse}}" == shown


def test_a_rate_is_shown_with_decimals_and_not_as_people(tmp_path):
    table = towns().drop(columns="net migration")
    stored = trained(table.assign(**{TARGET: table[TARGET] / table["population"]}), tmp_path).stored
    tab = Tab("Migration", stored, view="Forecasts")
    (verdict,) = tab.words("success") + tab.words("warning")
    assert re.search(r"misses by 0\.00\d+ units of the target", verdict)
    assert any("not applied as people" in text for text in tab.words("caption"))
    assert not task.forecasts_in_people(stored)
    assert "%+,.4f" in tab.app.dataframe[0].proto.columns
    interval = Tab("Migration", stored, view="What-if").app.metric[1].value
    assert re.fullmatch(r"[+-]0\.\d{4} to [+-]0\.\d{4}", interval)


def test_a_forecast_is_applied_to_the_baseline_of_a_scenario_run(tmp_path):
    study = write_village(tmp_path)
    zones = [f"{number:02}" for number in range(1, 9)]
    (tmp_path / "zones.csv").write_text("zone,district\n" + "".join(f"{z},North\n" for z in zones))
    cars = "".join(f"{zone},0,200\n{zone},1+,300\n" for zone in zones)
    (tmp_path / "cars.csv").write_text(f"zone,CARS,count\n{cars}")
    stored = Workspace().create(study.model_copy(update={"controls": study.controls[:1]}).copy_to)
    base = synthesize.start(stored, stored.study)
    assert ended(base) == "done"
    table = towns()
    trained(
        table.assign(town=[zones[at] for at in pd.factorize(table["town"])[0]]), tmp_path, stored
    )
    shelf = Shelf(base)
    Tab("Migration", stored, view="Forecasts").click("Apply to the population")
    applied = shelf.load(shelf.ids()[-1])
    made = shelf.start(applied)
    assert ended(made) == "done"

    tab = Tab("Migration", stored, view="Forecasts", run=made.id)
    tab.click("Apply to the population")
    assert not Shelf(made).ids()
    assert tab.app.query_params["run"] in (base.id, [base.id])
    assert shelf.load(shelf.ids()[-1]).levers == applied.levers
