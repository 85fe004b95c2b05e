"""Pick a method and a seed, start a run, and follow it."""

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.ui import method, project, runs

lead = "Choose a method and start. The run goes on in the background, and then Results opens."
stored = ui.page("Synthesize", needs="sample", lead=lead)
with ui.guard():
    current, others = runs.split(stored)
    runs.under_way(stored, current)
    if opened := stored.study.project:
        ui.problems(opened.notes)
    busy = any(job.active for job in current)
    with st.expander("Start another run", icon=":material/add:") if busy else st.container():
        method.start_form(stored)
    with ui.guard(stop=False):  # A damaged run must still be listed, to be deleted.
        project.repopulate_form(stored)
    runs.earlier(others)
if any(job.output.exists() for job in others):
    ui.next_step("Results", "See how well a run fits its controls, and download the people.")
