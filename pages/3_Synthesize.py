"""Pick a method and a seed, start a run, and follow it."""

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.tasks import synthesize
from popsynth.dashboard.ui import method, project, runs

lead = "Choose a method and start. The run goes on in the background, and then Results opens."
stored = ui.page("Synthesize", needs="sample", lead=lead)
with ui.guard():
    current, others = runs.split(stored)
    runs.under_way(stored, current)
    if opened := stored.study.project:
        ui.problems(opened.notes)
    busy = any(job.active for job in current)
    # The controls of an imported population are for some of its zones, and seldom for a new one.
    imported = synthesize.has_import(stored)
    changing = st.container() if imported else None
    label = "Make a whole new population" if imported else "Start another run"
    with st.expander(label, icon=":material/add:") if busy or imported else st.container():
        method.start_form(stored)
    # A damaged run must still be listed, to be deleted.
    with changing or st.container(), ui.guard(stop=False):
        project.repopulate_form(stored, expanded=imported)
    runs.earlier(others)
if any(job.output.exists() for job in others):
    ui.next_step("Results", "See how well a run fits its controls, and download the people.")
