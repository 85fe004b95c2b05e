"""Control cells that ask for someone whom a pool lacks."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth import expressions
from popsynth.allocation.places import sample_areas
from popsynth.arrays import Floats, Ints
from popsynth.controls.table import Cell, ControlTable
from popsynth.generators.base import Conditions
from popsynth.inputs import Inputs
from popsynth.pool import Pool

_MOST_COMBINATIONS = 1_000_000


class EmptyCell(NamedTuple):
    table: ControlTable
    cell: int
    area: int
    target: float
    """The area's part of the cell's targets."""


def empty_cells(pool: Pool, inputs: Inputs) -> Iterator[EmptyCell]:
    """Each cell and sample area with a target above 0 and no candidate, cell by cell."""
    own_area, zone_area, area_count = sample_areas(pool, inputs.geography)
    for table in (table for table in inputs.controls if not table.sum_of):
        groups, amounts = table.amounts(pool)
        areas = own_area if table.counts == "households" else own_area[pool.owners]
        present = np.zeros((area_count, len(amounts)))
        present[areas[areas >= 0], groups[areas >= 0]] = 1
        targets = targets_by_area(table, zone_area, area_count)
        for cell, area in np.argwhere(((targets > 0) & (present @ amounts == 0)).T):
            yield EmptyCell(table, int(cell), int(area), float(targets[area, cell]))


def targets_by_area(table: ControlTable, zone_area: Ints, area_count: int) -> Floats:
    """Areas x cells. A row that spans areas is shared out by their numbers of zones."""
    known = table.row_of_zone >= 0
    rows = table.row_of_zone[known]
    each = np.nan_to_num(table.targets[rows]) / np.bincount(rows)[rows, None]
    targets = np.zeros((area_count, len(table.cells)))
    np.add.at(targets, zone_area[known], each)
    return targets


def conditions_of(cell: Cell, sample: Pool) -> Conditions:
    """What everyone in a cell has to be; nothing if the sample's categories cannot make one."""
    conditions = dict(cell.values)
    if cell.expression:
        names = expressions.columns(cell.expression)
        labels = [sample.categories(name) for name in names]
        if names and prod(map(len, labels)) <= _MOST_COMBINATIONS:
            grid = pd.MultiIndex.from_product(
                [pd.CategoricalIndex(some) for some in labels], names=names
            ).to_frame()
            met = grid[expressions.evaluate(cell.expression, grid)]
            for name in names:
                found = frozenset(met[name].unique())
                conditions[name] = found & conditions.get(name, found)
    return conditions if all(conditions.values()) else {}


def meeting(pool: Pool, table: ControlTable, cell: int) -> Pool:
    """The candidates that count toward a cell."""
    if not len(pool):
        return pool
    groups, amounts = table.amounts(pool)
    rows = np.flatnonzero(amounts[groups, cell])
    return pool.take(rows if table.counts == "households" else np.unique(pool.owners[rows]))
