"""What the views share: choosing a view or an attribute, and tables with their reading aids."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from popsynth.dashboard import ui
from popsynth.validation.overview import Topic
from popsynth.validation.wording import as_text

_MAX_WRITTEN_OUT = 24


def choose_view(questions: Mapping[str, str]) -> str:
    """A row of views under the question that the chosen one answers. The address keeps it."""
    lead = st.empty()
    view = st.segmented_control(
        "View",
        list(questions),
        default=next(iter(questions)),
        required=True,
        key="view",
        bind="query-params",
        label_visibility="collapsed",
    )
    lead.markdown(f":gray[{questions[view]}]")
    return view


def choose_attribute(names: Sequence[str], **options: Any) -> str:
    """The choice stays as the planner goes from view to view."""
    return str(st.selectbox("Attribute", names, key="attribute", persist_state="page", **options))


def heading(text: str) -> None:
    st.markdown(f"#### {ui.escape(text)}", anchors=False)


def table(frame: pd.DataFrame) -> None:
    """A short table is written out in full; a long one scrolls and sorts."""
    if len(frame) <= _MAX_WRITTEN_OUT:
        written(frame)
        return
    numbers = frame.select_dtypes("number").items()
    formats = {name: st.column_config.NumberColumn(format=_format(n)) for name, n in numbers}
    ui.table(frame, column_config=formats)


def written(frame: pd.DataFrame) -> None:
    text = as_text(frame).map(ui.escape).rename(columns=ui.escape)
    st.table(text, border="horizontal", hide_index=True)


def reading_aids(aids: Mapping[str, str]) -> None:
    st.caption("\n".join(f"- **{name}.** {ui.escape(text)}" for name, text in aids.items()))


def show(topic: Topic) -> None:
    heading(topic.heading)
    table(topic.table)
    reading_aids(topic.aids)


def _format(numbers: "pd.Series[float]") -> str:
    """The same decimals all down a column, so that its points line up."""
    whole = (numbers.dropna() % 1 == 0).all()
    return f"%,.{0 if whole else 4 if numbers.abs().max() <= 1 else 2}f"
