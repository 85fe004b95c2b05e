"""The run that levers act on, as sparse matrices that many previews share."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from scipy.sparse import csr_array, diags_array

from popsynth.core.arrays import Bools, Floats, Ints, group_rows, starts_of, sum_by
from popsynth.core.conflicts import areas_of
from popsynth.core.controls import Cell, ControlTable
from popsynth.core.geography import WHOLE, Geography
from popsynth.core.pool import Pool, codes
from popsynth.core.population import Population
from popsynth.core.schema import Unit
from popsynth.run import Run
from popsynth.study import Study

Made = TypeVar("Made")
CHOSEN = "chosen zones"
"""The level of a lever's table whose one row is some zones together."""
Weights: TypeAlias = csr_array
"""Zones x candidates: how many of each candidate live in each zone, not always whole."""
Groups = Mapping[str, Sequence[str]]
"""Labels, and the categories of one attribute that each stands for."""


@dataclass(frozen=True, eq=False)
class Baseline:
    study: Study
    population: Population
    controls: tuple[ControlTable, ...]
    models: Ints
    """For each zone, the one that it is modelled on: itself, unless it is new."""
    _known: dict[object, Any] = field(default_factory=dict)
    """What has been worked out from the pool. Copies with new zones share it."""

    @classmethod
    def of(cls, run: Run) -> Self:
        run.require_sample()
        return cls(run.study, run.population, run.controls, np.arange(len(run.geography)))

    @property
    def pool(self) -> Pool:
        return self.population.pool

    @property
    def geography(self) -> Geography:
        return self.population.geography

    @property
    def unit(self) -> Unit:
        """What a zone's size is counted in."""
        return self.pool.unit

    @cached_property
    def weights(self) -> Weights:
        return self.population.counts.astype(float)

    @cached_property
    def areas(self) -> tuple[Ints, Ints]:
        """The sample area of each candidate, and of each zone."""
        candidates, zones, _ = areas_of(self.pool, self.geography)
        return candidates, zones[self.models]

    @property
    def likeness(self) -> Ints:
        """A rank for each candidate that puts like ones side by side."""
        return self.remembered("likeness", lambda: _likeness(self.pool))

    def remembered(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Call `make` once for this run and all its previews, and return its result."""
        if key not in self._known:
            self._known[key] = make()
        made: Made = self._known[key]
        return made

    def each(self, unit: Unit) -> Floats:
        """Return how many households, or persons, each candidate is."""
        return sizes_of(self.pool, unit)

    def adds(self, table: ControlTable) -> csr_array:
        """Return candidates x cells: what one copy of each candidate adds to the table."""
        key = id(table.cells), table.counts, table.sum_of, table.group_quarters
        # The cells are kept, or Python could give their id to another table's.
        return self.remembered(key, lambda: (incidence_of(table, self.pool), table.cells))[0]

    def by_zone(self, table: ControlTable, weights: Weights) -> Floats:
        """Add the weights up into smallest zones x the table's cells."""
        found: Floats = (weights @ self.adds(table)).toarray()
        return found

    def totals(self, table: ControlTable, weights: Weights) -> Floats:
        """Add the weights up into the table's rows x cells."""
        return by_row(table, self.by_zone(table, weights))

    def counting(self, groups: Mapping[str, Groups], unit: Unit | None = None) -> ControlTable:
        """Make a table without zones that crosses these attributes, or a total if none is given."""
        unit = unit or self.pool.unit_of(list(groups))
        return self.remembered((unit, repr(groups)), lambda: _crossed(groups, unit))

    def zone_by_zone(self, table: ControlTable, zones: Bools, targets: Floats) -> ControlTable:
        """Give the table a row for each of these zones. `targets` has a row for every zone."""
        return replace(
            table,
            level=next(iter(self.geography.levels), WHOLE),
            zones=tuple(self.names[zones]),
            targets=targets[zones],
            row_of_zone=np.where(zones, np.cumsum(zones) - 1, -1),
        )

    @cached_property
    def names(self) -> np.ndarray[Any, Any]:
        """Each zone's label, with its wider zones where that alone does not tell it apart."""
        levels = self.geography.levels
        rows, labels = self.geography.rows_by(levels[:1])
        if len(labels) < len(rows):
            rows, labels = self.geography.rows_by(levels)
        return np.array(labels, object)[rows]


def sizes_of(pool: Pool, unit: Unit) -> Floats:
    """Return how many persons, or households, each candidate is."""
    return (pool.sizes if unit == "persons" else pool.is_household).astype(float)


def incidence_of(table: ControlTable, pool: Pool, candidates: Ints | None = None) -> csr_array:
    """Return candidates x cells: what one copy of each of these, or of all, adds to the table."""
    rows = np.arange(len(pool)) if candidates is None else candidates
    groups, amounts = table.amounts(pool)
    starts = np.arange(len(rows) + 1)
    if table.counts == "persons":
        rows, starts = pool.member_rows(rows), starts_of(pool.sizes[rows])
    members = csr_array((np.ones(len(rows)), groups[rows], starts), (len(starts) - 1, len(amounts)))
    return members @ csr_array(amounts)


def together(table: ControlTable, zones: Bools, label: str, targets: Floats) -> ControlTable:
    """Give the table one row for all these zones."""
    return replace(
        table,
        level=WHOLE if zones.all() else CHOSEN,
        zones=(WHOLE if zones.all() else label,),
        targets=targets.reshape(1, -1),
        row_of_zone=np.where(zones, 0, -1),
    )


def by_row(table: ControlTable, values: Floats) -> Floats:
    """Add up smallest zones x columns into the table's rows."""
    rows = table.row_of_zone + 1
    return np.column_stack([sum_by(rows, column, len(table.zones) + 1)[1:] for column in values.T])


def scaled(weights: Weights, factors: Floats | Bools) -> Weights:
    """Multiply each zone's weights by its factor."""
    return csr_array(diags_array(factors.astype(float)) @ weights)


def reweighted(weights: Weights, factors: Floats) -> Weights:
    """Multiply each stored entry by its factor."""
    return csr_array((weights.data * factors, weights.indices, weights.indptr), weights.shape)


def zone_of_entry(weights: Weights) -> Ints:
    return np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))


def ratio(top: Floats, bottom: Floats) -> Floats:
    """Return `top / bottom`, or 0 where `bottom` is 0."""
    return top / np.where(bottom > 0, bottom, np.inf)


def _likeness(pool: Pool) -> Ints:
    traits = [codes(column) for _, column in pool.households.items()]
    traits += [codes(column)[pool.starts[:-1]] for _, column in pool.persons.items()]
    return group_rows(traits, len(pool))[0]


def _crossed(groups: Mapping[str, Groups], unit: Unit) -> ControlTable:
    cells = [Cell(unit)]
    for name, labels in groups.items():
        cells = [_narrowed(cell, name, *group) for cell in cells for group in labels.items()]
    name, targets = " x ".join(groups) or unit, np.empty((0, len(cells)))
    return ControlTable(name, WHOLE, unit, tuple(cells), (), targets, np.empty(0, int))


def _narrowed(cell: Cell, name: str, label: str, values: Sequence[str]) -> Cell:
    categories = {**cell.categories, name: label}
    text = ", ".join(f"{attribute}={shown}" for attribute, shown in categories.items())
    return Cell(text, categories, {**cell.values, name: frozenset(values)})
