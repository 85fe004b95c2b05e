"""The finished evaluation that the result pages show."""

from pathlib import Path

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.tasks import migration as task
from popsynth.dashboard.ui import workshop
from popsynth.dashboard.ui.migration.setup import table_heading
from popsynth.dashboard.workspace import StoredStudy
from popsynth.migration import summary
from popsynth.migration.evaluation import Evaluation
from popsynth.migration.names import CHOSEN, LEARNT


def needed_evaluation(stored: StoredStudy | None) -> Evaluation:
    """The study's newest finished evaluation, or else directions and the end of the page."""
    newest = task.latest(stored) if stored else None
    if newest and not ui.job_status(newest) and newest.active:
        st.stop()
    job = task.latest_finished(stored) if stored else None
    if job is None:
        with ui.empty_state("No forecasts yet", "Give a table of places and years.", icon="moving"):
            ui.link("Migration", "Go to Migration")
        st.stop()
    evaluation = _open(job.output)
    table_heading(evaluation.panel.settings)
    if newest and newest.id != job.id:
        st.caption("The last training did not finish, so these forecasts are from an earlier one.")
    return evaluation


def show_verdict(evaluation: Evaluation, split: str, size: str = "all") -> None:
    skill, text = summary.verdict(evaluation, split, size)
    show, icon = (st.success, "verified") if skill else (st.warning, "warning")
    opening, _, figures = text.partition(". ")
    show(f"**{ui.escape(opening)}.**  \n{ui.escape(figures)}", icon=f":material/{icon}:")


def choose_view(evaluation: Evaluation) -> str:
    """Where a naive forecast was chosen, offer a look at the best learnt model too."""
    if LEARNT not in evaluation.forecasters:
        return CHOSEN
    st.info(f"The forecast is {summary.made_with(evaluation)}, which no indicator moves.")
    if not st.toggle("Look at the best learnt model instead", key="learnt"):
        return CHOSEN
    st.warning(
        f"{summary.made_with(evaluation, LEARNT)} showed no skill on held-out rows. "
        "What follows describes that model, and is no guide to migration."
    )
    return LEARNT


@st.cache_resource(max_entries=workshop.for_everyone(2), show_spinner="Opening the forecasts")
def _open(folder: Path) -> Evaluation:
    evaluation = Evaluation.open(folder)
    # This loads the model and its library now, so that the first what-if does not wait for them.
    _ = evaluation.forecasts
    return evaluation
