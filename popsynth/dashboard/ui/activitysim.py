"""The column mapping and the rules of the ActivitySim export."""

from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from popsynth.core.pool import Pool
from popsynth.core.schema import MISSING
from popsynth.dashboard.ui.widgets import pick
from popsynth.export.activitysim.mapping import CODES, MAPPED, completed, source_pool
from popsynth.run import Run
from popsynth.study.sections import ActivitySimSettings, Mapped, Ruled

_COLUMNS: dict[Mapped, str] = {
    "home_zone_id": "Home zone",
    "age": "Age",
    "sex": "Sex",
    "income": "Household income",
    "own_income": "Personal income",
    "HHT": "Household type",
    "auto_ownership": "Cars",
}
_RULES: dict[Ruled, str] = {"pemploy": "Work", "pstudent": "Study", "ptype": "Person type"}


def mapping(run: Run, saved: ActivitySimSettings) -> tuple[dict[str, Any], bool]:
    """Draw the form. Return what the planner changed, and whether incomes are settled."""
    pool, levels = _pool(run.folder, run), run.geography.levels
    guessed = completed(ActivitySimSettings(), pool, run)
    shown = completed(saved, pool, run)
    columns: dict[str, str] = {}
    cells = [*st.columns(4), *st.columns(4)]
    for (column, title), cell in zip(_COLUMNS.items(), cells, strict=False):
        words, names = ({}, levels) if column == "home_zone_id" else ({"": "None"}, pool.attributes)
        with cell:
            chosen = pick(f"{title} (`{column}`)", shown.columns[column], words, names)
        if chosen != guessed.columns[column]:
            columns[column] = chosen
    has_income = _has_income(guessed.columns | columns)
    answer = _ask_price_factor(saved) if has_income else _ask_income(saved)
    further = {column: name for column, name in saved.columns.items() if column not in MAPPED}
    offered = [name for name in [*levels, *pool.attributes] if name not in (*MAPPED, *CODES)]
    kept = st.multiselect(
        "Further columns, written as they are",
        list(dict.fromkeys([*further, *offered])),
        list(further),
        placeholder="Choose attributes, or type a column of the sample",
        accept_new_options=True,
    )
    columns |= {column: further.get(column, column) for column in kept}
    *tabs, numbers = st.tabs([*(f"{title} ({name})" for name, title in _RULES.items()), "Numbers"])
    rules = {}
    for ruled, tab in zip(_RULES, tabs, strict=True):
        with tab:
            edited = _rules(ruled, shown)
        if edited != [rule.model_dump() for rule in guessed.rules[ruled]]:
            rules[ruled] = edited
    with numbers:
        values = _values(saved, _has_income(shown.columns))
    if not has_income:
        for_all = {} if answer is None else {MISSING: int(answer)}
        values = {c: own for c, own in (values | {"income": for_all}).items() if own}
    consecutive = st.checkbox(
        "Number households and persons 1, 2, 3 and so on", saved.consecutive_ids
    )
    institutions = st.checkbox(
        "Include residents of institutions, such as prisons and nursing homes", saved.institutions
    )
    return {
        "columns": columns,
        "rules": rules,
        "values": values,
        "consecutive_ids": consecutive,
        "price_factor": answer if has_income else None,
        "institutions": institutions,
    }, answer is not None


def _has_income(columns: dict[str, str]) -> bool:
    return bool(columns["income"] or columns["own_income"])


def _ask_price_factor(saved: ActivitySimSettings) -> float | None:
    st.markdown(
        "**Which year's money does your model read?** ActivitySim's example reads dollars of 2000. "
        "Divide that year's price index by the survey year's, or enter 1 to leave incomes alone."
    )
    return st.number_input(
        "Price factor",
        0.0001,
        None,
        saved.price_factor,
        0.01,
        "%.4f",
        placeholder="Such as 0.55",
        width=240,
    )


def _ask_income(saved: ActivitySimSettings) -> int | None:
    st.warning(
        "**This population has no incomes, and ActivitySim needs them.** Choose their attribute "
        "above, or invent one figure for everyone. No result will then reflect real incomes.",
        icon=":material/warning:",
    )
    figure = saved.values.get("income", {}).get(MISSING)
    return st.number_input(
        "Invented income", value=figure, step=1000, placeholder="Such as 42000", width=240
    )


@st.cache_resource(max_entries=2, show_spinner="Reading the sample's columns")
def _pool(folder: Path, _run: Run) -> Pool:
    return source_pool(_run, ActivitySimSettings())


def _rules(column: Ruled, shown: ActivitySimSettings) -> list[dict[str, Any]]:
    names = {code: f"{code}: {name}" for code, name in CODES[column].items()}
    st.caption("The first rule that a person meets gives the code. An empty condition is everyone.")
    rows = [(names.get(rule.code), rule.where) for rule in shown.rules[column]]
    edited = st.data_editor(
        pd.DataFrame(rows, columns=["Code", "Condition"], dtype="string"),
        column_config={
            "Code": st.column_config.SelectboxColumn(options=list(names.values()), required=True),
            "Condition": st.column_config.TextColumn(width="large"),
        },
        num_rows="dynamic",
        hide_index=True,
        placeholder="",
    )
    codes = {name: code for code, name in names.items()}
    kept = edited.dropna(subset="Code").fillna("")
    return [{"code": codes[code], "where": where.strip()} for code, where in kept.to_numpy()]


def _values(saved: ActivitySimSettings, had_income: bool) -> dict[str, dict[str, int]]:
    st.caption(
        "Only for labels that do not say their number. An age band gives any age in it, and an "
        "income band its middle."
    )
    rows = [(name, *pair) for name, numbers in saved.values.items() for pair in numbers.items()]
    # An income that was invented for everyone must not stay behind to fill the gaps in real ones.
    rows = [row for row in rows if had_income or row[:2] != ("income", MISSING)]
    kinds = {"Column": "string", "Label": "string", "Number": "Int64"}
    edited = st.data_editor(
        pd.DataFrame(rows, columns=list(kinds)).astype(kinds),
        column_config={"Column": st.column_config.SelectboxColumn(options=list(_COLUMNS)[1:])},
        num_rows="dynamic",
        hide_index=True,
        placeholder="",
    )
    values: dict[str, dict[str, int]] = {}
    for column, label, number in edited.fillna({"Label": ""}).dropna().to_numpy():
        values.setdefault(column, {})[label] = int(number)
    return values
