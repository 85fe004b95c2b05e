"""From a file's figures and matched labels to cells with targets."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from popsynth.arrays import Floats, Ints, group_rows, sum_by
from popsynth.controls.dimensions import Dimension, shown
from popsynth.controls.figures import CELL, Figures
from popsynth.controls.matching import folded
from popsynth.controls.source import Source
from popsynth.controls.table import DEFAULT_IMPORTANCE, Cell, ControlTable
from popsynth.errors import InputError, Problem, listing, raise_errors
from popsynth.pool import Pool, Unit, codes, numbers

MOST_CELLS = 10_000
MOST_TARGETS = 50_000_000
_ABOUT_PEOPLE = re.compile(r"pop|person|people|resident|inhabit|einwohner|bevölk", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Control:
    """A table together with where it came from."""

    figures: Figures
    dimensions: tuple[Dimension, ...]
    table: ControlTable
    """Until it is placed it has no zones, and a row of targets for each row of the figures."""
    origins: Ints
    """The row of the figures behind each row of the table."""

    @property
    def source(self) -> Source:
        return self.figures.source


def make_controls(
    figures: Figures, dimensions: Sequence[Dimension], pool: Pool, problems: list[Problem]
) -> list[Control]:
    """The file's table and, where cells are suppressed, a second one of the totals it states."""
    source, settings = figures.source, figures.source.settings
    # In the sample's order, so that the order of the file's columns changes nothing.
    used = tuple(d for name in pool.attributes for d in dimensions if d.attribute == name)
    if settings.cells:
        usual = settings.importance or DEFAULT_IMPORTANCE
        cells = [
            Cell(
                c.label,
                expression=_both(settings.where, c.expression),
                importance=c.importance or usual,
            )
            for c in settings.cells
        ]
        targets, _ = _added_up(figures, codes(figures.labels[CELL]), len(cells))
    else:
        cells, targets = _crossed(figures, used)
    table = ControlTable(
        name=source.name,
        level="",
        counts="persons",
        cells=tuple(cells),
        zones=(),
        targets=targets,
        row_of_zone=np.zeros(0, np.int64),
        sum_of=settings.sum_of or settings.mean_of,
    )
    table = replace(table, counts=_unit(figures, table, pool, problems))
    if not used and not settings.cells:
        table = replace(table, cells=(replace(cells[0], label=cells[0].label or table.counts),))
    _try_on_sample(source, table, pool)
    problems += _uncovered(source, table, used, pool)
    if settings.importance:
        problems.append(
            source.note(f"As the study asks, its importance is {settings.importance:g}.")
        )
    control = Control(figures, used, table, np.arange(len(targets)))
    return [control, *_suppressed(control, problems)]


def _both(one: str | None, other: str | None) -> str | None:
    return f"({one}) & ({other})" if one and other else one or other


def _added_up(figures: Figures, cell: Ints, width: int) -> tuple[Floats, Ints]:
    """Rows x cells: the targets, and how many of the file's values went into each."""
    rows = len(figures.rows)
    if width > MOST_CELLS or rows * width > MOST_TARGETS:
        cause = f"It has {width:,} cells in {rows:,} zones. The limits are {MOST_CELLS:,} cells "
        cause += f"and {MOST_TARGETS:,} targets a table."
        raise InputError(figures.source.finding(cause, "Merge categories, or split the table."))
    kept = cell >= 0
    at = figures.row[kept] * width + cell[kept]
    targets = sum_by(at, figures.values[kept], rows * width)
    return targets.reshape(rows, width), np.bincount(at, minlength=rows * width).reshape(
        rows, width
    )


def _crossed(figures: Figures, dimensions: Sequence[Dimension]) -> tuple[list[Cell], Floats]:
    source, settings = figures.source, figures.source.settings
    _refuse_repeats(figures, dimensions)
    cell = np.zeros(len(figures.values), np.int64)
    for dimension in dimensions:
        column = figures.labels[dimension.name]
        group_of = {label: at for at, group in enumerate(dimension.groups) for label in group}
        group = np.array([group_of.get(label, -1) for label in column.cat.categories])[
            codes(column)
        ]
        cell = np.where((cell < 0) | (group < 0), -1, cell * len(dimension.groups) + group)
    sizes = [len(dimension.groups) for dimension in dimensions]
    targets, given = _added_up(figures, cell, math.prod(sizes))
    if settings.mean_of:
        if given.max() > 1:
            cause = "Its labels would have to be added up, which means cannot be."
            raise InputError(source.finding(cause, "Give each label categories of its own."))
        targets[given == 0] = np.nan
    # Where labels overlap, a combination that the file never gives is not a zero.
    ragged = any(dimension.overlapping() for dimension in dimensions)
    kept = (given.sum(axis=0) > 0) | (not ragged)
    measure = settings.sum_of or settings.mean_of
    lead = [*filter(None, [measure and f"sum of {measure}", settings.where])]
    cells = []
    for groups, keep in zip(product(*map(range, sizes)), kept, strict=True):
        pairs = {str(d.attribute): (d, group) for d, group in zip(dimensions, groups, strict=True)}
        titles = {name: d.title(group) for name, (d, group) in pairs.items()}
        values = {name: d.values(group) for name, (d, group) in pairs.items()}
        label = ", ".join([*lead, *(f"{name}={title}" for name, title in titles.items())])
        importance = settings.importance or DEFAULT_IMPORTANCE
        cells += [Cell(label, titles, values, settings.where, importance)] if keep else []
    if not cells:
        raise InputError(source.finding("No label matches the sample.", "Remove the table."))
    return cells, targets[:, kept]


def _refuse_repeats(figures: Figures, dimensions: Sequence[Dimension]) -> None:
    """Two columns for one attribute, or one cell under two spellings."""
    source, attributes = figures.source, [dimension.attribute for dimension in dimensions]
    if twice := [d for d in dimensions if attributes.count(d.attribute) > 1]:
        cause = f"{listing(d.name for d in twice)} are both matched to {twice[0].attribute}."
        raise InputError(source.finding(cause, "Choose another attribute for one of them."))
    columns = [figures.labels[name] for name in figures.labels.columns]
    spellings = [pd.factorize(column.cat.categories.map(folded))[0] for column in columns]
    keys = [own[codes(column)] for own, column in zip(spellings, columns, strict=True)]
    groups, first = group_rows([figures.row, *keys], len(figures.row))
    if len(again := np.flatnonzero(first[groups] != np.arange(len(groups)))):
        cause = f"This cell is also in {figures.place(int(first[groups[again[0]]]))}."
        place = figures.place(int(again[0]))
        raise InputError(source.finding(cause, "Give each cell once.", place=place))


def _unit(figures: Figures, table: ControlTable, pool: Pool, problems: list[Problem]) -> Unit:
    source, stated = figures.source, figures.source.settings.counts
    if unknown := [name for name in table.attributes if name not in pool.attributes]:
        remedy = f"It has {listing(pool.attributes, most=20)}."
        raise InputError(source.finding(f"The sample has no column {listing(unknown)}.", remedy))
    natural = pool.unit_of(table.attributes)
    if stated == "households" and natural == "persons":
        cause, remedy = "The sample has no households for it to count.", "Add a household file."
        if pool.has_households:
            personal = listing(name for name in table.attributes if name in pool.persons)
            cause = f"It counts households by {personal}, which describes persons."
            remedy = "Derive a household attribute from the members on the Sample page."
        raise InputError(
            source.finding(cause, remedy, source.setting("Count persons", counts="persons"))
        )
    if stated or table.attributes or not pool.has_households:
        return stated or natural
    unit: Unit = "persons" if is_about_people(figures) else "households"
    problems.append(source.note(f"It names no attribute, and was taken to count {unit}."))
    return unit


def is_about_people(figures: Figures) -> bool:
    return bool(_ABOUT_PEOPLE.search(f"{figures.source.name} {figures.about}"))


def _try_on_sample(source: Source, table: ControlTable, pool: Pool) -> None:
    """Meet now any failure that the conditions or the sum would cause in the run."""
    if table.sum_of:
        column = pool.frame([table.sum_of], table.counts)[table.sum_of]
        if np.isnan(numbers(column)[column != ""]).mean() > 0.5:
            cause = (
                f"{table.sum_of} is not numeric: it has {listing(column.cat.categories, most=3)}."
            )
            raise InputError(source.finding(cause, "Choose a numeric attribute, not in bands."))
    try:
        if any(cell.expression for cell in table.cells):
            table.amounts(pool)
    except InputError as error:
        raise_errors(source.finding(p.cause, p.remedy, place=p.place) for p in error.problems)


def _uncovered(
    source: Source, table: ControlTable, dimensions: Sequence[Dimension], pool: Pool
) -> Iterator[Problem]:
    for dimension in dimensions:
        name = str(dimension.attribute)
        covered = frozenset().union(*(match.values for match in dimension.matches.values()))
        rest = [value for value in pool.categories(name) if value not in covered]
        if not rest:
            continue
        cells = [Cell("", {}, {name: frozenset([v])}, source.settings.where) for v in rest[:200]]
        cells.append(Cell("", {}, {name: frozenset(rest)}, source.settings.where))
        *each, total = replace(table, cells=tuple(cells), sum_of=None).weighted_totals(pool)
        if total:
            values = [value for value, weight in zip(rest, each, strict=False) if weight] or rest
            yield source.finding(
                f"No label covers the sample's {name} {listing(map(shown, values))} ({total:,.0f} "
                f"{table.counts}, weighted), so the table neither limits them nor gives a total.",
                "Add them to a label, or say which subset the table covers.",
                severity="warning",
            )


def _suppressed(control: Control, problems: list[Problem]) -> Iterator[Control]:
    figures, table = control.figures, control.table
    if not (unknown := np.isnan(table.targets)).any() or figures.source.settings.mean_of:
        return
    rows = unknown.any(axis=1)
    cause = f"Its unknown targets ({unknown.sum():,}) are left free"
    unstated = figures.totals is None or np.isnan(figures.totals[rows]).all()
    if unstated or any(dimension.overlapping() for dimension in control.dimensions):
        problems.append(figures.source.note(f"{cause}."))
        return
    problems.append(figures.source.note(f"{cause} within the totals that the file gives."))
    values = {
        name: frozenset().union(*(cell.values[name] for cell in table.cells))
        for name in table.cells[0].values
    }
    name = f"{table.name} total"
    cell = replace(table.cells[0], label=name, categories={}, values=values)
    targets = np.where(rows, np.asarray(figures.totals), np.nan)[:, None]
    yield replace(
        control, dimensions=(), table=replace(table, name=name, cells=(cell,), targets=targets)
    )
