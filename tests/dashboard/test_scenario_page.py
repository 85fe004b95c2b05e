"""Second thoughts on the Scenarios page."""

import pytest

from popsynth.dashboard.tasks import synthesize
from popsynth.dashboard.tasks.scenario import Shelf, baseline_of
from popsynth.dashboard.workspace import Workspace
from popsynth.demo.town import write_demo
from popsynth.files import discard
from popsynth.study.scenario import Scenario
from tests.dashboard.tab import Tab
from tests.faults.village import ended

GROW = {"kind": "grow", "percent": 10}
AGEING = {"kind": "share", "attribute": "AGE", "categories": ["65+"], "percent": 30}


@pytest.fixture
def shelf():
    stored = Workspace().create(write_demo)
    job = synthesize.start(stored, stored.study)
    assert ended(job) == "done"
    return Shelf(job)


def opened(shelf, *levers, **settings):
    """A tab on a new scenario, and a function that reads it as it is saved."""
    scenario_id = shelf.add(Scenario.checked({"levers": list(levers), **settings}))
    tab = Tab("Scenarios", shelf.base.stored, scenario=scenario_id)
    return tab, lambda: shelf.load(scenario_id)


def widget(tab, kind, label):
    return next(each for each in getattr(tab.app, kind) if each.label == label)


def enter(tab, kind, label, value):
    widget(tab, kind, label).set_value(value).run()
    assert not tab.app.exception


def test_a_lever_keeps_its_zones_until_one_of_another_level_is_picked(shelf):
    tab, saved = opened(shelf, GROW | {"zones": ["Z01"]})
    before = saved()
    enter(tab, "selectbox", "Level", ("district",))
    assert widget(tab, "multiselect", "Zones").proto.placeholder == "Still Z01"
    assert saved() == before
    enter(tab, "selectbox", "Level", ("zone",))
    assert widget(tab, "multiselect", "Zones").value == ["Z01"]
    assert saved() == before

    enter(tab, "selectbox", "Level", ("district",))
    enter(tab, "multiselect", "Zones", ["West"])
    assert (saved().levers[0].level, saved().levers[0].zones) == ("district", ["West"])
    enter(tab, "multiselect", "Zones", [])
    assert not saved().levers[0].zones


def test_a_share_with_no_category_is_neither_previewed_nor_made(shelf):
    tab, saved = opened(shelf, AGEING)
    enter(tab, "multiselect", "Categories", [])
    assert tab.words("error") == ["No category is chosen. Choose one, or remove this lever."]
    assert not tab.app.metric
    assert "Make the population" not in [button.label for button in tab.app.button]
    enter(tab, "multiselect", "Categories", ["25-44"])
    assert tab.app.metric
    assert (saved().levers[0].categories, saved().levers[0].percent) == (["25-44"], 30)


def test_a_new_zone_cannot_take_the_name_of_another_zone(shelf):
    names = ["New zone 1", "New zone 2", "Z01", "West"]
    new_zones = [{"name": name, "like": "Z20"} for name in names[:2]]
    tab, saved = opened(shelf, *(GROW | {"zones": [name]} for name in names), new_zones=new_zones)
    before = saved()
    for taken in (*names[1:], "z01"):
        enter(tab, "text_input", "Name", taken)
        assert "There is already" in tab.words("error")[0]
        assert saved() == before
    enter(tab, "text_input", "Name", "New zone 3")
    assert not tab.words("error")
    assert [lever.zones[0] for lever in saved().levers] == ["New zone 3", *names[1:]]


def test_scenarios_of_one_name_are_told_apart(shelf):
    first, second, third = (shelf.add(Scenario(name=name)) for name in "ABC")
    shelf.rename(first, "A")
    shelf.rename(second, "A")
    shelf.save(third, Scenario.checked({"name": "A", "levers": [GROW]}))
    tab = Tab("Scenarios", shelf.base.stored)
    assert widget(tab, "selectbox", "Scenario").options == ["A", "A 2", "A 3"]
    assert shelf.load(second).name == "A 2"
    tab = Tab("Scenarios", shelf.base.stored, scenario=third)
    assert "1. Grow or shrink" in tab.words("markdown")


def test_a_scenario_run_leads_back_to_the_base_run(shelf):
    runs = [shelf.base]
    for _ in range(2):
        runs.append(Shelf(runs[-1]).start(Scenario.checked({"levers": [GROW | {"zones": "Z01"}]})))
        assert ended(runs[-1]) == "done"
    assert {baseline_of(run) for run in runs} == {shelf.base}
    tab = Tab("Scenarios", shelf.base.stored, run=runs[-1].id)
    links = {link.proto.label: link.proto.query_string for link in tab.app.get("page_link")}
    assert runs[0].id in links["The base run's scenarios"]
    assert runs[1].id in links["Back one step"]


def test_a_forecast_that_is_applied_twice_is_saved_once(shelf, tmp_path):
    (tmp_path / "movers.csv").write_text("place,forecast\nWest,500\n")
    lever = {"kind": "migration", "file": shelf.keep(tmp_path / "movers.csv")}
    forecast = Scenario.checked({"levers": [lever]})
    shelf.add(Scenario())
    assert shelf.add_once(forecast) == shelf.add_once(forecast) == shelf.ids()[1]


def test_a_forecast_that_may_be_a_rate_waits_for_its_unit(shelf, tmp_path):
    (tmp_path / "rates.csv").write_text("place,forecast\nWest,1.5\n")
    tab, saved = opened(shelf, {"kind": "migration", "file": shelf.keep(tmp_path / "rates.csv")})
    assert "may be a rate" in tab.words("error")[0]
    tab.set("selectbox", "Counted in", ("percent",))
    assert saved().levers[0].unit == "percent"
    assert not tab.words("error")


def test_a_click_that_is_repeated_before_the_page_is_redrawn_acts_once(shelf):
    tab, saved = opened(shelf, GROW, GROW)

    def twice(clicked):
        """The browser sends the same widgets' states again."""
        states = clicked.root.get_widget_states()
        for _ in range(2):
            assert not tab.app._run(states).exception

    twice(widget(tab, "button", "Remove").click())
    assert len(saved().levers) == 1
    twice(widget(tab, "menu_button", "Add a lever").click("New homes"))
    assert len(saved().levers) == 2
    twice(widget(tab, "button", "Duplicate").click())
    twice(widget(tab, "button", "New").click())
    assert len(shelf.ids()) == 3


def test_undo_takes_back_each_change_to_the_saved_scenarios(shelf):
    def saved():
        return [shelf.load(each) for each in shelf.ids()]

    tab = Tab("Scenarios", shelf.base.stored)
    assert not shelf.base.stored.can_undo
    states = [saved()]
    enter(tab, "slider", "Share (%)", 40.0)
    assert not widget(tab, "button", "Undo").disabled
    for label in ("Duplicate", "Remove", "Delete"):
        states.append(saved())
        tab.click(label)
    for state in reversed(states):
        assert saved() != state
        tab.click("Undo")
        assert saved() == state
    assert not shelf.base.stored.can_undo

    # The steps of a deleted run are passed over.
    stored, name = shelf.base.stored, shelf.base.study.name
    stored.update(name="Renamed")
    shelf.delete(shelf.ids()[0])
    discard(shelf.base.folder)
    stored.undo()
    assert (stored.study.name, shelf.folder.exists()) == (name, False)
