"""Runs the steps that turn a file into `Marginals`."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools
from popsynth.core.names import named, normalize_name
from popsynth.core.words import TOTAL
from popsynth.errors import InputError, Problem, Remedy, blaming, listing, located
from popsynth.tables import words
from popsynth.tables.formats import read_sheets
from popsynth.tables.frames import Frame, as_input
from popsynth.tables.layout import Layout, question
from popsynth.tables.marginals.choice import ask_variable, choose, variable_of
from popsynth.tables.marginals.counts import are_counts, check_cells, is_percent, read_values
from popsynth.tables.marginals.dimension import (
    COLUMN,
    NUMBERED,
    Dimension,
    categorical,
    find_axes,
    give_names,
)
from popsynth.tables.marginals.known import Known
from popsynth.tables.marginals.pieces import CountCells, Piece, join
from popsynth.tables.marginals.subtotals import mark_totals
from popsynth.tables.marginals.table import Marginals
from popsynth.tables.marginals.zone_column import (
    describe,
    guess_zone,
    in_own_zones,
    join_zones,
    zone_above,
)
from popsynth.tables.sheet import Sheet

_UNIT = re.compile(r"(?<=\S)\s*(\([^()]*\)|\[[^][]*\]|,[^,]*[^\d,][^,]*|['’]000s?)$")
_MAX_ANSWERS = 60
_MAX_ANSWERS_TRIED, _MAX_TRIED = 6, 100_000
"""Each answer is tried by reading the table again, up to this many answers and cells."""


def read_marginals(
    path: Path | str | Frame | pd.DataFrame,
    layout: Layout | None = None,
    *,
    known: Known | None = None,
) -> Marginals:
    """Read a tidy table or an office's export. `InputError` means that no table could be read.

    Parameters
    ----------
    path
        A file of counts, or a DataFrame.
    layout
        Corrections to the reading.
    known
        The sample's attributes and the crosswalk's zones, which decide what would be in doubt.

    Returns
    -------
    Marginals
        `tidy()` gives the cells. Answer any `questions` before you rely on them.

    Examples
    --------
    >>> table = read_marginals(pd.DataFrame({"Ward": ["Ashby"], "Males": [120], "Females": [130]}))
    >>> table.tidy()["count"].tolist()
    [120.0, 130.0]
    """
    path, layout = as_input(path), layout or Layout()
    with blaming(path.name):
        read = partial(_read, path.name, read_sheets(path, layout.encoding), known or Known())
        table = read(layout)
    if len(table.values) > _MAX_TRIED:
        return table
    return replace(table, questions=tuple(_tried(own, layout, read) for own in table.questions))


def _tried(asked: Problem, layout: Layout, read: Callable[[Layout], Marginals]) -> Problem:
    """Add to each answer of a question the zones and the total that it leads to."""

    def with_outcome(answer: Remedy) -> Remedy:
        try:
            return replace(answer, outcome=read(answer.applied(layout)).extent())
        except InputError:
            return answer

    if len(asked.remedies) > _MAX_ANSWERS_TRIED:
        return asked
    return replace(asked, remedies=tuple(map(with_outcome, asked.remedies)))


def _read(file: str, sheets: list[Sheet], study: Known, layout: Layout) -> Marginals:
    problems: list[Problem] = []
    known, places = study.names, study.levels
    pieces = choose(sheets, layout, study, problems)
    problems += pieces[0].block.grid.sheet.notes
    is_tidy = pieces[0].block.roles.is_tidy
    cells = join(pieces, file)
    cells.dimensions.extend(zone_above(pieces[0].titles, cells.dimensions, known))
    units = _without_units(cells.dimensions)
    give_names(cells.dimensions)
    parts, whole = join_zones(cells.dimensions, layout.zone, places)
    if whole:
        cells.dimensions.insert(0, whole)
        layout = layout.updated({"zone": whole.name})
        cause = f"Each zone is given by {listing(own.name for own in parts)} together."
        problems.append(Problem(cause, severity="note"))
    choices = {own.name: own.labels.categories for own in cells.dimensions}
    layout = _spelt_as_in(cells, layout, problems)

    values = read_values(cells, layout, is_tidy, problems)
    kept, left_out = _kept(cells, layout), pieces[0].block.unused()
    if not is_tidy:
        is_count, measures = are_counts(cells, values, layout, problems)
        kept, left_out = kept & is_count, [*measures, *left_out]
    kept &= in_own_zones(cells.dimensions, values)
    if not kept.any():
        raise InputError(Problem("No cell has all the labels to keep.", "Keep more of them."))
    if not kept.all():
        cells, values = cells.take(np.flatnonzero(kept)), values[kept]
    cells.dimensions[:] = [own for own in cells.dimensions if not own.blank.all()]
    check_cells(cells, values, problems)

    # Until one of several tables is chosen, questions about their zones and totals can wait.
    mixed = ask_variable(cells.dimensions, layout, study)
    doubts = [] if mixed else problems
    problems += filter(None, [mixed])
    variable = variable_of(cells.dimensions, layout, study)
    axes = find_axes(cells.dimensions)
    if layout.zone is None:
        zone = guess_zone(cells.dimensions, axes, study, None if is_tidy else doubts)
    else:
        zone = next((own for own in cells.dimensions if own.name == layout.zone), None)
    is_total, totals = mark_totals(cells, values, axes, zone, layout, is_tidy, study, doubts)
    zone, described = describe(axes, zone, ~is_total, layout, is_tidy, known)
    if zone:
        # A state that is the same in every row still tells a town from its namesakes elsewhere.
        wider = (own for own in parts if own is not zone and (whole or own.size == 1))
        described |= {own.name: zone.name for own in wider}
    rest = [own for own in cells.dimensions if own is not zone and own.name not in described]
    fixed = {
        own.name: own.labels[0] for own in rest if own is variable or _is_fixed(own, layout, known)
    }
    dimensions = [own for own in rest if own.name not in fixed]
    title = _title(pieces[0])
    if zone and zone.source == NUMBERED:
        cause = "It has no column of zones, so each row is a zone, numbered from 1."
        problems.append(Problem(cause, "To name them, add a column.", severity="warning"))
    _ask_date(dimensions, layout, known, problems)
    if layout.scale is None:
        _ask_scale([title, *fixed.values(), *units], problems)
    if unknown := int(np.isnan(values[~is_total]).sum()):
        cause = f"Suppressed or empty cells are unknown, not zero: {unknown:,} here."
        problems.append(Problem(cause, severity="note"))
    ordered = [*([zone] if zone else []), *(own for own in cells.dimensions if own is not zone)]
    return Marginals(
        name=file,
        labels=pd.DataFrame({own.name: own.labels for own in ordered}, pd.RangeIndex(len(cells))),
        values=values * (layout.scale or 1),
        is_percent=is_percent(cells, values, ~is_total),
        is_tidy=is_tidy,
        is_wide=cells.is_wide,
        is_total=is_total,
        place=cells.place,
        zone=zone.name if zone else None,
        parts=tuple(o.name for o in parts if zone and described.get(o.name, o.name) == zone.name),
        is_joined=whole is not None,
        dimensions=tuple(own.name for own in dimensions),
        details=described,
        fixed=fixed,
        totals=totals,
        choices=choices,
        sheets=tuple(sheet.name for sheet in sheets if sheet.name),
        title=title,
        left_out=tuple(left_out),
        variable=variable.labels[0] if variable else "",
        problems=tuple(located((p for p in problems if not p.remedies), file)),
        questions=tuple(located((p for p in problems if p.remedies), file)),
    )


def _without_units(dimensions: list[Dimension]) -> list[str]:
    """Take a unit such as `('000)` off the heads if all have it, and return one head as it was."""
    for own in (own for own in dimensions if own.source == COLUMN and own.size > 1):
        heads = own.labels.categories.tolist()
        counted = [head for head in heads if not words.NO_COUNT.within(head)]
        units = {head: _UNIT.search(head) for head in counted}
        bare = {h: h[: u.start()] for h, u in units.items() if u and words.THOUSANDS.within(u[0])}
        if bare and len(set(bare.values())) == len(counted):
            own.labels = categorical(bare.get(head, head) for head in heads).take(own.codes)
            return counted[:1]
    return []


def _spelt_as_in(cells: CountCells, layout: Layout, problems: list[Problem]) -> Layout:
    """Return the layout with its names and labels spelt as in the file."""
    dimensions = {own.name: own for own in cells.dimensions}

    def spelt(names: list[str], among: Collection[str], what: str) -> list[str]:
        found = [named(name, among) for name in names]
        if None in found:
            cause = f'The corrections name "{names[found.index(None)]}", which is not {what}.'
            raise InputError(Problem(cause, f"Choose among {listing(among)}."))
        return list(map(str, found))

    def labels(chosen: Mapping[str, list[str]]) -> dict[str, list[str]]:
        names = spelt(list(chosen), dimensions, "one of its dimensions")
        return {
            name: spelt(own, dimensions[name].labels.categories, f"a label of {name}")
            for name, own in zip(names, chosen.values(), strict=True)
        }

    zone = layout.zone and spelt([layout.zone], dimensions, "one of its dimensions")[0]
    changes = {"zone": zone, "keep": labels(layout.keep), "totals": labels(layout.totals)}
    return layout.model_copy(update=changes)


def _kept(cells: CountCells, layout: Layout) -> Bools:
    """Mark the cells that `layout.keep` allows."""
    kept = np.ones(len(cells), bool)
    for own in cells.dimensions:
        if own.name in layout.keep:
            kept &= own.where(own.labels.categories.isin(layout.keep[own.name]))
    return kept


def _is_fixed(dimension: Dimension, layout: Layout, attributes: frozenset[str]) -> bool:
    """Tell whether a dimension has one label, which selects no category."""
    if dimension.size > 1:
        return False
    label = dimension.labels[0]
    if normalize_name(dimension.name) in attributes:
        return TOTAL.within(label)
    is_all = TOTAL.within(label) or words.PERHAPS_TOTAL.within(label)
    selects = dimension.name in layout.keep or dimension.is_sex or dimension.is_age
    return dimension.is_time or is_all or not selects


def _title(part: Piece) -> str:
    return part.block.grid.sheet.title or "\n".join(" ".join(line) for line in part.titles)


def _ask_date(
    dimensions: list[Dimension], layout: Layout, attributes: frozenset[str], problems: list[Problem]
) -> None:
    for own in dimensions:
        is_settled = own.name in layout.keep or normalize_name(own.name) in attributes
        if own.is_time and not is_settled:
            dates = sorted(own.labels.categories, reverse=True)
            answers = {date: {"keep": {own.name: [date]}} for date in dates[:_MAX_ANSWERS] if date}
            answers["All of them"] = {"keep": {own.name: dates}}
            text = f"It has counts for {listing(dates, most=3)}. Which are to be used?"
            problems.append(question(text, answers))


def _ask_scale(texts: list[str], problems: list[Problem]) -> None:
    lines = (line for text in texts for line in text.splitlines())
    if line := next(filter(words.THOUSANDS.within, lines), None):
        answers = {"In thousands": {"scale": 1000}, "As they stand": {"scale": 1}}
        problems.append(question(f'It says "{line[:80]}". Are the counts in thousands?', answers))
