"""One place's forecast, as its indicators are moved."""

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.ui.migration.levers import choose_changes
from popsynth.dashboard.ui.migration.opened import choose_view, needed_evaluation
from popsynth.migration import whatif
from popsynth.plots.migration import waterfall

stored = ui.page("Migration what-if", lead=whatif.NOT_CAUSE)
with ui.guard():
    evaluation = needed_evaluation(stored)
    view = choose_view(evaluation)
    places = whatif.upcoming_rows(evaluation)
    left, right = st.columns([1, 3], gap="medium")
    with left:
        row = st.selectbox("Place", list(places), format_func=places.__getitem__)
        changes = choose_changes(evaluation, row, view)
    with right:
        answer = whatif.what_if(evaluation, row, changes, view=view)
        ui.figures(
            {
                f"Net migration in {answer.year}": f"{answer.forecast:+,.1f}",
                "80% interval": f"{answer.low:+,.0f} to {answer.high:+,.0f}",
                "From your changes": f"{answer.change:+,.1f}",
            }
        )
        ui.problems(answer.notices)
        ui.chart(waterfall(answer))
