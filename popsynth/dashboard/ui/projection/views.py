"""The Projection page's views: the years ahead, and the test on the past."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from popsynth.core.geography import Geography
from popsynth.core.ranges import Range
from popsynth.dashboard import ui
from popsynth.dashboard.ui import forecast_tables
from popsynth.dashboard.ui.projection.people import make_population
from popsynth.dashboard.ui.projection.tables import show_problems
from popsynth.dashboard.ui.state import review_of
from popsynth.dashboard.ui.validation.parts import written
from popsynth.dashboard.workspace import StoredStudy
from popsynth.demo.history import HISTORY_FILE
from popsynth.errors import InputError, listing
from popsynth.export.downloads import zipped
from popsynth.files import scratch
from popsynth.inputs.crosswalk import read_crosswalk
from popsynth.inputs.zone_shapes import ZoneShapes, zone_shapes
from popsynth.plots import projection as plots
from popsynth.plots.zone_map import zone_map
from popsynth.projection import ages, wording
from popsynth.projection.backtest import TITLES
from popsynth.projection.districts import districts_of
from popsynth.projection.result import EVERY_AGE, SIDES, Projection
from popsynth.run.rows import csv_bytes
from popsynth.study.scenario import ProjectedVariant
from popsynth.study.study import Study

# School age stops at 14, because in a college town ages 15-19 are mostly students.
_AGES = {"All ages": EVERY_AGE, "School age": Range(5, 15), "75+": Range(75, np.inf)}
_OTHER, _ZONE = "Other", "zone"
_KEPT: dict[str, Any] = {"persist_state": "session"}
_USUAL_YEARS_AHEAD = 20
_MAX_ZONES_LISTED = 5000


def heading(projection: Projection) -> None:
    history = projection.history
    years = " to ".join(map(str, dict.fromkeys((history.years[0], history.launch))))
    forecast_tables.heading(
        f"From **{len(history.zones):,} zones** in {years}.",
        is_simulated=any(file.name == HISTORY_FILE for file in projection.files),
    )


def ahead(stored: StoredStudy, projection: Projection) -> None:
    history, launch = projection.history, projection.history.launch
    show_problems(stored, (own for own in projection.problems if own.severity == "warning"))
    with st.container(horizontal=True, vertical_alignment="top"):
        year = _choose_year(launch, projection.years[-1])
        span = _choose_ages(history.bands)
        variant: ProjectedVariant = st.segmented_control(
            "Variant",
            list(SIDES),
            default="middle",
            format_func=str.capitalize,
            required=True,
            key="variant",
            help="Low and high put every zone at that end of its own 80% interval.",
            **_KEPT,
        )
        districts = _choose_level(stored, history.zones)
        zones, where = _choose_zones(history.zones, districts)
    who = "people" if span == EVERY_AGE else f"people aged {ages.span_label(span)}"
    series = projection.with_year(year).series(zones, span, variant)
    said = wording.headline(series, launch, year, f"{who}{where}")
    st.markdown(f"##### {ui.escape(said)}", anchors=False)
    by_area = projection.by_zone(year, span, variant, districts=districts)
    table = _with_titles(by_area, launch, year)
    if districts is not None:
        left, right = st.columns(2, vertical_alignment="center")
        with left:
            ui.chart(plots.by_area(by_area, launch, year), key="districts")
        with right:
            forms = dict.fromkeys(table.columns[1:], "%,.0f") | {"growth (%)": "%+.1f"}
            config = {name: st.column_config.NumberColumn(format=f) for name, f in forms.items()}
            ui.table(table, column_config=config)
    left, right = st.columns([4, 3])
    with left:
        ui.chart(plots.fan(series, launch, year), key="fan")
        if districts is None:
            _zone_chart(stored, by_area, launch, year)
    with right:
        shown = {own: projection.pyramid(own, zones, variant) for own in (launch, year)}
        widest = max(projection.pyramid(own, zones).max() for own in projection.steps)
        widest = max(1.1 * widest, shown[year].max())
        ui.chart(plots.pyramid(shown, history.sexes, history.bands, widest), key="pyramid")
        make_population(stored, projection, year, variant, span, by_area.index.name)
        with st.container(horizontal=True, gap="xsmall"):
            label = f"By {ui.escape(by_area.index.name)}"
            ui.download(label, partial(csv_bytes, table), f"{who} in {year}.csv")
            ui.download("The whole projection", partial(_zip, projection, year), "projection.zip")
    st.caption(f"{wording.basis(projection.region, history)} {wording.WHOLE_BANDS}")


def _choose_year(launch: int, last: int) -> int:
    usual = (launch + _USUAL_YEARS_AHEAD + 5) // 10 * 10
    return st.slider("Year", launch + 1, last, usual, key=f"year-{launch}", width=135, **_KEPT)


def _choose_ages(bands: list[str]) -> Range:
    """Offer whole bands only: part of one would be a guess, and would differ from Explore's."""
    top = (len(bands) - 1) * ages.WIDTH
    options = [*(name for name, span in _AGES.items() if span.low <= top), _OTHER]
    chosen = st.segmented_control(
        "Ages", options, default=options[0], required=True, key=f"ages-{top}", **_KEPT
    )
    if chosen != _OTHER:
        return _AGES[chosen]
    ends = st.select_slider(
        "From and to", bands, (bands[1], bands[3]), key=f"span-{top}", width=220, **_KEPT
    )
    first, last = (bands.index(band) * ages.WIDTH for band in ends)
    return Range(first, last + ages.WIDTH if last < top else np.inf)


def _choose_level(stored: StoredStudy, zones: pd.Index) -> "pd.Series[str] | None":
    """Return each zone's district at the chosen level, or None for the zones themselves."""
    study = stored.study
    key = study.model_dump_json(include={"geography", "controls"}), _digest(zones)
    if not (levels := _levels(key, study, zones)):
        return None
    name = st.selectbox(
        "For each", [_ZONE, *levels], key=f"level-{'-'.join(levels)}", width=115, **_KEPT
    )
    return levels.get(name)


@st.cache_resource(max_entries=4, ttl="1h", show_spinner="Reading the zones")
def _levels(key: object, _study: Study, _zones: pd.Index) -> dict[str, "pd.Series[str]"]:
    try:
        if _study.geography.crosswalk:  # This is quicker, since it needs no sample.
            return districts_of(_zones, read_crosswalk(_study.geography)[0])
        geography = review_of(_study).geography if _study.controls else None
    except InputError:  # The Controls page says what is wrong.
        return {}
    return districts_of(_zones, geography) if geography else {}


def _choose_zones(
    zones: pd.Index, districts: "pd.Series[str] | None"
) -> tuple[list[str] | None, str]:
    """Return the chosen zones and words for them. Those beyond a long list have to be typed."""
    areas = zones.to_series() if districts is None else districts
    names = pd.Index(areas.unique())
    chosen = st.multiselect(
        "Focus on",
        names[:_MAX_ZONES_LISTED].tolist(),
        key=f"zones-{len(names)}-{names[0]}",
        placeholder="All",
        accept_new_options=len(names) > _MAX_ZONES_LISTED,
        select_all=False,
        width=160 if len(max(names[:_MAX_ZONES_LISTED], key=len)) < 9 else 520,
        **_KEPT,
    )
    if not (chosen := [name for name in chosen if name in names]):
        return None, ""
    inside = areas.index[areas.isin(chosen)].tolist()
    return inside, f" in {listing(chosen) if len(chosen) < 4 else f'{len(inside):,} zones'}"


def _digest(zones: pd.Index) -> int:
    return int(pd.util.hash_pandas_object(zones).sum())


def _zone_chart(stored: StoredStudy, by_zone: pd.DataFrame, launch: int, year: int) -> None:
    path, zones = stored.study.geography.shapes, by_zone.index
    if shapes := path and _shapes(path, _digest(zones), zones):
        growth = by_zone["growth"].reindex(list(shapes.zones)).to_numpy()
        figure = zone_map(shapes, growth, f"Growth, {launch} to {year} (%)", centred=True)
        ui.chart(figure.update_layout(height=440), key="growth-map")
    else:
        ui.chart(plots.by_area(by_zone, launch, year), key="zones")
        st.caption("These are the largest zones. For a map, give their shapes on Controls.")


@st.cache_resource(max_entries=2, ttl="1h", show_spinner="Reading the shapes")
def _shapes(path: Path, key: int, _zones: pd.Index) -> ZoneShapes | None:
    """Return the study's shapes, or None if they are of other zones."""
    try:
        zones = pd.DataFrame({"zone": pd.Categorical(_zones, _zones)})
        return zone_shapes(path, Geography(zones, np.ones(len(zones))))
    except InputError:
        return None


def _with_titles(by_area: pd.DataFrame, launch: int, year: int) -> pd.DataFrame:
    names = {"before": f"count in {launch}", "count": f"count in {year}", "growth": "growth (%)"}
    return by_area.round(1).rename(columns=names).reset_index(allow_duplicates=True)


def _zip(projection: Projection, year: int) -> bytes:
    with scratch() as folder:
        projection.with_year(year).save(folder / "projection")
        return zipped(folder / "projection")


def test(projection: Projection) -> None:
    backtest = projection.backtest
    forecast_tables.show_verdict(backtest.has_skill, wording.verdict(backtest, projection.history))
    if not backtest.hindcasts:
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
