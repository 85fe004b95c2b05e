"""The Scenarios page: the saved scenarios, and one's levers beside its preview."""

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks.scenario import Shelf, origin_of
from popsynth.dashboard.ui.scenarios import levers, result, views
from popsynth.dashboard.ui.scenarios.bench import Bench, open_baseline
from popsynth.dashboard.ui.widgets import delete_button, pick_in_address, rename_button
from popsynth.demo.scenarios import ready_scenarios
from popsynth.files import ASSETS
from popsynth.run import Run
from popsynth.scenarios.edits import lever_on_file
from popsynth.study.scenario import Scenario
from popsynth.tables.formats import EXTENSIONS

_ADDRESS = "scenario"


def scenarios(run: Run) -> None:
    job = ui.current_run()
    assert job is not None
    shelf = _shelf_of(job)
    st.html(ASSETS / "scenarios.css")
    if origin := origin_of(job):
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.markdown("This run is itself a scenario. Levers here build on it.", width="stretch")
            ui.link("Scenarios", "Back to its base", run=origin)
    if not shelf.ids():
        shelf.add(Scenario())
    _workbench(shelf, run, _chosen(shelf))


def open_forecast(run: Job, name: str) -> None:
    """Come to this page from another, with a new scenario that applies the newest forecast."""
    shelf = _shelf_of(run)
    file = next(iter(shelf.forecasts().values()))
    lever = lever_on_file(open_baseline(ui.open_run(run)), "migration", shelf.keep(file))
    st.session_state[_ADDRESS] = shelf.add(Scenario.checked({"name": name, "levers": [lever]}))
    ui.switch_to("Scenarios", run=run)


def _shelf_of(run: Job) -> Shelf:
    """On the first visit, the demo's shelf gets its ready scenarios."""
    shelf = Shelf(run)
    if not shelf.folder.exists():
        for ready in ready_scenarios(open_baseline(ui.open_run(run)), shelf.folder):
            shelf.add(ready)
    return shelf


def _chosen(shelf: Shelf) -> str:
    """Draw the row that picks and manages scenarios, and return the open one's id."""
    if _ADDRESS in st.session_state:
        st.query_params[_ADDRESS] = st.session_state.pop(_ADDRESS)
    saved = {scenario_id: shelf.load(scenario_id) for scenario_id in shelf.ids()}
    ids, asked = list(saved), st.query_params.get(_ADDRESS, "")
    current = asked if asked in saved else ids[0]
    name = saved[current].name
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = {scenario_id: scenario.name for scenario_id, scenario in saved.items()}
        pick_in_address("Scenario", _ADDRESS, current, names, width=260)
        if st.button("New", icon=":material/add:"):
            _open(shelf.add(Scenario()))
        if st.button("Duplicate", icon=":material/content_copy:"):
            _open(shelf.add(saved[current]))
        with st.popover("Open a file", icon=":material/upload:"):
            ui.upload(
                "A scenario.toml, with any files that its levers name",
                lambda _, paths: _open(shelf.add_upload(paths)),
                key=f"scenario-{len(ids)}",
                multiple=True,
                types=["toml", *EXTENSIONS],
            )
        rename_button(
            name, lambda new: shelf.save(current, saved[current].updated(name=new)), key=current
        )
        delete_button(f"Delete {ui.escape(name)}?", lambda: shelf.delete(current), key=current)
    return current


def _open(scenario_id: str) -> None:
    st.query_params[_ADDRESS] = scenario_id
    st.rerun()


@st.fragment
def _workbench(shelf: Shelf, run: Run, scenario_id: str) -> None:
    """A fragment, so that moving a lever redraws nothing else."""
    if scenario_id not in shelf.ids():
        st.rerun()
    left, right = st.columns([5, 9], gap="medium")
    with ui.guard():
        bench = Bench.open(shelf, run, scenario_id)
        with left:
            levers.levers(bench)
    with right, ui.guard():
        view = bench.preview()
        views.views(bench, view)
    with left, ui.guard():
        result.population(bench)
