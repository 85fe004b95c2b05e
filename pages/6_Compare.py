"""Methods side by side, and target years beside their later surveys."""

import streamlit as st

from popsynth import ui
from popsynth.ui.validation import comparing

VIEWS = {"Methods": comparing.by_method, "Target years": comparing.by_year}

stored = ui.page("Compare", needs="sample", lead="Run several methods or years on this study.")
view = st.segmented_control(
    "View",
    list(VIEWS),
    default="Methods",
    required=True,
    key="view",
    bind="query-params",
    label_visibility="collapsed",
)
with ui.guard():
    VIEWS[view](stored)
