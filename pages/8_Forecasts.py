"""The migration forecasts: how good they are, and what drives them."""

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.ui.migration import views
from popsynth.dashboard.ui.migration.opened import needed_evaluation

VIEWS = {
    "Forecasts": views.forecasts,
    "Skill": views.skill,
    "Drivers": views.drivers,
    "Correlations": views.correlations,
    "Synthetic rows": views.synthetic,
}

stored = ui.page(
    "Forecasts",
    lead="Next year's net migration, and how well such forecasts did on rows they never saw.",
)
with ui.guard():
    evaluation = needed_evaluation(stored)
    view = st.segmented_control(
        "View", list(VIEWS), default="Forecasts", required=True, label_visibility="collapsed"
    )
    VIEWS[view](evaluation)
    ui.next_step("Migration what-if", "Move one place's indicators, and see its forecast change.")
