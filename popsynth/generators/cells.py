"""Control cells as conditions for a generator, and their extension to newly made numbers."""

import re
from collections.abc import Iterable
from dataclasses import replace
from math import prod

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.arrays import Bools, Floats
from popsynth.core.controls import Cell, ControlTable
from popsynth.core.inputs import Inputs
from popsynth.core.pool import Pool, codes
from popsynth.core.ranges import Range, is_lone, label_numbers, parse_ranges
from popsynth.generators.base import Conditions
from popsynth.generators.coding import rising_numbers
from popsynth.generators.derived import with_column

_MAX_COMBINATIONS = 1_000_000
_NUMBER = re.compile(r"-?\b\d+\.?\d*(?:e[-+]?\d+)?")


def conditions_of(cell: Cell, sample: Pool) -> Conditions:
    """Return the categories that a cell allows, or {} if no combination of them is in the cell."""
    conditions = dict(cell.values)
    if cell.expression:
        names = expressions.columns(cell.expression)
        labels = [sample.categories(name) for name in names]
        if names and prod(map(len, labels)) <= _MAX_COMBINATIONS:
            grid = pd.MultiIndex.from_product(
                [pd.CategoricalIndex(some) for some in labels], names=names
            ).to_frame()
            met = grid[expressions.evaluate(cell.expression, grid, sample.spellings, strict=False)]
            for name in names:
                found = frozenset(met[name].unique())
                conditions[name] = found & conditions.get(name, found)
    return conditions if all(conditions.values()) else {}


def cell_marks(name: str, inputs: Inputs) -> list[Bools]:
    """Return a mask of an attribute's categories for each cell, or region, that selects some."""
    sample = inputs.whole_sample
    cells = (cell for table in inputs.controls if name in table.attributes for cell in table.cells)
    asked = [inputs.region, *(conditions_of(cell, sample) for cell in cells)]
    labels = sample.column(name).cat.categories
    return [labels.isin(some) for some in {each[name] for each in asked if name in each}]


def cell_edges(name: str, inputs: Inputs) -> Floats:
    """Return the numbers that the cells' labels and expressions use as limits of an attribute."""
    labels = inputs.whole_sample.column(name).cat.categories
    spans = [
        span for table in inputs.controls for span in _range_labels(table, name, labels).values()
    ]
    for expression in {cell.expression for table in inputs.controls for cell in table.cells}:
        if expression and name in expressions.columns(expression):
            numbers = map(float, _NUMBER.findall(expression))
            spans += [Range(number, np.nextafter(number, np.inf)) for number in numbers]
    return range_edges(spans)


def range_edges(spans: Iterable[Range], *, lone: bool = True) -> Floats:
    """Return the finite ends of ranges. Without `lone`, ranges of one number are left out."""
    ends: Floats = np.array([span for span in spans if lone or not is_lone(span)], float).ravel()
    return np.extract(np.isfinite(ends), ends)


def _range_labels(table: ControlTable, name: str, known: "pd.Index[str]") -> dict[str, Range]:
    """Return the labels that are ranges and whose cells hold exactly the values in the range."""
    held = {c.categories[name]: c.values[name] for c in table.cells if name in c.categories}
    values = label_numbers(known)
    return {
        label: span
        for label, span in parse_ranges(held).items()
        if (_within(span, values) == (known.isin(held[label]) & np.isfinite(values))).all()
    }


def _within(span: Range, values: Floats) -> Bools:
    return (span.low <= values) & (values < span.high)


def extend_table(table: ControlTable, sample: Pool, pool: Pool) -> tuple[ControlTable, Bools]:
    """Extend the cells of a table, which was matched to the sample, to the pool's new numbers.

    A number goes by the range in a cell's label, or else with the sample's values on both sides of
    it. Also return a mask of the candidates whose number falls between two cells.
    """
    unsure = np.zeros(len(pool), bool)
    for name in {name for cell in table.cells for name in cell.values}:
        known, labels = (each.column(name).cat.categories for each in (sample, pool))
        new = labels[~labels.isin(known) & np.isfinite(label_numbers(labels))]
        if len(new):
            table, uncertain = _extend_cells(table, name, known, new)
            rows = np.flatnonzero(labels.isin(new[uncertain])[codes(pool.column(name))])
            unsure[pool.owners[rows] if name in pool.persons else rows] = True
    return table, unsure


def _extend_cells(
    table: ControlTable, name: str, known: "pd.Index[str]", new: "pd.Index[str]"
) -> tuple[ControlTable, Bools]:
    rising, values, spans = (
        rising_numbers(known),
        label_numbers(new),
        _range_labels(table, name, known),
    )
    above = np.searchsorted(label_numbers(known)[rising], values)
    uncertain = np.zeros(len(new), bool)
    wider: dict[tuple[str, frozenset[str]], frozenset[str]] = {}

    def extended(cell: Cell) -> Cell:
        if name not in cell.values:
            return cell
        label, held = key = cell.categories.get(name, ""), cell.values[name]
        if key not in wider:
            if label in spans:
                gained = _within(spans[label], values)
            else:
                inside = np.pad(known[rising].isin(held), 1)
                uncertain[inside[above] != inside[above + 1]] = True
                gained = inside[above] & inside[above + 1]
            wider[key] = held.union(new[gained])
        return replace(cell, values={**cell.values, name: wider[key]})

    return replace(table, cells=tuple(map(extended, table.cells))), uncertain


def extend_inputs(pool: Pool, inputs: Inputs) -> tuple[Pool, Inputs]:
    """Extend the sample's categories and the controls to the pool's stand-ins and sums.

    The few candidates whose control cell is uncertain are dropped from the pool.
    """
    if (sample := with_categories_of(pool, inputs.sample)) is inputs.sample:
        return pool, inputs
    counted = [extend_table(table, inputs.sample, pool) for table in inputs.controls]
    if (unsure := np.any([uncertain for _, uncertain in counted], axis=0)).any():
        pool = pool.take(np.flatnonzero(~unsure))
    return pool, replace(inputs, sample=sample, controls=tuple(table for table, _ in counted))


def with_categories_of(pool: Pool, sample: Pool) -> Pool:
    """Return the sample with the pool's extra categories, so that the two share their codes."""
    for name in pool.attributes:
        column, labels = sample.column(name), pool.column(name).cat.categories
        if len(labels) > len(column.cat.categories):
            sample = with_column(sample, name, pd.Categorical(column, labels))
    return sample
