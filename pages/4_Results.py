"""How well a run fits its controls, what it made, and the downloads."""

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.ui import downloads, exports, results, sharing
from popsynth.dashboard.ui.state import run_name

run = ui.page("Results", needs="run")
with ui.guard():
    shown = results.chosen_year(run)
    results.headline(shown)
    results.views(shown)
    st.subheader("Download", anchor="download")
    if sharing.may_leave(run):
        downloads.downloads(run, run_name(Job.of(run)))
        if run.has_population and run.has_sample:
            sharing.panel(run)
        exports.exports(run)
if run.has_population and run.has_sample:
    ui.next_step("Validate", "Check whether this population can be trusted, beyond its controls.")
