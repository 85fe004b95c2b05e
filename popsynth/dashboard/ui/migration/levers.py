"""The inputs with which a planner moves one place's indicators."""

import math

import streamlit as st

from popsynth.dashboard import ui
from popsynth.migration import whatif
from popsynth.migration.evaluation import Evaluation


def choose_changes(evaluation: Evaluation, row: int, view: str) -> dict[str, float]:
    """The indicators that were moved, which may go beyond the training range."""
    turn = st.session_state.setdefault("levers", 0)
    changes = {}
    levers = whatif.levers(evaluation, row, view)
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
