"""Each lever's widgets. They return the settings that they show."""

from collections.abc import Sequence
from functools import partial
from typing import Any, get_args

import pandas as pd
import streamlit as st

from popsynth.core.schema import shown
from popsynth.dashboard import ui
from popsynth.dashboard.ui.widgets import pick
from popsynth.errors import InputError, Problem, listing
from popsynth.migration.unit import may_be_rate
from popsynth.scenarios.baseline import Baseline
from popsynth.scenarios.lever_files import read_forecast, usual_ages, years_in
from popsynth.scenarios.selection import categories_of, groups_of, pair_shown
from popsynth.study.scenario import (
    Development,
    Grow,
    Lever,
    Migration,
    MoversUnit,
    Pin,
    Projected,
    ProjectedVariant,
    Share,
    TableLever,
)

Settings = dict[str, Any]


def fields(baseline: Baseline, lever: Lever, key: str) -> Settings:
    match lever:
        case Grow():
            return _grow(baseline, lever, key)
        case Share():
            return _share(baseline, lever, key)
        case Development():
            return _development(baseline, lever, key)
        case Migration():
            return _migration(baseline, lever, key)
        case Projected():
            st.caption(f"The ages that were projected{f' for {lever.year}' if lever.year else ''}.")
            variant = _switch("Variant", get_args(ProjectedVariant), lever.variant, key)
            headship = _slider("Rates of heading a household (%)", -15, 15, lever.headship, key)
            return {"variant": variant, "headship": headship}
        case Pin():
            attributes = baseline.pool.attributes
            return {
                "attribute": pick("Keep the shares of", lever.attribute, {}, attributes, key=key)
            }
        case TableLever():
            st.caption(ui.escape(lever.file.name))
            if years := [int(year) for year in years_in(baseline, lever.file)]:
                return {"year": pick("Year", lever.year or years[-1], {}, years, key=key)}
    return {}


def where(lever: Lever, zones: dict[str, list[str]], key: str) -> Settings:
    """Draw the choice of zones. Level only filters them, so the lever stays until one is picked."""
    if not zones:
        return {}
    has_them = (level for level, labels in zones.items() if {*lever.zones} <= {*labels})
    level = lever.level or next(has_them, next(iter(zones)))
    row, chosen = st.container(horizontal=True, gap="xsmall"), level
    if len(zones) > 1:
        with row:
            chosen = pick("Level", level, {}, zones, key=f"level-{key}", width=105)
    selected = lever.zones if chosen == level else []
    options = list(dict.fromkeys([*zones.get(chosen, []), *selected]))
    empty = f"Still {listing(lever.zones, most=2)}" if lever.zones and chosen != level else "All"
    picked = row.multiselect(
        "Zones", options, selected, key=f"zones-{chosen}-{key}", placeholder=empty, select_all=False
    )
    if chosen == level:
        return {"zones": picked}
    return {"zones": picked, "level": chosen} if picked else {}


def when(baseline: Baseline, lever: Lever, key: str) -> Settings:
    """Draw the choice of target year, unless the lever's file has years of its own."""
    years = [int(year) for year in baseline.geography.by_year() if year.isdecimal()]
    if not years or isinstance(lever, Projected):
        return {}
    if isinstance(lever, TableLever) and lever.file.is_file() and years_in(baseline, lever.file):
        return {}
    return {"year": pick("Year", lever.year, {None: "Each year"}, years, key=f"year-{key}")}


def _switch(label: str, options: Sequence[str], value: str, key: str) -> str:
    return st.segmented_control(
        label,
        options,
        default=value,
        required=True,
        key=f"{label}-{key}",
        label_visibility="collapsed",
    )


def _slider(label: str, low: float, high: float, value: float, key: str) -> float:
    """Draw a slider whose ends stretch to include a value that came from a file."""
    ends = float(min(low, value)), float(max(high, value))
    return st.slider(label, *ends, float(value), 0.5, "%g", f"{label}-{key}")


def _grow(baseline: Baseline, lever: Grow, key: str) -> Settings:
    ways, counts = ("By percent", "By number"), lever.counts
    with st.container(horizontal=True, gap="xsmall"):
        way = _switch("Way", ways, ways[lever.percent is None], key)
        if baseline.pool.has_households:
            counts = _switch("Unit", ("households", "persons"), counts, key)  # type: ignore[assignment]
    if way == ways[0]:
        percent = _slider("Change (%)", -100, 100, lever.percent or 0, key)
        return {"percent": percent, "number": None, "counts": counts}
    number = st.number_input("Change", value=lever.number or 0.0, step=50.0, format="%g", key=key)
    return {"percent": None, "number": number, "counts": counts}


def _share(baseline: Baseline, lever: Share, key: str) -> Settings:
    pool, row = baseline.pool, st.container(horizontal=True, gap="xsmall")
    with row:
        attribute = pick("Attribute", lever.attribute, {}, pool.attributes, key=key)
    labels = list(groups_of(pool, attribute)) if attribute in pool.attributes else []
    selected = lever.categories if attribute == lever.attribute else labels[-1:]
    categories = row.multiselect(
        "Categories",
        list(dict.fromkeys([*labels, *selected])),
        selected,
        pool.schema[attribute].label_of if labels else shown,
        f"categories-{attribute}-{key}",
        select_all=False,
    )
    if not categories:
        raise InputError(Problem("No category is chosen.", "Choose one, or remove this lever."))
    settings = {"attribute": attribute, "categories": categories}
    ways = "Set it", "Shift it"
    if _switch("Way", ways, ways[lever.percent is None], key) == ways[0]:
        percent = _slider("Share (%)", 0, 100, 30 if lever.percent is None else lever.percent, key)
        return settings | {"percent": percent, "points": None}
    points = _slider("Shift (points)", -30, 30, lever.points or 0, key)
    return settings | {"percent": None, "points": points}


def _development(baseline: Baseline, lever: Development, key: str) -> Settings:
    pool, label = baseline.pool, baseline.unit.capitalize()
    homes = st.number_input(label, 0.0, value=lever.households, step=50.0, format="%g", key=key)
    given = {(name, label): p for name, mix in lever.mix.items() for label, p in mix.items()}
    pairs = st.multiselect(
        "Of which",
        list(dict.fromkeys([*categories_of(pool), *given])),
        list(given),
        partial(pair_shown, pool),
        f"mix-{key}",
        placeholder="As in the zone",
        select_all=False,
    )
    mix: dict[str, dict[str, float]] = {}
    for name, label in pairs:
        title = ui.escape(f"{pair_shown(pool, (name, label))} (%)")
        mix.setdefault(name, {})[label] = _slider(title, 0, 100, given.get((name, label), 50), key)
    return {"households": homes, "mix": mix}


def _migration(baseline: Baseline, lever: Migration, key: str) -> Settings:
    forecast = read_forecast(lever.file)
    st.caption(ui.escape(lever.file.name))
    variants = list(dict.fromkeys([*forecast.columns, lever.variant]))
    variant = _switch("Variant", variants, lever.variant, key)
    places = list(forecast.index)
    place = pick("Place", lever.place, {None: "Each place is a zone"}, places, key=f"place-{key}")
    left, right = st.columns(2)
    years = left.number_input(
        "Years", min(lever.years, 1.0), value=lever.years, step=1.0, format="%g", key=key
    )
    with right:
        now = lever.unit or (None if may_be_rate(forecast["forecast"]) else "persons")
        unset = {} if now else {None: "Choose a unit"}
        unit = pick("Counted in", now, unset, get_args(MoversUnit), key=f"unit-{key}")
        unit = lever.unit if unit == now else unit
    ages = _ages(baseline, lever, key)
    return {"variant": variant, "place": place, "years": years, "unit": unit, "ages": ages}


def _ages(baseline: Baseline, lever: Migration, key: str) -> dict[str, float]:
    usual = usual_ages(baseline)
    # The grid keeps its edits only while it is given the same table.
    ages = st.session_state.setdefault(f"first-ages-{key}", lever.ages or usual)
    if not ages:
        return {}
    with st.expander("The movers' ages"):
        edited = st.data_editor(
            pd.DataFrame({"Age": list(ages), "Movers (%)": list(ages.values())}),
            hide_index=True,
            disabled=["Age"],
            column_config={"Movers (%)": st.column_config.NumberColumn(min_value=0, required=True)},
            key=f"ages-{key}",
        )
    chosen = dict(zip(ages, edited["Movers (%)"].fillna(0).tolist(), strict=True))
    return {} if chosen == usual else chosen
