"""The Projection page's views: the years ahead, and the test on the past."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from popsynth.core.geography import Geography
from popsynth.core.ranges import Range
from popsynth.dashboard import ui
from popsynth.dashboard.ui.projection.people import make_population
from popsynth.dashboard.ui.validation.parts import written
from popsynth.dashboard.workspace import StoredStudy
from popsynth.demo.history import HISTORY_FILE
from popsynth.errors import InputError
from popsynth.export.downloads import zipped
from popsynth.files import scratch
from popsynth.inputs.zone_shapes import ZoneShapes, zone_shapes
from popsynth.plots import projection as plots
from popsynth.plots.zone_map import zone_map
from popsynth.projection import ages, wording
from popsynth.projection.backtest import TITLES
from popsynth.projection.result import EVERY_AGE, SIDES, Projection
from popsynth.run.rows import write_frame
from popsynth.study.scenario import ProjectedVariant

_AGES = {"All ages": EVERY_AGE, "School age": Range(6, 18), "75+": Range(75, np.inf)}
_OTHER = "Other"
_USUAL_YEARS_AHEAD = 20
_MAX_ZONES_LISTED = 5000


def heading(projection: Projection) -> None:
    history = projection.history
    years = " to ".join(map(str, dict.fromkeys((history.years[0], history.launch))))
    is_simulated = any(file.name == HISTORY_FILE for file in projection.files)
    badge = " :violet-badge[Simulated data]" if is_simulated else ""
    st.markdown(f"From **{len(history.zones):,} zones** in {years}.{badge}")


def ahead(stored: StoredStudy, projection: Projection) -> None:
    history = projection.history
    ui.problems(own for own in projection.problems if own.severity == "warning")
    with st.container(horizontal=True, vertical_alignment="top"):
        year = _choose_year(history.launch, projection.years[-1])
        span = _choose_ages()
        variant: ProjectedVariant = st.segmented_control(
            "Variant",
            list(SIDES),
            default="middle",
            format_func=str.capitalize,
            required=True,
            key="variant",
            help="Low and high put every zone at that end of its own 80% interval.",
            persist_state="session",
        )
        zones, where = _choose_zones(history.zones)
    who = "people" if span == EVERY_AGE else f"people aged {ages.span_label(span)}"
    series = projection.with_year(year).series(zones, span, variant)
    said = wording.headline(series, history.launch, year, f"{who}{where}")
    st.markdown(f"##### {ui.escape(said)}", anchors=False)
    left, right = st.columns([4, 3])
    with left:
        ui.chart(plots.fan(series, history.launch, year), key="fan")
    with right:
        shown = {own: projection.pyramid(own, zones, variant) for own in (history.launch, year)}
        widest = max(projection.pyramid(own, zones).max() for own in projection.steps)
        widest = max(1.1 * widest, shown[year].max())
        ui.chart(plots.pyramid(shown, history.sexes, history.bands, widest), key="pyramid")
    by_zone = projection.by_zone(year, span, variant)
    left, right = st.columns([4, 3])
    with left:
        _growth(stored, by_zone["growth"], f"Growth, {history.launch} to {year} (%)")
    with right:
        make_population(stored, projection, year, variant, span)
        with st.container(horizontal=True, gap="xsmall"):
            table = partial(_zones_csv, by_zone, history.launch, year)
            ui.download("By zone", table, f"{who} in {year}.csv")
            ui.download("The whole projection", partial(_zip, projection, year), "projection.zip")
    st.caption(f"{wording.basis(projection.region, history)} {wording.part_bands(span)}")


def _choose_year(launch: int, last: int) -> int:
    usual = (launch + _USUAL_YEARS_AHEAD + 5) // 10 * 10
    return st.slider(
        "Year", launch + 1, last, usual, key=f"year-{launch}", width=190, persist_state="session"
    )


def _choose_ages() -> Range:
    options = [*_AGES, _OTHER]
    chosen = st.segmented_control(
        "Ages", options, default=options[0], required=True, key="ages", persist_state="session"
    )
    if chosen != _OTHER:
        return _AGES[chosen]
    first, last = st.slider(
        "From and to", 0, 100, (18, 64), key="span", width=200, persist_state="session"
    )
    return Range(first, last + 1 if last < 100 else np.inf)


def _choose_zones(zones: pd.Index) -> tuple[list[str] | None, str]:
    """Which are chosen, and words for them. A very long list gives way to typing."""
    key = f"zones-{len(zones)}-{zones[0]}"
    chosen = st.multiselect(
        "Zones",
        zones[:_MAX_ZONES_LISTED].tolist(),
        key=key,
        placeholder="All",
        accept_new_options=len(zones) > _MAX_ZONES_LISTED,
        select_all=False,
        width=190 if len(max(zones[:_MAX_ZONES_LISTED], key=len)) < 7 else 520,
        persist_state="session",
    )
    if not (inside := [zone for zone in chosen if zone in zones]):
        return None, ""
    return inside, f" in {inside[0] if len(inside) == 1 else f'{len(inside):,} zones'}"


def _growth(stored: StoredStudy, growth: "pd.Series[float]", title: str) -> None:
    path, zones = stored.study.geography.shapes, growth.index
    shapes = path and _shapes(path, int(pd.util.hash_pandas_object(zones).sum()), zones)
    if not shapes:
        ui.chart(plots.growth_bars(growth, title), key="growth")
        st.caption("For a map, give these zones' shapes on the Controls page.")
        return
    values = growth.reindex(list(shapes.zones))
    figure = zone_map(shapes, values.to_numpy(), title, centred=True)
    ui.chart(figure.update_layout(height=440), key="growth-map")


@st.cache_resource(max_entries=2, ttl="1h", show_spinner="Reading the shapes")
def _shapes(path: Path, key: int, _zones: pd.Index) -> ZoneShapes | None:
    """None if the study's shapes are of other zones."""
    try:
        zones = pd.DataFrame({"zone": pd.Categorical(_zones, _zones)})
        return zone_shapes(path, Geography(zones, np.ones(len(zones))))
    except InputError:
        return None


def _zones_csv(by_zone: pd.DataFrame, launch: int, year: int) -> bytes:
    names = {"before": f"count in {launch}", "count": f"count in {year}", "growth": "growth (%)"}
    with scratch() as folder:
        frame = by_zone.round(1).rename(columns=names).reset_index().astype({"zone": "category"})
        write_frame(frame, folder / "zones.csv")
        return (folder / "zones.csv").read_bytes()


def _zip(projection: Projection, year: int) -> bytes:
    with scratch() as folder:
        projection.with_year(year).save(folder / "projection")
        return zipped(folder / "projection")


def test(projection: Projection) -> None:
    backtest = projection.backtest
    opening, _, figures = wording.verdict(backtest, projection.history).partition(". ")
    show, icon = (st.success, "verified") if backtest.has_skill else (st.warning, "warning")
    show(
        f"**{ui.escape(opening.rstrip('.'))}.**  \n{ui.escape(figures)}", icon=f":material/{icon}:"
    )
    if not backtest.misses:
        return
    ui.chart(plots.errors_by_horizon(backtest.by_horizon[list(TITLES)].rename(columns=TITLES)))
    st.caption(
        "The error adds up the misses of every zone, age and sex. Constant shares scales all zones "
        "alike. Hamilton-Perry repeats each zone's last change in each cohort. Each test knew the "
        "history up to its launch, and after that only the region's figures."
    )
    scores = backtest.scores
    columns = {"From": scores["launch"].astype(str), "To": scores["year"].astype(str)}
    columns |= {f"{title} (%)": scores[name].map("{:.2f}".format) for name, title in TITLES.items()}
    columns["Inside the 80% interval"] = scores["coverage"].map("{:.0%}".format)
    written(pd.DataFrame(columns))
