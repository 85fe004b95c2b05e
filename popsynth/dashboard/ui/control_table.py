"""One control table on the Controls page: its matching, its options and its reading."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from popsynth.core.controls import DEFAULT_IMPORTANCE
from popsynth.core.pool import Pool
from popsynth.core.schema import shown
from popsynth.dashboard import ui
from popsynth.dashboard.ui.controls import apply, remove_button
from popsynth.dashboard.ui.table_reading import table_reading
from popsynth.dashboard.ui.widgets import GUESS, key_of, pick
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import Remedy, listing
from popsynth.inputs import Review
from popsynth.inputs.controls import edits
from popsynth.inputs.controls.label_column import LabelColumn
from popsynth.inputs.controls.source import Source
from popsynth.tables.words import HEADS

_MAX_OFFERED = 1000
_COVERAGE = {
    None: GUESS,
    True: "Make none: it counts everyone",
    False: "Make them too: it is of a subset",
}


def details(stored: StoredStudy, review: Review) -> None:
    """Show one table. As errors are mended, move on to the next table that has one."""
    sources = {source.name: source for source in review.sources}
    key = f"table-{stored.id}"
    files = {error.file for error in review.errors}
    faulty = next((name for name in sources if sources[name].settings.file.name in files), None)
    turned = faulty and faulty != st.session_state.get(f"faulty-{key}")
    st.session_state[f"faulty-{key}"] = faulty
    if turned or st.session_state.get(key) not in sources:
        st.session_state[key] = faulty or next(iter(sources))
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            source = sources[st.selectbox("Look at one table", list(sources), key=key)]
            remove_button(stored, source, "Remove this table")
        key = key_of(stored, (source.name, review.study))
        matching, options, reading = st.tabs(["Matching", "Options", "How the file is read"])
        with matching:
            changes = [_matching(review, source, key)]
        with options:
            changes.append(_options(review, source, key))
        with reading:
            changes.append(_reading(review, source, key))
    if change := next(filter(None, changes), None):
        with ui.guard():
            apply(stored, review.study, change)
        st.rerun()


def _matching(review: Review, source: Source, key: str) -> Remedy | None:
    if cells := source.settings.cells:
        frame = pd.DataFrame(cell.model_dump() for cell in cells)
        ui.table(frame.rename(columns=str.capitalize))
        return None
    dimensions = review.dimensions.get(source)
    if dimensions is None or review.pool is None or review.sample is None:
        st.caption("Its labels are matched once the sample and this file can be read.")
        return None
    if not dimensions:
        st.caption("The table has one number a zone, so there are no labels to match.")
    unread = [c.name for c in review.sample.columns if c.use == "left out"]
    changes = [_dimension(source, d, review.pool, unread, f"{key}-{d.name}") for d in dimensions]
    return next(filter(None, changes), None)


def _dimension(
    source: Source, dimension: LabelColumn, pool: Pool, unread: list[str], key: str
) -> Remedy | None:
    name, options = dimension.name, [*pool.attributes, *unread, ""]
    attribute = st.selectbox(
        f"Sample attribute for **{'the columns' if name == HEADS else ui.escape(name)}**",
        options,
        None if dimension.attribute is None else options.index(dimension.attribute),
        lambda option: option or "None: ignore it, and add up its rows",
        placeholder="Choose an attribute",
        width=360,
        key=f"attribute-{key}",
    )
    if attribute is not None and attribute != dimension.attribute:
        return source.setting("", attributes=source.settings.attributes | {name: attribute})
    if not attribute:
        st.caption(ui.escape(f"Its labels are {listing(map(shown, dimension.totals))}."))
        return None
    known = [pool.schema[attribute].label_of(own) for own in pool.categories(attribute)]
    st.caption(
        ui.escape(f"The sample's {attribute} has {listing(known, most=12)}.")
        + " Double-click under Sample values to pick them, or to type a range such as 18 to 64."
    )
    before = edits.matching_table(source, dimension, pool)
    share = st.column_config.NumberColumn(format="percent")
    with st.form(f"matching-{key}", border=False):
        after = st.data_editor(
            before,
            hide_index=True,
            placeholder="",
            disabled=[edits.LABEL, edits.TABLE_SHARE, edits.SAMPLE_SHARE],
            column_config={
                edits.USE: st.column_config.CheckboxColumn(width=60, pinned=True),
                edits.VALUES: st.column_config.MultiselectColumn(
                    options=known[:_MAX_OFFERED], accept_new_options=True, width="large"
                ),
                edits.TABLE_SHARE: share,
                edits.SAMPLE_SHARE: share,
            },
            key=f"labels-{key}",
        )
        saved = st.form_submit_button("Save the matching")
    return edits.matching_edits(source, dimension, pool, before, after) if saved else None


def _options(review: Review, source: Source, key: str) -> Remedy | None:
    settings = source.settings
    others = [other.name for other in review.sources if other is not source]
    levels = review.crosswalk.levels if review.crosswalk else []
    attributes = review.pool.attributes if review.pool else []
    chosen: dict[str, object] = {}

    def choose(
        name: str, label: str, words: Mapping[Any, str], names: list[str], hint: str = ""
    ) -> None:
        now = getattr(settings, name)
        chosen[name] = pick(label, now, words, names, key=f"{name}-{key}", help=hint or None)

    what, where, trust = st.columns(3)
    with what:
        units = {None: GUESS, "households": "Households", "persons": "Persons"}
        choose("counts", "It counts", units, [])
        choose("sum_of", "Its numbers are sums of", {None: "Nothing"}, attributes)
        choose("mean_of", "Or means of", {None: "Nothing"}, attributes)
    with where:
        choose("level", "Its level", {None: GUESS}, levels)
        chosen["year"] = st.number_input(
            "Target year",
            value=settings.year,
            step=1,
            placeholder="Every year",
            help="Give each year's table its year to make several years in one run.",
            key=f"year-{key}",
        )
        subset = st.text_input(
            "It covers only",
            settings.where or "",
            placeholder="Everyone",
            help="For a table of a subset, such as `AGE >= 16`.",
            key=f"where-{key}",
        )
        chosen["where"] = subset.strip() or None
    with trust:
        hint = "The table that you trust where totals disagree."
        choose("scale_to", "Scale its totals to", {None: "No other table"}, others, hint)
        chosen["importance"] = st.number_input(
            "Importance",
            min(settings.importance or 1.0, 1.0),
            value=settings.importance,
            step=100.0,
            format="%g",
            placeholder=f"{DEFAULT_IMPORTANCE:g}",
            help="Where controls conflict, the more important one is met more closely.",
            key=f"importance-{key}",
        )
        choose("covers_all", "Sample categories in no label", _COVERAGE, [])
    changes = {name: value for name, value in chosen.items() if value != getattr(settings, name)}
    if changes.get("sum_of") or changes.get("mean_of"):
        changes = {"sum_of": None, "mean_of": None} | changes
    if settings.leave_out:
        left = listing(label for labels in settings.leave_out.values() for label in labels)
        if st.button(ui.escape(f"Put back {left}"), f"restore-{key}", icon=":material/undo:"):
            changes["leave_out"] = {}
    return source.setting("", **changes) if changes else None


def _reading(review: Review, source: Source, key: str) -> Remedy | None:
    if source.settings.cells:
        st.caption("The study names this file's columns one by one, under Matching.")
        return None
    layout = source.settings.layout
    chosen = table_reading(review.marginals.get(source), layout, key=f"reading-{key}")
    return source.setting("", layout=chosen) if chosen != layout else None
