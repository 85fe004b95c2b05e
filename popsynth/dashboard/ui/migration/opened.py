"""The finished evaluation that the Migration page's views show."""

from pathlib import Path

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.tasks import migration as task
from popsynth.dashboard.ui import workshop
from popsynth.dashboard.ui.forecast_tables import heading
from popsynth.dashboard.ui.messages import out_of_date
from popsynth.dashboard.workspace import StoredStudy
from popsynth.demo.migration import TOWNS_FILE, ZONES_FILE
from popsynth.migration import summary
from popsynth.migration.evaluation import Evaluation
from popsynth.migration.names import CHOSEN, LEARNT
from popsynth.migration.settings import Settings


def needed_evaluation(stored: StoredStudy) -> Evaluation:
    """Return the study's newest finished evaluation, or give directions and end the page."""
    unfinished = task.unfinished(stored)
    if unfinished and not ui.job_status(unfinished) and unfinished.active:
        st.stop()
    job = task.latest_finished(stored)
    if job is None:
        with ui.empty_state("No forecasts yet", "Train and test on the table.", icon="moving"):
            view_button("Table", "Go to the table")
        st.stop()
    evaluation = _open(job.output)
    table_heading(evaluation.panel.settings)
    if task.is_outdated(job):
        show_out_of_date("Train and test again, under Table.")
    elif unfinished and unfinished != job:
        st.caption("The last training did not finish, so these forecasts are from an earlier one.")
    return evaluation


def show_out_of_date(remedy: str) -> None:
    out_of_date("The table or its settings", remedy)


def view_button(view: str, label: str) -> None:
    """Show a button that leads to another view of this page."""
    st.button(
        label, icon=":material/arrow_forward:", on_click=lambda: st.session_state.update(view=view)
    )


def table_heading(settings: Settings) -> None:
    name = settings.table.name
    heading(f"**{ui.escape(name)}**", is_simulated=name in (TOWNS_FILE, ZONES_FILE))


def choose_model(evaluation: Evaluation) -> str:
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
