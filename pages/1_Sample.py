"""Upload the survey, confirm how it is read, and see what it holds."""

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.ui import sample, shaping

stored = ui.page("Sample", lead="The survey that shows which kinds of people there are.")
with ui.guard():
    files = sample.files(stored)
    if stored is None or not stored.study.sample.persons:
        st.stop()
    if not files:
        sample.reading(stored)
        st.stop()

    read, problems = sample.attempt(stored.study.sample)
    # However much a container holds, the panels below keep their place, and so stay open.
    with st.container():
        st.subheader("How it is read", anchor=False)
        sample.roles(stored, files, read)
        sample.problems(stored, problems)
        if read:
            sample.confidentiality(stored, read)
            ready = "The sample is ready. Now say how many people live in each zone."
            ui.next_step("Controls", f":green[:material/check_circle:] {ready}")
            st.subheader("What it holds", anchor=False)
            sample.attributes(stored, read)
    sample.preview(files)
    sample.reading(stored)
    shaping.shaping(stored, files, read)
    if read:
        shaping.preparing(stored, read.pool)
