"""One place's forecast, as a planner moves its indicators."""

import math

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.ui.migration.opened import choose_model
from popsynth.migration import whatif
from popsynth.migration.evaluation import Evaluation
from popsynth.plots.migration import waterfall


def what_if(evaluation: Evaluation) -> None:
    st.caption(whatif.NOT_CAUSE)
    view, unit = choose_model(evaluation), evaluation.unit
    places = whatif.upcoming_rows(evaluation)
    left, right = st.columns([1, 3], gap="medium")
    with left:
        row = st.selectbox("Place", list(places), format_func=places.__getitem__)
        changes = _choose_changes(evaluation, row, view)
    with right:
        answer = whatif.what_if(evaluation, row, changes, view=view)
        ui.figures(
            {
                f"Net migration in {answer.year}": f"{answer.forecast:+{unit.fine}}",
                "80% interval": f"{answer.low:+{unit.coarse}} to {answer.high:+{unit.coarse}}",
                "From your changes": f"{answer.change:+{unit.fine}}",
            }
        )
        ui.problems(answer.notices)
        ui.chart(waterfall(answer, unit))


def _choose_changes(evaluation: Evaluation, row: int, view: str) -> dict[str, float]:
    """The indicators that were moved, which may go beyond the training range."""
    turn = st.session_state.setdefault("levers", 0)
    changes = {}
    levers = whatif.indicator_ranges(evaluation, row, view)
    with st.container(height=560 if len(levers) > 6 else "content", border=True):
        for name, value, least, most in levers.itertuples():
            known = None if math.isnan(value) else value
            moved = st.number_input(
                ui.escape(name),
                value=known,
                step=10.0 ** math.floor(math.log10((most - least) / 10 or 1)),
                format="%0.10g",
                key=f"lever-{id(evaluation)}-{row}-{name}-{turn}",
                help=f"From {least:,.10g} to {most:,.10g} in training.",
                placeholder="Unknown",
            )
            if moved is not None and moved != known:
                changes[name] = moved
    st.button(
        "Reset",
        icon=":material/replay:",
        disabled=not changes,
        on_click=lambda: st.session_state.update(levers=turn + 1),
    )
    return changes
