"""The Validate page's views of one comparison."""

from pathlib import Path

import streamlit as st

from popsynth.core.schema import shown
from popsynth.dashboard import ui
from popsynth.dashboard.ui.validation import parts
from popsynth.dashboard.ui.widgets import choose_year, file_card
from popsynth.inputs.zone_shapes import ZoneShapes, zone_shapes
from popsynth.plots import agreement
from popsynth.plots.zone_map import zone_map
from popsynth.tables.shapes import EXTENSIONS
from popsynth.validation import overview, scores
from popsynth.validation.cells import MAX_POINTS, WAYS, joint_cells
from popsynth.validation.comparison import Comparison
from popsynth.validation.wording import aids
from popsynth.validation.zone_fit import category_shares, control_errors, reference_errors, zone_fit

_WAY_NAMES = {1: "One-way", 2: "Two-way", 3: "Three-way"}


def attributes(comparison: Comparison) -> None:
    left, middle, right = st.columns(3)
    with left:
        attribute = parts.choose_attribute(comparison.uncontrolled_first)
    level = middle.selectbox(
        "Where",
        [None, *comparison.zonings],
        0,
        lambda name: f"One {name}" if name else "Whole area",
    )
    zone, actual = 0, "Actual"
    if level is not None:
        zoning = comparison.zonings[level]
        zone = zoning.zones.index(right.selectbox("Zone", zoning.zones))
        actual = "Actual" if zoning is comparison.reference.zoning else "Actual, whole area"
    shares = comparison.shares(attribute, level, zone)
    if shares["synthetic"].isna().all():
        st.caption("The population has nobody here.")
    ui.chart(agreement.share_bars(shares, attribute, actual=actual), key="share-bars")
    parts.show(overview.attributes(comparison))


def zones(comparison: Comparison) -> None:
    if comparison.has_zones:
        counts = comparison.by_zone(
            parts.choose_attribute(comparison.uncontrolled_first, width=300)
        )
        topic = overview.zones(counts)
        plot, figures = st.columns([4, 3], gap="medium", vertical_alignment="center")
        with plot:
            ui.chart(agreement.zone_scatter(counts), key="zone-scatter")
        with figures:
            parts.table(topic.table)
        _note_thinning(counts.actual.size)
        parts.reading_aids(topic.aids)
        parts.heading(topic.heading)
        parts.table(scores.zone_scores(counts).sort_values("RSSZ", ascending=False))
    else:
        st.info(
            "This reference has no zones. For actual against synthetic counts by zone, compare "
            "with a zonal table that is not a control.",
            icon=":material/info:",
        )
    if comparison.run.has_population:
        parts.heading("Fit to the controls by zone")
        parts.table(zone_fit(comparison.run).sort_values("RSSZ", ascending=False))
        parts.reading_aids(aids("RSSZ", "Absolute error"))


def cells(comparison: Comparison) -> None:
    ways = WAYS[: len(comparison.attributes)]
    k = st.segmented_control(
        "Cells",
        ways,
        default=ways[:2][-1],
        required=True,
        format_func=_WAY_NAMES.__getitem__,
        label_visibility="collapsed",
    )
    found = joint_cells(comparison, k)
    left, right = st.columns([2, 3], gap="medium")
    with left:
        parts.heading("Joint frequencies")
        ui.chart(agreement.joint_scatter(found), key="joint-scatter")
    with right:
        parts.heading("Bland-Altman")
        ui.chart(agreement.bland_altman(found), key="bland-altman")
    _note_thinning(len(found.actual))
    parts.table(scores.cell_scores(found))
    parts.reading_aids(aids("Bland-Altman", "Pearson's r", "R squared", "Fresh resample"))
    if len(outliers := found.outliers()):
        parts.heading("Outliers")
        parts.table(outliers)


def joints(comparison: Comparison) -> None:
    if len(comparison.attributes) > 1:
        parts.heading("Which pairs were kept worst")
        ui.chart(agreement.pair_heat_map(scores.pair_errors(comparison)), key="pair-heat-map")
        parts.reading_aids(aids("Pairs"))
    parts.show(overview.joints(comparison))
    parts.show(overview.combinations(comparison))


def zone_maps(comparison: Comparison) -> None:
    stored = ui.open_study()
    if path := stored.study.geography.shapes:
        with ui.guard(stop=False):
            _map(comparison, _shapes(path, comparison.run.folder, comparison))
        file_card(
            "Zone shapes", path, lambda: stored.update(geography={"shapes": None}), key="map-shapes"
        )
    with st.expander("Use other shapes", type="compact") if path else st.container():
        ui.upload(
            "The zones' shapes, such as a GeoJSON file with the zone codes",
            lambda stored, paths: stored.update(geography={"shapes": paths[0]}),
            key="shapes",
            types=EXTENSIONS,
        )


def _map(comparison: Comparison, shapes: ZoneShapes) -> None:
    share, against, control = "A category's share", "Error against the reference", "Control error"
    geography = comparison.run.geography
    inside = geography.by_year()[choose_year(geography)]
    left, middle, right = st.columns(3)
    what = left.selectbox("Show", [share, *([against] if comparison.has_zones else []), control])
    if what == control:
        values, title = control_errors(comparison.run, shapes, inside), "Absolute error"
    else:
        with middle:
            attribute = parts.choose_attribute(comparison.uncontrolled_first)
        labels = comparison.titles(attribute)
        if what == share:
            label = right.selectbox("Category", labels, format_func=shown)
            values = category_shares(comparison, shapes, attribute, labels.index(label), inside)
            title = f"{attribute} = {shown(label)} (%)"
        else:
            values = reference_errors(comparison, shapes, attribute, inside)
            title = f"In the wrong category of {attribute} (%)"
    ui.chart(zone_map(shapes, values, title), key="zone-map")
    ui.problems(shapes.problems)


@st.cache_resource(max_entries=2, show_spinner="Reading the shapes")
def _shapes(path: Path, folder: Path, _comparison: Comparison) -> ZoneShapes:
    return zone_shapes(path, _comparison.run.geography)


def _note_thinning(points: int) -> None:
    if points > MAX_POINTS:
        parts.reading_aids(aids("Thinning"))
