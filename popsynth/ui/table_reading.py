"""How a marginal table was read, as a preview that the planner can correct."""

from typing import Any

import streamlit as st
from pydantic import ValidationError

from popsynth.tables.layout import Layout, Question
from popsynth.tables.marginals import Marginals
from popsynth.ui.messages import escape
from popsynth.ui.widgets import table

_ROWS_SHOWN = 500
_MOST_OPTIONS = 2_000
_MOST_BUTTONS = 4
_GUESS = "Work it out"


def table_reading(marginals: Marginals | None, layout: Layout, *, key: str) -> Layout:
    """Show the reading and its questions, and return the layout as the planner changed it.

    `marginals` is None if the file could not be read, when the corrections may be the way out.
    """
    # Other corrections make other widgets, so that none keeps a choice that no longer applies.
    key = f"{key}-{hash(layout.model_dump_json())}"
    changes: dict[str, Any] = {}
    if marginals:
        for number, question in enumerate(marginals.questions):
            changes |= _ask(question, f"{key}-question-{number}")
        _preview(marginals)
    with st.popover("Correct the reading", icon=":material/edit:", key=f"{key}-popover"):
        labels, sheet = (
            st.tabs(["Zones and labels", "Sheet and numbers"])
            if marginals
            else (None, st.container())
        )
        if marginals and labels:
            with labels:
                changes |= _correct_labels(marginals, layout, key)
        with sheet:
            changes |= _correct_sheet(marginals, layout, key)
        if st.button("Undo all corrections", key=f"{key}-undo", disabled=layout == Layout()):
            return Layout()
    try:
        return layout.updated(changes)
    except ValidationError:
        st.error("Write the cells as in a spreadsheet, such as A5:H40.", icon=":material/error:")
        return layout


def _ask(question: Question, key: str) -> dict[str, Any]:
    with st.container(border=True):
        st.markdown(f":orange[:material/help:] **{escape(question.text)}**")
        if len(question.answers) > _MOST_BUTTONS:
            chosen = st.selectbox(
                "Your answer", list(question.answers), index=None, key=key, width=320
            )
        else:
            with st.container(horizontal=True):
                clicked = [a for a in question.answers if st.button(escape(a), key=f"{key}-{a}")]
            chosen = next(iter(clicked), None)
    return dict(question.answers[chosen]) if chosen else {}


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
    changes: dict[str, Any] = {"keep": {}, "totals": {}}
    names = [*marginals.labels.columns, ""]
    zone = marginals.zone or ""
    chosen = st.selectbox(
        "The zones are in",
        names,
        names.index(zone),
        format_func=lambda name: name or "None: the table is for the whole area",
        key=f"{key}-zone",
    )
    if chosen != zone:
        changes["zone"] = chosen
    for name, choices in marginals.choices.items():
        if name in marginals.details or name not in names or len(choices) < 2:
            continue
        for setting, label, now, empty in (
            ("totals", "Totals in", marginals.totals.get(name, []), "None"),
            ("keep", "Read only these of", layout.keep.get(name, []), "All"),
        ):
            picked = st.multiselect(
                f"{label} {escape(name)}",
                list(dict.fromkeys([*choices[:_MOST_OPTIONS], *now])),
                now,
                placeholder=empty,
                accept_new_options=len(choices) > _MOST_OPTIONS,
                key=f"{key}-{setting}-{name}",
            )
            if picked != now:
                changes[setting][name] = picked or (None if setting == "keep" else [])
    return {setting: value for setting, value in changes.items() if value != {}}


def _correct_sheet(marginals: Marginals | None, layout: Layout, key: str) -> dict[str, Any]:
    def pick(label: str, setting: str, options: dict[Any, str]) -> object:
        now = getattr(layout, setting)
        options = {None: _GUESS} | ({now: str(now)} if now else {}) | options
        index = list(options).index(now)
        return st.selectbox(
            label, options, index, options.__getitem__, key=f"{key}-{setting}", placeholder=_GUESS
        )

    chosen = {}
    if sheets := marginals.sheets if marginals else ():
        chosen["sheet"] = pick("Sheet", "sheet", dict(zip(sheets, sheets, strict=True)))
    area = st.text_input(
        "Cells, with the header", layout.area or "", placeholder="Such as A5:H40", key=f"{key}-area"
    )
    chosen["area"] = area.replace(" ", "") or None
    chosen["header_rows"] = pick("Rows in the header", "header_rows", {n: str(n) for n in range(9)})
    values = st.multiselect(
        "Columns of counts",
        layout.values or [],
        layout.values,
        placeholder="Type their names or letters",
        accept_new_options=True,
        key=f"{key}-values",
    )
    chosen["values"] = values or None
    chosen["decimal"] = pick(
        "Decimal mark", "decimal", {".": "Point: 1,234.5", ",": "Comma: 1.234,5"}
    )
    chosen["dash"] = pick("A dash means", "dash", {"zero": "Zero", "unknown": "Unknown"})
    chosen["scale"] = pick("The counts are in", "scale", {1: "Ones", 1000: "Thousands"})
    return {name: value for name, value in chosen.items() if value != getattr(layout, name)}
