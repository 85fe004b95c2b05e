"""The Migration page's first view: from a table to a finished training."""

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.tasks import migration as task
from popsynth.dashboard.ui.migration import setup
from popsynth.dashboard.ui.migration.opened import show_out_of_date, view_button
from popsynth.dashboard.workspace import StoredStudy
from popsynth.migration.settings import Settings


def needed_table(stored: StoredStudy | None) -> tuple[StoredStudy, Settings]:
    """The study with its settings, or else a request for a table and the end of the page."""
    settings = None
    with ui.guard(stop=False):
        settings = task.draft(stored) if stored else None
    if stored is None or settings is None:
        st.markdown(":gray[Forecast places' net migration, and learn how far to trust it.]")
        setup.choose_table(stored)
        setup.show_example()
        st.stop()
    return stored, settings


def set_up_and_train(stored: StoredStudy, settings: Settings) -> None:
    setup.table_heading(settings)
    with st.container():
        setup.choose_columns(stored, settings)
        job = task.unfinished(stored)
        ready = setup.is_usable(stored, settings) and not (job and job.active)
    if st.button(
        "Train and test", type="primary", icon=":material/play_arrow:", disabled=not ready
    ):
        task.start(stored, settings)
        st.rerun()
    with st.container():
        if job is None or ui.job_status(job):
            _show_finished(stored)
    setup.choose_options(stored, settings)
    with st.expander("Use another table"):
        setup.choose_table(stored)


def _show_finished(stored: StoredStudy) -> None:
    if (job := task.latest_finished(stored)) is None:
        return
    if task.is_outdated(job):
        show_out_of_date("Train and test again to bring the forecasts up to date.")
        return
    with st.container(horizontal=True, vertical_alignment="center", key="next-step"):
        st.markdown(f"The forecasts from {ui.escape(job.record.title)} are ready.", width="stretch")
        view_button("Forecasts", "See the forecasts")
