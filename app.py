"""The home page."""

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.ui import home

ui.page("Home")
with ui.guard():
    home.welcome()
    home.steps()
    st.subheader("Your studies", anchor=False)
    home.recent_studies()
    home.open_from_zip()
