"""Pick a method and a seed, start a run, and follow it."""

import streamlit as st

from popsynth import ui
from popsynth.ui import method, runs

stored = ui.page("Synthesize", needs="sample", lead="Choose how the population is made, and start.")
runs.under_way(stored)
method.start_form(stored)
if runs.earlier(stored):
    ui.next_step("Results", "See how well a run fits its controls, and download the people.")
else:
    st.caption("The run goes on in the background. Its results open as soon as it has finished.")
