"""The Results page's views of a run."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from popsynth.core.arrays import Floats
from popsynth.core.controls import ControlTable
from popsynth.core.fit import MET_WITHIN
from popsynth.core.metrics.rssz import zone_scores
from popsynth.core.population import RETIRED
from popsynth.dashboard import ui
from popsynth.dashboard.tasks.synthesize import title_of
from popsynth.dashboard.ui import training
from popsynth.dashboard.ui.messages import counted, duration
from popsynth.dashboard.ui.widgets import choose_year
from popsynth.generators.methods import method_named
from popsynth.plots import fit as plots
from popsynth.run import Run, summary
from popsynth.run.weights import weight_spread
from popsynth.run.write import RSSZ_FILE
from popsynth.sharing.screening import without_ids
from popsynth.tables.read import read_table

_MAX_ROWS = 2000
_PREVIEW_ROWS = 200
_NUMBERS = {
    "persons": "Persons",
    "households": "Households",
    "control_error": "Control error",
    "targets": "Cells",
    "met": "Cells met",
    "total": "Target",
    "target": "Target",
    "achieved": "Synthetic",
    "error": "Absolute error",
}
_COLUMNS = {
    **{name: name.capitalize() for name in ("table", "level", "zone", "year", "control", "counts")},
    **{n: st.column_config.NumberColumn(own, format="localized") for n, own in _NUMBERS.items()},
    "error_share": st.column_config.NumberColumn("Relative error", format="percent"),
}
_STAGES = {
    "read": "reading",
    "train": "training",
    "generate": "drawing",
    "allocate": "fitting",
    "write": "writing",
}


def chosen_year(run: Run) -> Run:
    """Show the counts of each target year, if there are several, and return the chosen one."""
    if not run.record.years:
        return run
    rows = pd.DataFrame.from_dict(run.record.years, "index").rename_axis("year").reset_index()
    shown = ["year", "persons", *(["households"] if run.record.households else []), "control_error"]
    _table(rows[shown])
    return _in_year(run.folder, choose_year(run.geography), run)


@st.cache_resource(max_entries=4, show_spinner=False)
def _in_year(folder: Path, year: str, _run: Run) -> Run:
    return _run.in_year(year)


def headline(run: Run) -> None:
    record, tables = run.record, summary.by_table(run)
    met, targets = tables["met"].sum(), tables["targets"].sum()
    simulated = " from simulated data" * run.study.simulated
    when = run.year and f" for {ui.escape(run.year)}"
    lead = f"What was made{simulated}{when}, and how well it fits the controls."
    is_import = not run.has_controls
    with st.container(horizontal=True):
        st.markdown(f":gray[{'What was imported.' if is_import else lead}]", width="stretch")
        st.markdown("[:material/arrow_downward: To the downloads](#download)", width="content")
    sizes = {"Persons": record.persons, "Households": record.households, "Zones": record.zones}
    ui.figures(
        {label: f"{size:,}" for label, size in sizes.items() if size or label == "Persons"}
        | ({} if is_import else {"Targets met": f"{1000 * met // max(targets, 1) / 10:g}%"})
    )
    if is_import:
        st.info(
            "This population was imported as it is. Its controls are unknown, so there is no fit "
            "to show. Compare it with a table of your own on Validate.",
            icon=":material/input:",
        )
    else:
        _verdict(run, met, targets)
    if warnings := sum(problem.severity == "warning" for problem in record.problems):
        text = f"This run has {counted(warnings, 'warning')}, listed under **How it was made**."
        st.markdown(f":orange[:material/warning:] {text}")


def _verdict(run: Run, met: int, targets: int) -> None:
    record = run.record
    if met == targets:
        how = f"to within {MET_WITHIN:g}" if record.control_error else "exactly"
        text = f"Every control is met {how} in every zone: {counted(targets, 'target')} in all."
        st.success(text, icon=":material/check_circle:")
        return
    error = round(record.control_error, 2)
    share = record.control_error / (record.control_total or 1)
    percent = np.format_float_positional(100 * share, 2, fractional=False, trim="-")
    st.warning(
        f"The run misses {targets - met:,} of {counted(targets, 'target')}. The counts are off "
        f"by {error:,.12g} in all, which is {percent}% of their targets. **Missed targets** below "
        "says why.",
        icon=":material/rule:",
    )


def views(run: Run) -> None:
    """Draw the tabs. Only the open one is computed."""
    drawn: dict[str, Callable[[Run], None]] = {}
    if run.has_controls:
        drawn = {"Fit by control": _by_control, "Fit by zone": _by_zone}
        tables = summary.by_table(run)
        if (tables["met"] < tables["targets"]).any():
            drawn["Missed targets"] = _missed
    if RSSZ_FILE in run.record.files:
        drawn["RSSZ"] = _rssz
    drawn |= {"Preview": _preview} if run.has_population else {"Weights": _weights}
    drawn["How it was made"] = _how_made
    for tab, draw in zip(st.tabs(list(drawn), on_change="rerun"), drawn.values(), strict=True):
        if tab.open:
            with tab:
                draw(run)


def _by_control(run: Run) -> None:
    left, right = st.columns(2)
    with left:
        table, achieved = _choose_table(run)
    zone = None
    if len(table.zones) > 1:
        zone = right.selectbox("Zone", table.zones, None, placeholder="All zones together")
    controls = summary.by_control(table, achieved, zone)
    # A lone total is all of itself, whether or not it was met.
    if len(controls) > 1:
        ui.chart(plots.target_shares(controls, table.sum_of or table.counts))
    if len(controls) > plots.MAX_BARS:
        st.caption(f"The largest {plots.MAX_BARS} of {len(controls):,} controls.")
    with st.expander("The numbers", len(controls) == 1, type="compact"):
        _table(controls)
    st.markdown("**All control tables**")
    _table(summary.by_table(run))


def _by_zone(run: Run) -> None:
    with st.columns(2)[0]:
        zones = summary.by_zone(*_choose_table(run))
    if zones["error"].any():
        figure, numbers = st.columns([2, 3], gap="medium")
        with figure:
            ui.chart(plots.zone_errors(zones))
        with numbers:
            _table(zones, height=380)
    else:
        st.markdown("Every zone meets this table exactly.")
        _table(zones)
    st.caption("A zone's error adds up how far each of its cells is from its target.")


def _missed(run: Run) -> None:
    for reason, rows in _misses(run.folder, run.year, run).groupby("reason", sort=False):
        st.markdown(f"**{counted(len(rows), 'target')}:** {ui.escape(reason)}")
        _table(rows[["table", "zone", "control", "target", "achieved"]])


@st.cache_resource(max_entries=4, show_spinner="Finding the reasons")
def _misses(folder: Path, year: str, _run: Run) -> pd.DataFrame:
    return summary.misses(_run)


def _rssz(run: Run) -> None:
    rows = zone_scores(run.population, run.controls, run.achieved)[
        run.geography.by_year()[run.year]
    ]
    counts = rows["status"].value_counts()
    ui.figures({f"Zones: {status}": f"{count:,}" for status, count in counts.items()})
    st.caption("A zone is successful when its relative sum of squared Z scores is below 1.")
    names = _COLUMNS | {"rssz": "RSSZ", "status": "Result"}
    ui.table(rows.sort_values("rssz", ascending=False), column_config=names)


def _preview(run: Run) -> None:
    population = run.population
    if run.is_confidential:
        population = without_ids(population)
    rows = population.rows(np.flatnonzero(population.slots != RETIRED)[:_PREVIEW_ROWS])
    for title, frame in (("Households", rows.households), ("Persons", rows.persons)):
        if frame is not None:
            st.caption(f"{title}: the first {counted(len(frame), 'row')}")
            # A browser would round an id of more than 15 digits.
            ids = dict.fromkeys(frame.select_dtypes("integer").columns, "string")
            ui.table(frame.astype(ids), height=280)


def _weights(run: Run) -> None:
    whole = weight_spread(run.sample, run.weights).iloc[0]
    ui.figures(
        {
            "Smallest weight": f"{whole['min']:,.2f}",
            "Largest weight": f"{whole['max']:,.2f}",
            "Effective sample size": f"{whole['effective_size']:,.0f}",
            "Before weighting": f"{whole['initial_effective_size']:,.0f}",
        }
    )
    st.caption("The first rows, as in the download")
    ui.table(read_table(run.folder / "weights.csv").frame.head(_PREVIEW_ROWS))


def _how_made(run: Run) -> None:
    record = run.record
    times = [f"{_STAGES[stage]} {s:,.2f} s" for stage, s in record.seconds.items() if s]
    method = title_of(run.study) if run.has_sample else method_named(record.method).title
    st.markdown(
        f"**Method:** {method}  \n"
        f"**Time:** {duration(sum(record.seconds.values()))} ({', '.join(times)})  \n"
        f"**Device:** {ui.escape(training.device_name(record.device))}  \n"
        f"**The study's files:** {ui.escape(', '.join(record.inputs))}"
    )
    curves = [{k: v for k, v in point.items() if v is not None} for point in record.curves]
    training.training_curves(curves, key="run")
    ui.problems(record.problems)


def _choose_table(run: Run) -> tuple[ControlTable, Floats]:
    names = [table.name for table in run.controls]
    index = st.selectbox("Control table", range(len(names)), format_func=names.__getitem__)
    return run.controls[index], run.achieved[index]


def _table(frame: pd.DataFrame, **options: object) -> None:
    ui.table(frame.head(_MAX_ROWS).round(6), column_config=_COLUMNS, **options)
    if len(frame) > _MAX_ROWS:
        st.caption(f"The first {_MAX_ROWS:,} of {len(frame):,} rows. fit.csv has every target.")
