"""The zones on the Controls page: levels, sample area and map."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from popsynth.core.geography import Geography
from popsynth.dashboard import ui
from popsynth.dashboard.ui.table_reading import ENCODING_WORDS
from popsynth.dashboard.ui.widgets import GUESS, key_of, pick
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import InputError, Problem
from popsynth.inputs import Review
from popsynth.inputs.study_area import wider_zones
from popsynth.inputs.zone_shapes import ZoneShapes, zone_shapes

_WHOLE_SAMPLE = "The whole sample"


def shapes_of(review: Review) -> tuple[ZoneShapes | None, Sequence[Problem]]:
    path, zones = review.study.geography.shapes, review.geography
    if path is None or zones is None:
        return None, []
    try:
        rows = pd.util.hash_pandas_object(zones.zones).sum() if zones.levels else 0
        shapes = _joined(path, (*zones.levels, str(rows)), zones)
    except InputError as error:
        return None, error.problems
    return shapes, shapes.problems


@st.cache_resource(max_entries=2, ttl="1h", show_spinner="Reading the shapes")
def _joined(path: Path, key: tuple[str, ...], _zones: Geography) -> ZoneShapes:
    return zone_shapes(path, _zones)


def geography(stored: StoredStudy, review: Review, shapes: ZoneShapes | None) -> None:
    left, right = st.columns(2) if shapes else (st.container(), None)
    with left:
        _levels(review)
        settings = review.study.geography
        key = key_of(stored, settings)
        chosen = _study_area(review, key) | _sample_area(review, key) | _crosswalk(review, key)
        if changes := {k: value for k, value in chosen.items() if value != getattr(settings, k)}:
            stored.update(geography=changes)
            st.rerun()
    if shapes and right:
        with right:
            ui.chart(_map(review, shapes))


def _map(review: Review, shapes: ZoneShapes) -> object:
    """Shade the shapes by the first control on their level, so that a wrong join stands out."""
    from popsynth.plots.zone_map import zone_map

    values, title = np.full(len(shapes.zones), np.nan), ""
    for table in (c.table for c in review.controls if c.table.level == shapes.level):
        sums = np.append(table.targets.sum(axis=1), np.nan)
        values[shapes.row_of_zone], title = sums[table.row_of_zone], f"Total of {table.name}"
        # Each target year overwrites the one before, so the map shows the last.
        if review.geography and (years := review.geography.year_labels):
            title += f" in {years[-1]}"
        break
    figure = zone_map(shapes, values, title).update_layout(height=400)
    return figure if title else figure.update_traces(marker_showscale=False)


def _levels(review: Review) -> None:
    if (zones := review.geography) is None:
        return
    rows = [
        {
            "Level": level,
            "Zones": zones.zones[level].nunique(),
            "Such as": zones.zones[level].iloc[0],
            "Controls": sum(control.table.level == level for control in review.controls),
        }
        for level in zones.levels
    ]
    ui.table(pd.DataFrame(rows), width="content")


def _study_area(review: Review, key: str) -> dict[str, object]:
    now = review.study.geography.only
    offered = wider_zones(review.crosswalk or review.geography)
    only = st.multiselect(
        "Study area",
        list(dict.fromkeys([*now, *offered])),
        now,
        placeholder="All the zones in the files",
        accept_new_options=True,
        select_all=False,
        help="To make only part of the region, pick zones or type a code or a name.",
        key=f"only-{key}",
    )
    return {"only": only}


def _sample_area(review: Review, key: str) -> dict[str, object]:
    settings, zones = review.study.geography, review.geography
    if zones is None or review.sample is None or not review.study.sample.persons:
        return {}
    guess = f"{GUESS}: {zones.sample_area or _WHOLE_SAMPLE.lower()}"
    words = {None: guess if settings.sample_area is None else GUESS, "": _WHOLE_SAMPLE}
    label = "Sample area, whose records a zone draws on"
    chosen: dict[str, object] = {}
    chosen["sample_area"] = pick(
        label, settings.sample_area, words, zones.levels, key=f"area-{key}"
    )
    if settings.sample_area:
        columns = [column.name for column in review.sample.columns]
        label = "The sample's column for that level"
        chosen["sample_column"] = pick(
            label, settings.sample_column, {None: GUESS}, columns, key=f"column-{key}"
        )
    if zones.sample_area or settings.borrow_from:
        wider = [level for level in zones.levels if level != zones.sample_area]
        words = {None: "Nowhere", "": _WHOLE_SAMPLE}
        label = "Empty and thin cells borrow records from"
        chosen["borrow_from"] = pick(label, settings.borrow_from, words, wider, key=f"borrow-{key}")
    return chosen


def _crosswalk(review: Review, key: str) -> dict[str, object]:
    settings = review.study.geography
    if settings.crosswalk is None:
        return {}
    columns = review.crosswalk.levels if review.crosswalk else []
    with st.expander("The crosswalk's columns", icon=":material/view_column:"):
        hint = "For zones that straddle others: each row's part of its zone."
        words = {None: GUESS, "": "None"}
        share = pick(
            "Column of shares", settings.share, words, columns, key=f"share-{key}", help=hint
        )
        now = settings.levels or columns
        levels = st.multiselect(
            "Levels", now, now, key=f"levels-{key}", help="Clear it to use all."
        )
        encoding = pick("Encoding", settings.encoding, ENCODING_WORDS, key=f"encoding-{key}")
    kept = settings.levels if levels == now else levels or None
    return {"share": share, "encoding": encoding, "levels": kept}
