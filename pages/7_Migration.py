"""A table of places and years, and the training of forecasts on it."""

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.tasks import migration as task
from popsynth.dashboard.ui.migration import setup

stored = ui.page("Migration", lead="Forecast places' net migration, and learn how far to trust it.")
with ui.guard():
    settings = task.draft(stored) if stored else None
    if stored is None or settings is None:
        setup.choose_table(stored)
        setup.show_example()
        st.stop()
    setup.table_heading(settings)
    with st.container():
        setup.choose_columns(stored, settings)
        job = task.latest(stored)
        ready = setup.is_usable(settings) and not (job and job.active)
    if st.button(
        "Train and test", type="primary", icon=":material/play_arrow:", disabled=not ready
    ):
        task.start(stored, settings)
        st.rerun()
    with st.container():
        if job and ui.job_status(job):
            title = ui.escape(job.record.title)
            ui.next_step("Forecasts", f"The forecasts from {title} are ready.")
    setup.choose_options(stored, settings)
    with st.expander("Use another table"):
        setup.choose_table(stored)
