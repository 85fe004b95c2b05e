"""A control table in the one form that the allocator and the metrics use."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from popsynth.core import expressions
from popsynth.core.arrays import Bools, Floats, Ints, group_rows
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool, codes, numbers
from popsynth.core.schema import Unit

DEFAULT_IMPORTANCE = 1000.0
_AMOUNTS: WeakKeyDictionary[Pool, dict[object, tuple[object, Ints, Floats]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Cell:
    """One control: who counts toward it. With no values and no expression, everyone does."""

    label: str
    """Its name in fit.csv, unique in the study, such as `AGE=0-6, SEX=f`."""
    categories: Mapping[str, str] = field(default_factory=dict)
    """The table's own label for each attribute."""
    values: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The sample's categories that each of those labels stands for."""
    expression: str | None = None
    """A further condition, in the language of `core.expressions`."""
    importance: float = DEFAULT_IMPORTANCE

    @property
    def title(self) -> str:
        """Its name within its own table, such as `0-6, f`."""
        return ", ".join(self.categories.values()) or self.label


@dataclass(frozen=True, eq=False, repr=False)
class ControlTable:
    """Targets for some cells in the zones of one level."""

    name: str
    level: str
    counts: Unit
    cells: tuple[Cell, ...]
    zones: tuple[str, ...]
    """The zone of each row of `targets`. With target years, a zone has a row for each."""
    targets: Floats
    """Zones x cells, as given: perhaps fractional, and NaN where unknown."""
    row_of_zone: Ints
    """For each smallest zone of the geography, its row here, or -1."""
    sum_of: str | None = None
    """The numeric attribute that is added up, where the table is not a count."""
    group_quarters: bool = False
    """Whether only persons who have no household are counted."""

    def __repr__(self) -> str:
        return f"<ControlTable {self.name}: {len(self.zones):,} rows, {len(self.cells):,} cells>"

    def years(self, geography: Geography) -> NDArray[np.object_]:
        """Each row's target year, or ""."""
        return geography.years_of(self.row_of_zone, len(self.zones))

    def rows_in(self, zones: Ints | Bools) -> Ints:
        """The rows that these smallest zones are in."""
        return np.flatnonzero(np.bincount(self.row_of_zone[zones] + 1)[1:])

    @property
    def attributes(self) -> list[str]:
        """Every sample column that decides what a candidate adds to this table."""
        names = [name for cell in self.cells for name in cell.values]
        for expression in dict.fromkeys(cell.expression for cell in self.cells):
            names += expressions.columns(expression) if expression else []
        return list(dict.fromkeys([*names, *([self.sum_of] if self.sum_of else [])]))

    @property
    def importance(self) -> float:
        """That of its most important cell."""
        return max(cell.importance for cell in self.cells)

    @property
    def known_zones(self) -> Bools:
        """Which smallest zones it has a target for."""
        return np.append(~np.isnan(self.targets).all(axis=1), False)[self.row_of_zone]

    def amounts(self, pool: Pool) -> tuple[Ints, Floats]:
        """Group the pool's candidates or persons, whichever are counted, by what they add.

        Returns each row's group, and groups x cells. A person with no household is no household,
        so adds nothing to a table of households.
        """
        # Checks, the allocator and the fit all ask, and copies with other targets share `cells`.
        known = _AMOUNTS.setdefault(pool, {})
        key = id(self.cells), self.counts, self.sum_of, self.group_quarters
        if key not in known:
            known[key] = self.cells, *self._amounts(pool)
        return known[key][1:]

    def _amounts(self, pool: Pool) -> tuple[Ints, Floats]:
        frame = pool.frame(self.attributes, self.counts)
        counted = pool.is_household
        if self.counts == "persons":
            counted = ~counted[pool.owners] if self.group_quarters else np.ones(len(frame), bool)
        columns = [counted.astype(np.int8), *(codes(frame[name]) for name in frame.columns)]
        groups, first = group_rows(columns, len(frame))
        distinct = frame.take(first)

        @cache
        def among(name: str, values: frozenset[str]) -> Bools:
            found: Bools = distinct[name].cat.categories.isin(values)[codes(distinct[name])]
            return found

        member = np.ones((len(distinct), len(self.cells)), bool)
        for cell, column in zip(self.cells, member.T, strict=True):
            for name, values in cell.values.items():
                column &= among(name, values)
            if cell.expression:
                column &= expressions.evaluate(
                    cell.expression, distinct, pool.spellings, strict=False
                )
        each = np.nan_to_num(numbers(distinct[self.sum_of])) if self.sum_of else 1.0
        amounts = member * (each * counted[first])[:, None]
        groups.flags.writeable = amounts.flags.writeable = False
        return groups, amounts

    def incidence(self, pool: Pool) -> Floats:
        """Candidates x cells: what one copy of each candidate adds. Dense, so mind the size."""
        groups, amounts = self.amounts(pool)
        if self.counts == "households" or (pool.sizes == 1).all():
            return amounts[groups]
        incidence = np.zeros((len(pool), len(self.cells)))
        for member in range(pool.sizes.max()):
            having = np.flatnonzero(pool.sizes > member)
            incidence[having] += amounts[groups[pool.starts[having] + member]]
        return incidence

    def weighted_totals(self, pool: Pool) -> Floats:
        """Each cell's total over the weighted pool."""
        groups, amounts = self.amounts(pool)
        weights = pool.weights if self.counts == "households" else pool.weights[pool.owners]
        return np.bincount(groups, weights, len(amounts)) @ amounts

    def is_complete(self, pool: Pool) -> bool:
        """Whether everyone is in exactly one cell, so that a row's sum is the zone's total."""
        if self.sum_of or self.group_quarters:
            return False
        groups, amounts = self.amounts(pool)
        counted = pool.is_household if self.counts == "households" else True
        return bool((amounts.sum(axis=1)[groups] == counted).all())


def rows_of(table: ControlTable, zones: Ints | Bools) -> ControlTable:
    """The table with only the rows that these smallest zones are in."""
    rows = table.rows_in(zones)
    return replace(
        table,
        zones=tuple(table.zones[row] for row in rows),
        targets=table.targets[rows],
        row_of_zone=pd.Index(rows).get_indexer(pd.Index(table.row_of_zone)),
    )
