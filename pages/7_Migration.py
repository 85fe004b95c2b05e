"""A table of places and years, and the training of forecasts on it."""

import streamlit as st

from popsynth import ui
from popsynth.tasks import migration as task
from popsynth.ui.migration import setup

stored = ui.page("Migration", lead="Forecast places' net migration, and learn how far to trust it.")
with ui.guard():
    setup.choose_table()
    draft = task.draft(stored) if stored else None
    if stored is None or draft is None:
        st.stop()
    setup.table_heading(draft)
    settings = setup.choose_settings(stored, draft)
    job = task.latest(stored)
    ready = setup.is_usable(settings) and not (job and job.active)
    if st.button(
        "Train and test", type="primary", icon=":material/play_arrow:", disabled=not ready
    ):
        task.start(stored, settings)
        st.rerun()
    if job and ui.job_status(job):
        ui.next_step("Forecasts", f"The forecasts from {ui.escape(job.record.title)} are ready.")
