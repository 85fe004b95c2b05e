"""A question's answer: a sentence, a map, a ranked chart, the table, and what would help."""

from dataclasses import replace
from functools import partial

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.ui.explore.asking import Asking
from popsynth.dashboard.ui.state import run_name
from popsynth.dashboard.ui.widgets import pick
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import listing
from popsynth.estimates import ask, wording
from popsynth.estimates.advice import least_sure
from popsynth.estimates.answers import Answer
from popsynth.estimates.views import View, years_of
from popsynth.export.answer_files import answer_excel, passed_on
from popsynth.plots import estimates as plots
from popsynth.run import Run
from popsynth.run.rows import csv_bytes

_CHARTS, _TABLE, _HELP = "Charts", "Table", "What would help"
_WITHHELD = "The survey is confidential, so figures of under three respondents are left blank."
_MAX_TABLE_ROWS = 50_000


def explore(stored: StoredStudy, run: Run) -> None:
    asking = Asking(stored, run)
    question, against = asking.question()
    with st.spinner("Working out the answer"):
        found = ask(run, question, against, stored.study.references)
    said = st.container(key="answer", gap=None)
    with st.container(horizontal=True, vertical_alignment="center"):
        has_advice = run.has_survey and run.geography.levels
        shown = st.segmented_control(
            "View",
            [_CHARTS, _TABLE, *([_HELP] if has_advice else [])],
            default=_CHARTS,
            required=True,
            key="explore-view",
            label_visibility="collapsed",
        )
        view = _chosen(View.first(found))
        st.space("stretch")
        name = f"{run_name(asking.job)} answer"
        hint = _WITHHELD if run.is_confidential else None
        ui.download("CSV", lambda: csv_bytes(passed_on(found)[0].table), f"{name}.csv", help=hint)
        ui.download("Excel", partial(answer_excel, found), f"{name}.xlsx", help=hint)
    said.markdown(f"**{ui.escape(view.heading())}.** {ui.escape(view.sentence())}")
    if shown == _HELP:
        _advice(found)
        return
    if shown == _TABLE:
        _table(found)
    elif len(view.rows):
        _charts(stored, view)
    rule = wording.BEYOND_DOUBT if against else wording.TOO_UNSURE
    st.caption(ui.escape(" ".join([*wording.notes(found), *[rule] * found.has_intervals])))


def _chosen(view: View) -> View:
    options = {"label_visibility": "collapsed"}
    if len(years := years_of(view.whole)) > 1:
        year = pick("Year", view.year, {}, years, key=f"year-{years}", width=100, **options)
        view = replace(view, year=year)
    if len(cells := view.cells) > 1:
        by = " and ".join(view.whole.question.by)
        words, key = {cell: f"{by}: {cell}" for cell in cells}, f"cell-{hash(tuple(cells))}"
        view = replace(view, cell=pick("Show", view.cell, words, key=key, width=260, **options))
    return view


def _charts(stored: StoredStudy, view: View) -> None:
    found, path = view.whole, stored.study.geography.shapes
    level, shapes = found.question.level, None
    if level and path:
        with ui.guard(stop=False):
            make = partial(plots.level_shapes, path, found.prepared.run.geography, level)
            shapes = found.prepared.remembered((path, level, "shapes"), make)
    left, right = st.columns([6, 5]) if shapes else (None, st.container())
    if left and shapes:
        with left:
            ui.chart(plots.answer_map(view, shapes), key="answer-map")
            if view.rows["unsure"].any():
                what = "have no clear change" if found.against else "are too unsure to use"
                st.caption(f"Hatched zones {what}.")
            if lacking := shapes.lacking:
                names = ui.escape(listing(lacking, most=3))
                st.caption(f"Not on the map, for want of a shape: {names}.")
    with right:
        chart, end = st.container(), None
        if (count := len(view.rows)) > plots.MAX_RANKED and found.against:
            st.caption(f"The {plots.MAX_RANKED} largest of {count:,} changes. The table has all.")
        elif count > plots.MAX_RANKED:
            words = {end: f"The {end} {plots.MAX_RANKED} of {count:,}" for end in ("top", "last")}
            end = st.radio(
                "Ranks", words, 0, words.get, "end", horizontal=True, label_visibility="collapsed"
            )
        with chart:
            ui.chart(plots.ranked_chart(view, lowest=end == "last"), key="answer-ranks")


def _table(found: Answer) -> None:
    table = wording.readable(found)
    figures = table.columns[list(found.table).index("estimate") :].drop("Verdict", errors="ignore")
    columns = dict.fromkeys(figures, st.column_config.NumberColumn(format="localized"))
    ui.table(table.head(_MAX_TABLE_ROWS), column_config=columns)
    if len(table) > _MAX_TABLE_ROWS:
        st.caption(f"These are the first {_MAX_TABLE_ROWS:,} rows. The downloads have all.")


def _advice(found: Answer) -> None:
    level = found.question.level or found.prepared.run.geography.levels[0]
    with st.spinner("Asking about every attribute"):
        rows = least_sure(found.prepared, level)
    st.info(ui.escape(wording.advice(rows, level)), icon=":material/lightbulb:")
    if len(rows):
        ui.chart(plots.advice_bars(rows), key="advice")
        st.caption(
            "Add such a table on Controls, and the attribute is fixed in every zone. A table of "
            "only some zones helps too: added on Validate, it teaches the intervals how far zones "
            "differ."
        )
