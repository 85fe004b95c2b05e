"""The Scenarios page: the saved scenarios, and one's levers beside its preview."""

from functools import partial

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks.migration import forecasts_in_people
from popsynth.dashboard.tasks.scenario import Shelf, baseline_of, origin_of
from popsynth.dashboard.ui.scenarios import levers, views
from popsynth.dashboard.ui.scenarios.bench import Bench, open_baseline
from popsynth.dashboard.ui.sharing import may_leave
from popsynth.dashboard.ui.widgets import pick_in_address, rename_button
from popsynth.demo.scenarios import ready_scenarios
from popsynth.export import downloads
from popsynth.files import ASSETS
from popsynth.run import Run
from popsynth.scenarios.edits import lever_on_file
from popsynth.study.scenario import Scenario
from popsynth.tables.formats import EXTENSIONS

_ADDRESS = "scenario"


def scenarios(run: Run) -> None:
    job = ui.current_run()
    assert job is not None
    shelf = shelf_of(job)
    st.html(ASSETS / "scenarios.css")
    _way_back(job)
    if not shelf.ids():
        shelf.add(Scenario(), is_own_step=False)
    _workbench(shelf, run, _chosen(shelf))


def open_forecast(run: Job, name: str) -> None:
    """Switch to this page, and open a scenario that applies the newest forecast."""
    shelf = shelf_of(run)
    file = next(iter(forecasts_in_people(run.stored).values()))
    lever = lever_on_file(open_baseline(ui.open_run(run)), "migration", shelf.keep(file))
    lever["unit"] = "persons"
    st.session_state[_ADDRESS] = shelf.add_once(Scenario.checked({"name": name, "levers": [lever]}))
    ui.switch_to("Scenarios", run=run)


def _way_back(job: Job) -> None:
    """Link a scenario run to its base run, whose saved scenarios would otherwise seem lost."""
    if (origin := origin_of(job)) is None:
        return
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(
            "**This run is itself a scenario,** and levers here add to its own. "
            "The scenarios that you saved before are with the base run.",
            width="stretch",
        )
        if origin != (base := baseline_of(job)):
            ui.link("Scenarios", "Back one step", run=origin)
        ui.link("Scenarios", "The base run's scenarios", run=base)


def shelf_of(run: Job) -> Shelf:
    """Return the run's saved scenarios. On the first visit, the demo gets its examples."""
    shelf = Shelf(run)
    if not shelf.folder.exists():
        for ready in ready_scenarios(open_baseline(ui.open_run(run)), shelf.folder):
            shelf.add(ready, is_own_step=False)
    return shelf


def _chosen(shelf: Shelf) -> str:
    """Draw the row that picks and manages scenarios, and return the open one's id."""
    if _ADDRESS in st.session_state:
        st.query_params[_ADDRESS] = st.session_state.pop(_ADDRESS)
    names = shelf.names()
    ids, asked = list(names), st.query_params.get(_ADDRESS, "")
    current = asked if asked in names else ids[0]
    name = names[current]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        pick_in_address("Scenario", _ADDRESS, current, names, width=260)
        # These keys follow the shelf, so a click repeated before the page is redrawn does nothing.
        if st.button("New", f"new-{ids[-1]}", icon=":material/add:"):
            _open(shelf.add(Scenario()))
        if st.button("Duplicate", f"duplicate-{ids[-1]}", icon=":material/content_copy:"):
            _open(shelf.add(shelf.load(current)))
        with st.popover("Open a file", icon=":material/upload:"):
            ui.upload(
                "A scenario.toml, with any files that its levers name",
                lambda _, paths: _open(shelf.add_upload(paths)),
                key=f"scenario-{len(ids)}",
                multiple=True,
                types=["toml", *EXTENSIONS],
            )
        rename_button(name, lambda new: shelf.rename(current, new), key=current)
        if st.button("Delete", f"delete-{current}", "Undo brings it back.", type="tertiary"):
            shelf.delete(current)
            st.rerun()
    return current


def _open(scenario_id: str) -> None:
    st.query_params[_ADDRESS] = scenario_id
    st.rerun()


@st.fragment
def _workbench(shelf: Shelf, run: Run, scenario_id: str) -> None:
    """Draw the open scenario in a fragment, so that moving a lever redraws nothing else."""
    if scenario_id not in shelf.ids():
        st.rerun()
    left, right = st.columns([5, 9], gap="medium")
    with ui.guard():
        bench = Bench.open(shelf, run, scenario_id)
        with left:
            is_complete = levers.levers(bench)
    if not is_complete:
        right.info("There is nothing to show until the marked lever is put right or removed.")
        return
    with right, ui.guard():
        view = bench.preview()
        views.views(bench, view)
    with left, ui.guard():
        _population(bench)


def _population(bench: Bench) -> None:
    scenario = bench.scenario
    job = bench.shelf.result(scenario)
    with st.container(key="population"):
        place = st.empty()
        if job is None and place.button(
            "Make the population", type="primary", icon=":material/play_arrow:", width="stretch"
        ):
            job = bench.shelf.start(scenario)
        if job is None:
            return
        with place.container(border=True):
            if ui.job_status(job):
                _made(ui.open_run(job), scenario.name)
                ui.link("Results", "Open it as a run", run=job)


def _made(run: Run, name: str) -> None:
    record = run.record
    made = (own.people + (year and f" in {year}") for year, own in record.by_year().items())
    st.markdown(f"**The population is ready**  \n:gray[{ui.escape('; '.join(made))}.]")
    if downloads.fits_browser(run, record.persons) and may_leave(run):
        whole = partial(downloads.run_zip, run, run.study.output_format)
        ui.download("Population", whole, f"{name} population.zip", type="primary")
        ui.download("Added and removed", partial(downloads.changes_zip, run), f"{name} changes.zip")
    ui.download("Report", partial(_report, run), f"{name} report.html")


def _report(run: Run) -> str:
    from popsynth.export.report import report_html
    from popsynth.validation import Validation

    return report_html(Validation(run), run.study.references, Job.of(run).stored.study)
