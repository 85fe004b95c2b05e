"""The zones that a population lives in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, Ints, coded, group_rows
from popsynth.core.pool import codes
from popsynth.core.pool import codes as codes_of

WHOLE = "all"
"""The level, and the one zone, of a control on the whole study area."""


@dataclass(frozen=True, eq=False)
class Geography:
    """The crosswalk as understood."""

    zones: pd.DataFrame
    """One row a smallest zone and one text categorical a level, finest first, under input names.

    A row's position is the zone's permanent number, so new zones go at the end. A study that has
    only a size has one row and no columns.
    """
    shares: Floats
    """Each zone's relative size, which decides where no control tells zones apart."""
    sample_area: str | None = None
    """The level whose labels are those of `Pool.areas`; None when all zones share one sample."""

    def __len__(self) -> int:
        return len(self.zones)

    @property
    def levels(self) -> list[str]:
        return list(self.zones.columns)

    def areas_in(self, areas: pd.Categorical) -> Ints:
        """Each zone's code among a pool's `areas`, or -1 where the pool lacks its area."""
        assert self.sample_area is not None
        return areas.categories.get_indexer(pd.Index(self.zones[self.sample_area]))

    def rows_by(self, levels: Sequence[str | None]) -> tuple[Ints, tuple[str, ...]]:
        """Number the combinations of these levels, skipping None.

        Returns each zone's number, and the names: `0012`, or with a year `0012 / 2030`.
        """
        columns = [self.zones[level] for level in levels if level]
        rows, first = group_rows([codes_of(column) for column in columns], len(self))
        parts = zip(*(np.asarray(column)[first].tolist() for column in columns), strict=True)
        return rows, tuple(map(" / ".join, parts)) or (WHOLE,)


def tidied(zones: pd.DataFrame) -> pd.DataFrame:
    """Each level with just the zones that it uses as its categories, in order of appearance."""
    columns = {}
    for name, column in zones.items():
        positions, used = pd.factorize(codes(column))
        columns[name] = coded(positions, column.cat.categories[used])
    return pd.DataFrame(columns, index=pd.RangeIndex(len(zones)))
