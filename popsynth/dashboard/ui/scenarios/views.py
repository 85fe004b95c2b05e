"""The preview: base and scenario side by side."""

from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st

from popsynth.core.geography import Geography
from popsynth.core.zone_matching import select_zones
from popsynth.dashboard import ui
from popsynth.dashboard.ui import workshop
from popsynth.dashboard.ui.messages import counted
from popsynth.dashboard.ui.scenarios.bench import Bench
from popsynth.dashboard.ui.scenarios.levers import TITLES
from popsynth.dashboard.ui.widgets import choose_year
from popsynth.inputs.zone_shapes import ZoneShapes, zone_shapes
from popsynth.plots import scenario_bars
from popsynth.plots import scenarios as plots
from popsynth.plots.theme import CONFIG
from popsynth.scenarios.edits import changed_zones, with_cells, with_variants, with_zones
from popsynth.scenarios.preview import Preview
from popsynth.scenarios.selection import categories_of, choices, pair_shown
from popsynth.scenarios.shifts import HOUSEHOLD_SIZE, SET, Shifts, side_by_side

_CHANGED, _ALL = "The changed zones", "All zones"
_MAX_PLACES = 2000


def views(bench: Bench, view: Preview) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        maps = ["Map"] if bench.baseline.study.geography.shapes else []
        name = st.segmented_control(
            "View",
            ["Shifts", *maps, "Controls", "Intervals", "Compare"],
            default="Shifts",
            required=True,
            key="scenario-view",
            label_visibility="collapsed",
        )
        year = choose_year(view.baseline.geography)
        level, labels = _look_at(view) if name != "Compare" else (None, [])
    # One container whether or not there are problems, so that the figures below stay in place.
    with st.container():
        ui.problems(view.problems)
    if name == "Compare":
        _compare(bench, year)
        return
    geography = view.baseline.geography
    shifts = Shifts(view, select_zones(geography, labels, level) & geography.by_year()[year])
    _headline(shifts)
    if name == "Map":
        _map(bench, shifts, year)
    elif name == "Controls":
        _grid(bench, shifts, level, labels, year)
    elif name == "Intervals":
        _intervals(bench, shifts)
    else:
        _shifts(shifts)


def _look_at(view: Preview) -> tuple[str | None, list[str]]:
    levels = choices(view.baseline.geography, [])
    places = [(level, label) for level in reversed(levels) for label in levels[level]]
    place: Any = st.selectbox(
        "Look at",
        [_CHANGED, _ALL, *places[:_MAX_PLACES]],
        format_func=lambda place: place if isinstance(place, str) else " ".join(place),
        key="look-at",
        label_visibility="collapsed",
    )
    if isinstance(place, str):
        return None, changed_zones(view) if place == _CHANGED else []
    return place[0], [place[1]]


def _headline(shifts: Shifts) -> None:
    with st.container(horizontal=True, gap="medium"):
        for name, base, scenario in shifts.headline().itertuples():
            digits = _digits(name)
            change = round(scenario - base, digits)
            st.metric(
                name,
                f"{scenario:,.{digits}f}",
                f"{change:+,.{digits}f}" if change and (base or not digits) else None,
                "off",
                width="content",
            )
        hint = f"The share of the base's {shifts.view.baseline.unit} that stay, under the same ids."
        st.metric("Kept", f"{shifts.kept():.1%}", help=hint, width="content")


def _digits(name: str) -> int:
    return 2 if name == HOUSEHOLD_SIZE else 0


def _shifts(shifts: Shifts) -> None:
    if (cells := shifts.pyramid()) is not None:
        st.html(scenario_bars.pyramid(cells))
    if shifts.view.baseline.pool.attributes:
        st.html(scenario_bars.shift_bars(shifts.attributes()))
    if not shifts.headline()["base"].any():
        st.caption("Nobody lived here, so the shares are set against the whole base run.")


def _intervals(bench: Bench, shifts: Shifts) -> None:
    from popsynth.estimates import wording
    from popsynth.estimates.prepared import prepared
    from popsynth.estimates.previews import shift_intervals

    if not bench.run.has_survey:
        st.info(f"{wording.why_no_survey(bench.run)} There are no intervals.")
        return
    with st.spinner("Working out the intervals"):
        found = shift_intervals(prepared(bench.run, ui.open_study().study.references), shifts)
    st.markdown(wording.changes(found.totals))
    st.html(scenario_bars.shift_bars(found.attributes))
    st.caption(
        "The whiskers are 90% intervals of the change. A pale bar's interval holds 0, so it is no "
        "clear change. The controls and the numbers that levers set are taken as true."
    )
    if any(lever.kind == "projection" for lever in bench.scenario.levers):
        st.caption("To add the projection's own error, make the population and open Explore.")


def _map(bench: Bench, shifts: Shifts, year: str) -> None:
    baseline, levers = shifts.view.baseline, bench.scenario.levers
    path = baseline.study.geography.shapes
    assert path is not None
    shapes = _shapes(path, bench.baseline.geography)
    category = st.selectbox(
        "Show the change in",
        [None, *categories_of(baseline.pool)],
        format_func=lambda pair: pair_shown(baseline.pool, pair) if pair else "Persons",
        placeholder="Persons",
    )
    # A new zone has no shape, and is drawn with the one that it is modelled on.
    change = shifts.by_place(shapes.row_of_zone[baseline.models], year, category)
    event = st.plotly_chart(
        plots.change_map(shapes, change, "Change (points)" if category else "Change (persons)"),
        key=f"map-{bench.key}",
        on_select="rerun",
        config=CONFIG | {"modeBarButtonsToRemove": ["autoScale2d", "sendChartToCloud"]},
    )
    ui.problems(problem for problem in shapes.problems if problem.severity == "warning")
    points = event.selection.points
    picked = [shapes.zones[point["customdata"]] for point in points if "customdata" in point]
    if bench.scenario.new_zones:
        st.caption("A new zone is counted with the zone that it is modelled on.")
    if not picked:
        st.caption("Click zones (Shift for more), or draw around them, to put a lever on them.")
        return
    options = {f"{at + 1}. {TITLES[lever.kind]}": at for at, lever in enumerate(levers)}
    label = f"Use {counted(len(picked), 'picked zone')} for"
    if title := st.menu_button(
        label, [*options, "A new lever"], key=f"use-{bench.key}", type="primary"
    ):
        bench.change(levers=with_zones(bench.scenario, options.get(title), shapes.level, picked))


@st.cache_resource(max_entries=workshop.for_everyone(2), ttl="1h", show_spinner=False)
def _shapes(path: Path, _geography: Geography) -> ZoneShapes:
    return zone_shapes(path, _geography)


def _grid(bench: Bench, shifts: Shifts, level: str | None, labels: list[str], year: str) -> None:
    tables = shifts.view.baseline.controls
    controls = {
        t.name: t for t in tables if len(t.rows_in(shifts.view.baseline.geography.by_year()[year]))
    }
    name = st.selectbox("Control table", list(controls))
    cells = shifts.cells(controls[name])
    grid = cells.assign(scenario=cells["scenario"].round(), pinned=cells["source"] == SET)
    number = st.column_config.NumberColumn
    edited = st.data_editor(
        grid,
        hide_index=True,
        height=min(38 + 35 * len(grid), 600),
        column_order=["cell", "base", "scenario", "pinned", "source"],
        disabled=["cell", "base", "source"],
        column_config={
            "cell": "Cell",
            "base": number("Base", format="localized"),
            "scenario": number("Scenario", format="localized", min_value=0, required=True),
            "pinned": "Pinned",
            "source": "Source",
        },
        key=f"grid-{bench.key}-{hash((name, year, *labels))}",
    )
    st.caption("Type a number to set it, or pin one so that other levers leave it as it is.")
    typed = edited["scenario"] != grid["scenario"]
    if (changed := edited[typed | (edited["pinned"] != grid["pinned"])]).size:
        values = changed["scenario"].where(changed["pinned"] | typed, np.nan)
        numbers = dict(zip(changed["label"], values, strict=True))
        levers = with_cells(bench.scenario, name, level, labels, year, numbers)
        if levers != bench.scenario.levers:
            bench.change(levers=levers)
        st.info("Another lever sets that number. Change or remove the lever to free it.")


def _compare(bench: Bench, year: str) -> None:
    names = bench.shelf.names()
    picked = st.multiselect("Scenarios to compare", list(names), list(names)[:4], names.__getitem__)
    saved = [bench.shelf.load(key).updated(name=names[key]) for key in picked]
    views: dict[str, Preview] = {}
    for name, scenario in with_variants(saved).items():
        with ui.guard(stop=False):
            views[name] = bench.preview(scenario)
    if views:
        headline, points = side_by_side(views, year)
        table = headline.T.round({name: _digits(name) for name in headline.index})
        columns = dict.fromkeys(table.columns, st.column_config.NumberColumn(format="localized"))
        ui.table(table.reset_index(names="All zones"), column_config=columns)
        ui.chart(plots.scenario_dots(points))
