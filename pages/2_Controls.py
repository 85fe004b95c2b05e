"""Upload the zones' counts, and see what was understood and what is wrong, before anything runs."""

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.ui import control_table, controls, zones
from popsynth.dashboard.ui.state import review_of

stored = ui.page("Controls", needs="study", lead="How many people of each kind live in each zone.")
with ui.guard():
    controls.uploads(stored)
    if not stored.study.controls and not controls.size(stored):
        st.stop()

    review = review_of(stored.study)
    controls.keep_apart(stored, review)
    shapes, shape_problems = zones.shapes_of(review)
    # However many problems there are, the tabs below keep their place, and so stay open.
    with st.container():
        st.subheader("Checks", anchor=False)
        controls.checks(stored, review, [*review.problems, *shape_problems])
    if review.sources:
        st.subheader("What was understood", anchor=False)
        controls.overview(review)
        control_table.details(stored, review)
    settings = review.study.geography
    if settings.crosswalk or settings.only or (review.geography and review.geography.levels):
        st.subheader("Zones", anchor=False)
        zones.geography(stored, review, shapes)
