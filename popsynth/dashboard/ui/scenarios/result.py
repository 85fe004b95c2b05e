"""Making a scenario's population, and its downloads."""

from functools import partial

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.ui.scenarios.bench import Bench
from popsynth.dashboard.ui.sharing import may_leave
from popsynth.export import downloads
from popsynth.run import Run


def population(bench: Bench) -> None:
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
