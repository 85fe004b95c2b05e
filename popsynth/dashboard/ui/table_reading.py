"""Shows how a control table was read, and lets the planner correct it."""

from typing import Any

import streamlit as st

from popsynth.dashboard.ui.messages import escape
from popsynth.dashboard.ui.widgets import GUESS, pick, table
from popsynth.errors import InputError, Problem, Remedy
from popsynth.tables.layout import Layout
from popsynth.tables.marginals import Marginals
from popsynth.tables.text import ENCODINGS

_ROWS_SHOWN = 500
_MAX_OPTIONS = 2_000
_MAX_BUTTONS = 4
ENCODING_WORDS: dict[Any, str] = {None: GUESS} | ENCODINGS
_CHOICES: dict[str, tuple[str, dict[Any, str]]] = {
    "header_rows": ("Rows in the header", {rows: str(rows) for rows in range(9)}),
    "encoding": ("Encoding", ENCODINGS),
    "decimal": ("Decimal mark", {".": "Point: 1,234.5", ",": "Comma: 1.234,5"}),
    "dash": ("A dash means", {"zero": "Zero", "unknown": "Unknown"}),
    "scale": ("The counts are in", {1: "Ones", 1000: "Thousands"}),
}


def table_reading(marginals: Marginals | None, layout: Layout, *, key: str) -> Layout:
    """Show the reading and its questions, and return the layout as the planner changed it.

    `marginals` is None if the file could not be read, which a correction may mend.
    """
    # The key changes with the layout, so that no widget keeps a choice that no longer applies.
    key = f"{key}-{hash(layout.model_dump_json())}"
    changes: dict[str, Any] = {}
    if marginals:
        for number, question in enumerate(marginals.questions):
            if answer := _ask(question, f"{key}-question-{number}"):
                return answer.applied(layout)
        _preview(marginals)
    with st.expander("Correct the reading", icon=":material/edit:"):
        if marginals:
            changes |= _correct_labels(marginals, layout, key)
        changes |= _correct_sheet(marginals, layout, key)
        if st.button("Undo all corrections", key=f"{key}-undo", disabled=layout == Layout()):
            return Layout()
    try:
        return layout.updated(changes)
    except InputError:
        st.error("Write the cells as in a spreadsheet, such as A5:H40.", icon=":material/error:")
        return layout


def _ask(question: Problem, key: str) -> Remedy | None:
    answers = {answer.title: answer for answer in question.remedies}
    with st.container(border=True):
        st.markdown(f":orange[:material/help:] **{escape(question.cause)}**")
        if len(answers) > _MAX_BUTTONS:
            chosen = st.selectbox("Your answer", list(answers), index=None, key=key, width=320)
        else:
            with st.container(horizontal=True):
                clicked = [a for a in answers if st.button(escape(a), key=f"{key}-{a}")]
            chosen = next(iter(clicked), None)
    return answers[chosen] if chosen else None


def _preview(marginals: Marginals) -> None:
    st.markdown("  \n".join(map(escape, marginals.summary())))
    frame = marginals.tidy(_ROWS_SHOWN).drop(columns=list(marginals.fixed), errors="ignore")
    frame["is_total"] = frame["is_total"].map({True: "Total: not counted", False: "Count"})
    frame.loc[frame["count"].isna(), "is_total"] = "Unknown"
    frame["source_cell"] = [marginals.place(cell) for cell in range(len(frame))]
    names = {
        "zone": "Zone",
        "count": st.column_config.NumberColumn("Number", format="localized"),
        "is_total": "Read as",
        "source_cell": "In the file",
    }
    table(frame, column_config=names, height=250 if len(frame) > 6 else "auto")
    if len(marginals.values) > _ROWS_SHOWN:
        st.caption(f"These are the first {_ROWS_SHOWN} cells.")


def _correct_labels(marginals: Marginals, layout: Layout, key: str) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    zone, names = marginals.zone or "", list(marginals.labels.columns)
    words = {"": "None: the table is for the whole area"}
    chosen = pick("The zones are in", zone, words, names, key=f"{key}-zone", width=360)
    if chosen != zone:
        changes["zone"] = chosen
    for name, choices in marginals.choices.items():
        if name not in names or len(choices) < 2:
            continue
        if name in marginals.details and name not in {*marginals.totals, *layout.keep}:
            continue
        totals, keep = st.columns(2)
        for column, setting, label, now, empty in (
            (totals, "totals", "Totals in", marginals.totals.get(name, []), "None"),
            (keep, "keep", "Labels to read in", layout.keep.get(name, []), "All"),
        ):
            picked = column.multiselect(
                f"{label} {escape(name)}",
                list(dict.fromkeys([*choices[:_MAX_OPTIONS], *now])),
                now,
                placeholder=empty,
                accept_new_options=len(choices) > _MAX_OPTIONS,
                key=f"{key}-{setting}-{name}",
            )
            if picked != now:
                changes[setting] = {name: picked or (None if setting == "keep" else [])}
    return changes


def _correct_sheet(marginals: Marginals | None, layout: Layout, key: str) -> dict[str, Any]:
    first, second = st.columns(2)
    area = first.text_input(
        "Cells, with the header", layout.area or "", placeholder="Such as A5:H40", key=f"{key}-area"
    )
    values = second.multiselect(
        "Columns of counts",
        layout.values or [],
        layout.values,
        placeholder="Type their names or letters",
        accept_new_options=True,
        key=f"{key}-values",
    )
    chosen: dict[str, Any] = {"area": area.replace(" ", "") or None, "values": values or None}
    sheets = {sheet: sheet for sheet in marginals.sheets} if marginals else {}
    choices = ({"sheet": ("Sheet", sheets)} if sheets else {}) | _CHOICES
    with st.container(horizontal=True):
        for setting, (label, words) in choices.items():
            now = getattr(layout, setting)
            chosen[setting] = pick(label, now, {None: GUESS} | words, key=f"{key}-{setting}")
    return {name: value for name, value in chosen.items() if value != getattr(layout, name)}
