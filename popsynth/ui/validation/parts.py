"""What the views share: a run's validation kept in memory, and tables with their reading aids."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import streamlit as st

from popsynth import ui
from popsynth.run import Run
from popsynth.validation import Validation
from popsynth.validation.overview import Topic
from popsynth.validation.wording import as_text

_MOST_WRITTEN_OUT = 24


def validation_of(run: Run) -> Validation:
    return _validation(run.folder, run)


def choose_view(names: list[str]) -> str:
    """Only the chosen view is worked out, and the address keeps it."""
    return st.segmented_control(
        "View",
        names,
        default=names[0],
        required=True,
        key="view",
        bind="query-params",
        label_visibility="collapsed",
    )


def heading(text: str) -> None:
    st.markdown(f"#### {ui.escape(text)}", anchors=False)


def table(frame: pd.DataFrame) -> None:
    """A short table is written out in full; a long one scrolls and sorts."""
    if len(frame) > _MOST_WRITTEN_OUT:
        ui.table(frame.round(4))
    else:
        written(frame)


def written(frame: pd.DataFrame) -> None:
    text = as_text(frame).map(ui.escape).rename(columns=ui.escape)
    st.table(text, border="horizontal", hide_index=True)


def reading_aids(aids: Mapping[str, str]) -> None:
    st.caption("  \n".join(f"**{name}.** {ui.escape(text)}" for name, text in aids.items()))


def show(topic: Topic) -> None:
    heading(topic.heading)
    table(topic.table)
    reading_aids(topic.aids)


@st.cache_resource(max_entries=6, ttl="1h", show_spinner=False)
def _validation(folder: Path, _run: Run) -> Validation:
    return Validation(_run)
