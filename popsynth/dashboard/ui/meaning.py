"""The Sample page's corrections to what an attribute means."""

from typing import Any

import pandas as pd
import streamlit as st

from popsynth.core.pool import Pool
from popsynth.core.schema import MISSING, NUMERIC, Attribute, ColumnSettings, Type
from popsynth.core.words import Role
from popsynth.dashboard.ui.widgets import key_of, pick
from popsynth.dashboard.workspace import StoredStudy
from popsynth.inputs.sample.edits import with_column

TYPES: dict[Type, str] = {
    "category": "Category",
    "ordered": "Ordered category",
    "integer": "Whole number",
    "amount": "Amount",
}
ROLES: dict[Role, str] = {
    "age": "Age",
    "sex": "Sex",
    "income": "Income",
    "household_size": "Household size",
    "employment": "Employment",
    "student": "Student",
    "vehicles": "Vehicles",
    "group_quarters": "Group-quarters type",
}
_MAX_LABELLED = 60
_OFFERED_AT_EACH_END = 150


def correct(stored: StoredStudy, pool: Pool) -> Attribute:
    """Pick an attribute, save any change to its meaning, and return it."""
    columns = stored.study.sample.columns
    first, second, third = st.columns(3)
    name = first.selectbox("Look at or correct", pool.attributes, key=f"attribute-{stored.id}")
    attribute, stated = pool.schema[name], columns.get(name, ColumnSettings())
    key = key_of(stored, (name, attribute.type, attribute.role, columns))
    now = {"type": attribute.type, "role": attribute.role or "", "missing": stated.missing}
    chosen: dict[str, Any] = {}
    with second:
        hint = "Numbers come back as numbers. Codes, such as those of occupations, are categories."
        chosen["type"] = pick("Type", now["type"], TYPES, key=f"type-{key}", help=hint)
    with third:
        hint = "Matching, scenarios and exports find the age, the sex and so on by their roles."
        chosen["role"] = pick(
            "Role", now["role"], {"": "None", **ROLES}, key=f"role-{key}", help=hint
        )
    known = attribute.categories.drop(MISSING, errors="ignore")
    ends = [*known[:_OFFERED_AT_EACH_END], *known[-_OFFERED_AT_EACH_END:]]
    chosen["missing"] = st.multiselect(
        "Codes that mean missing or not applicable",
        list(dict.fromkeys([*stated.missing, *ends])),
        stated.missing,
        key=f"missing-{key}",
        placeholder="Such as -9 or 999",
        accept_new_options=True,
        select_all=False,
        help="They become missing values, so no range, band, sum or mean takes them in.",
    )
    changes = {setting: value for setting, value in chosen.items() if value != now[setting]}
    if 0 < len(known) <= _MAX_LABELLED:
        changes |= _labels_and_order(attribute, stated, known.tolist(), key)
    if changes:
        stored.change(
            lambda study: study.updated(sample=with_column(study.sample, name, **changes))
        )
        st.rerun()
    return attribute


def _labels_and_order(
    attribute: Attribute, stated: ColumnSettings, known: list[str], key: str
) -> dict[str, Any]:
    is_ordered = attribute.type not in NUMERIC
    title = "Labels and order" if is_ordered else "Labels"
    if not (fold := st.expander(title, type="compact", key="labels", on_change="rerun")).open:
        return {}
    with fold, st.form(f"labels-{key}", border=False):
        st.caption(
            "Say what each code stands for, such as Female or 25-44. Controls may then use it."
        )
        before = pd.DataFrame(
            {
                "Value": known,
                "Label": [attribute.labels.get(value, "") for value in known],
                "Position": range(1, len(known) + 1),
            }
        )
        after = st.data_editor(
            before,
            hide_index=True,
            disabled=["Value"],
            column_order=["Value", "Label", *(["Position"] if is_ordered else [])],
            column_config={"Position": st.column_config.NumberColumn(required=True)},
            placeholder="",
        )
        if not st.form_submit_button("Save the labels"):
            return {}
    typed = zip(known, after["Label"].fillna("").str.strip(), strict=True)
    order = after.sort_values("Position", kind="stable")["Value"].tolist()
    return {
        "labels": {value: label for value, label in typed if label},
        "order": stated.order if order == known else order,
    }
