"""Making a `ControlTable` from a file's numbers, its matched labels and its zones."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.arrays import Floats, Ints, group_rows, sum_by
from popsynth.core.controls import DEFAULT_IMPORTANCE, Cell, ControlTable
from popsynth.core.geography import Geography
from popsynth.core.names import normalize_label
from popsynth.core.pool import Pool, attribute_named, codes, numbers
from popsynth.core.schema import Unit
from popsynth.errors import InputError, Problem, blaming, listing
from popsynth.inputs.controls.coverage import completed
from popsynth.inputs.controls.label_column import LabelColumn
from popsynth.inputs.controls.raw import CELL, RawControl
from popsynth.inputs.controls.source import Source
from popsynth.inputs.controls.title import doubtful_title
from popsynth.tables.limits import LARGEST

MAX_CELLS = 10_000
MAX_TARGETS = 50_000_000


class Placement(NamedTuple):
    """Where a file's rows lie in the geography. The first three are those of its table."""

    level: str
    zones: tuple[str, ...]
    row_of_zone: Ints
    origins: Ints
    """The row of the figures behind each of `zones`."""


@dataclass(frozen=True, eq=False)
class Control:
    """A table together with where it came from, which checks and remedies need."""

    table: ControlTable
    raw: RawControl
    dimensions: tuple[LabelColumn, ...]
    origins: Ints
    """The row of the figures behind each row of the table."""

    @property
    def source(self) -> Source:
        return self.raw.source


def make_controls(
    raw: RawControl,
    dimensions: Sequence[LabelColumn],
    placement: Placement,
    pool: Pool,
    problems: list[Problem],
) -> list[Control]:
    """Make the file's table and, if cells are suppressed, a second one of its stated totals."""
    source, settings = raw.source, raw.source.settings
    if settings.sum_of and settings.mean_of:
        raise InputError(source.problem("It has both sum_of and mean_of.", "Remove one of them."))
    # In the sample's order, so that the order of the file's columns changes nothing.
    used = [d for name in pool.attributes for d in dimensions if d.attribute == name]
    used = [completed(source, dimension, pool, problems) for dimension in used]
    named = [*(str(d.attribute) for d in used), *source.columns_read]
    attributes = _in_pool(source, named, pool)
    unit = unit_counted(raw, list(attributes.values()), pool, problems)
    problems += doubtful_title(raw, used, unit, pool)

    def on_pool(cell: Cell) -> Cell:
        condition = cell.expression and expressions.renamed(
            cell.expression, lambda column: column._replace(name=attributes[column.name])
        )
        return replace(cell, label=cell.label or unit, expression=condition)

    cells, targets = _listed(raw) if settings.cells else _crossed(raw, used)
    table = ControlTable(
        name=source.name,
        level=placement.level,
        counts=unit,
        cells=tuple(map(on_pool, cells)),
        zones=placement.zones,
        targets=targets[placement.origins],
        row_of_zone=placement.row_of_zone,
        sum_of=attributes.get(source.measure or ""),
    )
    _try_on_sample(source, table, pool)
    if settings.importance:
        cause = f"As the study asks, its importance is {settings.importance:g}."
        problems.append(source.note(cause))
    control = Control(table, raw, tuple(used), placement.origins)
    return [control, *_suppressed(control, problems)]


def _in_pool(source: Source, names: list[str], pool: Pool) -> dict[str, str]:
    """Return the pool's own name for each column that the settings name."""
    found = {name: own for name in names if (own := attribute_named(pool, name))}
    if unknown := [name for name in names if name not in found]:
        remedy = f"It has {listing(pool.attributes, most=20)}."
        raise InputError(source.problem(f"The sample has no column {listing(unknown)}.", remedy))
    return found


def _listed(raw: RawControl) -> tuple[list[Cell], Floats]:
    """Return the cells that the study lists one by one, and their targets by row."""
    settings, cells = raw.source.settings, []
    if twice := [n for n, uses in Counter(c.label for c in settings.cells).items() if uses > 1]:
        cause = f"Several of its cells have the label {listing(twice)}."
        raise InputError(raw.source.problem(cause, "Give each a label of its own."))
    for cell in settings.cells:
        where, own = settings.where, cell.expression
        condition = f"({where}) & ({own})" if where and own else where or own
        importance = cell.importance or settings.importance or DEFAULT_IMPORTANCE
        cells.append(Cell(cell.label, expression=condition, importance=importance))
    return cells, _added_up(raw, codes(raw.labels[CELL]), len(cells))[0]


def _crossed(raw: RawControl, dimensions: Sequence[LabelColumn]) -> tuple[list[Cell], Floats]:
    """Return a cell for each combination of the columns' labels, and their targets by row."""
    source, settings = raw.source, raw.source.settings
    _refuse_repeats(raw, dimensions)
    cell = np.zeros(len(raw.values), np.int64)
    for dimension in dimensions:
        column = raw.labels[dimension.name]
        group_of = {label: at for at, group in enumerate(dimension.groups) for label in group}
        by_label = np.array([group_of.get(label, -1) for label in column.cat.categories])
        group = by_label[codes(column)]
        cell = np.where((cell < 0) | (group < 0), -1, cell * len(dimension.groups) + group)
    sizes = [len(dimension.groups) for dimension in dimensions]
    targets, given = _added_up(raw, cell, math.prod(sizes))
    if settings.mean_of:
        if given.max() > 1:
            cause = "Its labels would have to be added up, which means cannot be."
            raise InputError(source.problem(cause, "Give each label categories of its own."))
        targets[given == 0] = np.nan
    # Where labels overlap, a combination that the file never gives is not a zero.
    ragged = any(dimension.overlapping() for dimension in dimensions)
    kept = (given.sum(axis=0) > 0) | (not ragged)
    lead = [*filter(None, [source.measure and f"sum of {source.measure}", settings.where])]
    importance = settings.importance or DEFAULT_IMPORTANCE
    cells = []
    for groups, keep in zip(product(*map(range, sizes)), kept, strict=True):
        pairs = {str(d.attribute): (d, group) for d, group in zip(dimensions, groups, strict=True)}
        titles = {name: d.title(group) for name, (d, group) in pairs.items()}
        values = {name: d.values(group) for name, (d, group) in pairs.items()}
        label = ", ".join([*lead, *(f"{name}={title}" for name, title in titles.items())])
        cells += [Cell(label, titles, values, settings.where, importance)] if keep else []
    if not cells:
        raise InputError(source.problem("No label matches the sample.", "Remove the table."))
    return cells, targets[:, kept]


def _added_up(raw: RawControl, cell: Ints, width: int) -> tuple[Floats, Ints]:
    """Return the targets by row and cell, and how many of the file's values went into each."""
    rows = len(raw.rows)
    if width > MAX_CELLS or rows * width > MAX_TARGETS:
        cause = f"It has {width:,} cells in {rows:,} zones. The limits are {MAX_CELLS:,} cells "
        cause += f"and {MAX_TARGETS:,} targets a table."
        raise InputError(raw.source.problem(cause, "Merge categories, or split the table."))
    kept = cell >= 0
    at = raw.row[kept] * width + cell[kept]
    targets = sum_by(at, raw.values[kept], rows * width)
    given = np.bincount(at, minlength=rows * width)
    return targets.reshape(rows, width), given.reshape(rows, width)


def _refuse_repeats(raw: RawControl, dimensions: Sequence[LabelColumn]) -> None:
    """Refuse two columns for one attribute, and one cell under two spellings."""
    source, attributes = raw.source, [dimension.attribute for dimension in dimensions]
    if twice := [d for d in dimensions if attributes.count(d.attribute) > 1]:
        cause = f"{listing(d.name for d in twice)} are both matched to {twice[0].attribute}."
        raise InputError(source.problem(cause, "Choose another attribute for one of them."))
    columns = [raw.labels[name] for name in raw.labels.columns]
    spellings = [pd.factorize(column.cat.categories.map(normalize_label))[0] for column in columns]
    keys = [own[codes(column)] for own, column in zip(spellings, columns, strict=True)]
    groups, first = group_rows([raw.row, *keys], len(raw.row))
    if len(again := np.flatnonzero(first[groups] != np.arange(len(groups)))):
        cause = f"This cell is also in {raw.place(int(first[groups[again[0]]]))}."
        place = raw.place(int(again[0]))
        raise InputError(source.problem(cause, "Give each cell once.", place=place))


def _try_on_sample(source: Source, table: ControlTable, pool: Pool) -> None:
    """Try the table's conditions and sum on the sample, so that they cannot fail in the run."""
    if name := table.sum_of:
        column = pool.frame([name], table.counts)[name]
        values = numbers(column)
        if np.isnan(values[column != ""]).mean() > 0.5:
            cause = f"{name} is not numeric: it has {listing(column.cat.categories, most=3)}."
            raise InputError(source.problem(cause, "Choose a numeric attribute, not in bands."))
        if (np.abs(values) > LARGEST).any():
            cause = f"The sample's {name} has values beyond {LARGEST:,}, too large to add up."
            raise InputError(source.problem(cause, "Correct them, or leave their rows out."))
    if any(cell.expression for cell in table.cells):
        with blaming(source.settings.file.name):
            # A cell may ask for people whom the sample lacks. A whole table cannot.
            if source.settings.where and not source.settings.cells:
                frame = pool.frame(table.attributes, table.counts)
                expressions.evaluate(str(table.cells[0].expression), frame, pool.spellings)
            table.amounts(pool)


def _suppressed(control: Control, problems: list[Problem]) -> Iterator[Control]:
    """Yield a control on the stated totals of the rows that have an unknown cell."""
    raw, table = control.raw, control.table
    if not (unknown := np.isnan(table.targets)).any() or raw.source.settings.mean_of:
        return
    rows = unknown.any(axis=1)
    cause = f"Its unknown targets ({unknown.sum():,}) are left free"
    unstated = raw.totals is None or np.isnan(raw.totals[control.origins[rows]]).all()
    if unstated or any(dimension.overlapping() for dimension in control.dimensions):
        problems.append(raw.source.note(f"{cause}."))
        return
    problems.append(raw.source.note(f"{cause} within the totals that the file gives."))
    values = {
        name: frozenset().union(*(cell.values[name] for cell in table.cells))
        for name in table.cells[0].values
    }
    name = f"{table.name} total"
    cell = replace(table.cells[0], label=name, categories={}, values=values)
    targets = np.where(rows, np.asarray(raw.totals)[control.origins], np.nan)[:, None]
    yield replace(
        control, dimensions=(), table=replace(table, name=name, cells=(cell,), targets=targets)
    )


def unit_counted(
    raw: RawControl, attributes: Sequence[str], pool: Pool, notes: list[Problem]
) -> Unit:
    """Decide whom a table counts: as stated, else by its attributes, else by its name."""
    source, natural = raw.source, pool.unit_of(attributes)
    # In a sample of one file, the rows may themselves be the households that the table names.
    said = None if attributes and not pool.has_households else raw.unit
    stated = source.settings.counts or said
    if stated == "households" and natural == "persons":
        cause, remedy = "The sample has no households for it to count.", "Add a household file."
        if pool.has_households:
            personal = listing(name for name in attributes if name in pool.persons)
            cause = f"It counts households by {personal}, which describes persons."
            remedy = "Derive a household attribute from the members."
        instead = source.setting("Count persons", counts="persons")
        raise InputError(source.problem(cause, remedy, instead))
    if attributes and stated and stated != natural:
        notes.append(source.note(f"It counts {stated}, by the attributes of their households."))
    if stated or attributes or not pool.has_households:
        return stated or natural
    unit: Unit = "persons" if raw.is_about_people else "households"
    notes.append(source.note(f"It names no attribute, and was taken to count {unit}."))
    return unit


def account(control: Control, geography: Geography) -> str:
    """Sum a table up in a line: `ages: 9 zones, 8,101 persons by AGE. Not counted: totals.`"""
    table, raw, years = control.table, control.raw, geography.by_year()
    rows = {year: own for year, inside in years.items() if len(own := table.rows_in(inside))}
    what = f"as the sum of {table.sum_of}" if table.sum_of else table.counts
    counts = listing(
        f"{np.nansum(table.targets[own]):,.0f} {what}{year and f' in {year}'}"
        for year, own in rows.items()
    )
    zones = list(dict.fromkeys(table.zones))
    where = "the whole area"
    if raw.zone:
        where = f"{len(zones):,} zone{'s' * (len(zones) != 1)} ({listing(zones, most=2)})"
    by = listing(str(column.attribute) for column in control.dimensions)
    unused, settings = list(raw.unused), control.source.settings
    if len(outside := np.setdiff1d(np.arange(len(raw.rows)), control.origins)):
        count = np.nansum(raw.values[np.isin(raw.row, outside)])
        unused.append(f"{count:,.0f} in zones outside the study")
    text = f"{table.name}: {where}, {counts}{by and f' by {by}'}"
    text += f", scaled to {settings.scale_to}" if settings.scale_to else ""
    text += f". Unknown cells: {gaps:,}" if (gaps := np.isnan(raw.values).sum()) else ""
    return f"{text}. Not counted: {'; '.join(unused)}." if unused else f"{text}."
