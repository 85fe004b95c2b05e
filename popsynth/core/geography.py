"""The zones that a population lives in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from popsynth.core.arrays import Bools, Floats, Ints, coded, group_rows
from popsynth.core.pool import codes
from popsynth.core.schema import settle
from popsynth.errors import listing

YEAR = "year"
WHOLE = "all"
"""The level, and the one zone, of a control on the whole study area."""


@dataclass(frozen=True, eq=False, repr=False)
class Geography:
    """The crosswalk as understood. With target years, each zone has a row for each year."""

    zones: pd.DataFrame
    """One row a smallest zone and one text categorical a level, finest first, under input names.

    A row's position is the zone's permanent number, so new zones go at the end. A study that has
    only a size has one row and no columns.
    """
    shares: Floats
    """Each zone's relative size, which decides where no control tells zones apart."""
    sample_area: str | None = None
    """The level whose labels are those of `Pool.areas`; None when all zones share one sample."""
    years: "pd.Series[str] | None" = None
    """Each row's target year, as a categorical under the name that the output gives it."""

    @classmethod
    def whole(cls) -> Self:
        """One zone, with no level."""
        return cls(pd.DataFrame(index=pd.RangeIndex(1)), np.ones(1))

    def __len__(self) -> int:
        return len(self.zones)

    def __repr__(self) -> str:
        years = f", in {listing(self.year_labels)}" if self.year_labels else ""
        return f"<Geography: {self.zone_count:,} zones, by {listing(self.levels) or WHOLE}{years}>"

    @property
    def levels(self) -> list[str]:
        return list(self.zones.columns)

    @property
    def zone_count(self) -> int:
        return int(self.zones.iloc[:, 0].nunique()) if self.levels else 1

    @property
    def year_labels(self) -> list[str]:
        return [] if self.years is None else sorted(self.years.unique())

    @property
    def columns(self) -> pd.DataFrame:
        """The levels and the year, as the output has them."""
        return self.zones if self.years is None else self.zones.join(self.years)

    @property
    def column_names(self) -> list[str]:
        return [*self.levels, *([] if self.years is None else [str(self.years.name)])]

    def by_year(self) -> dict[str, Bools]:
        """Each target year's rows, which hold a population of their own. A lone year is ""."""
        if self.years is None or len(labels := self.year_labels) == 1:
            return {"": np.ones(len(self), bool)}
        return {year: (self.years == year).to_numpy() for year in labels}

    def take(self, rows: Ints) -> Self:
        years = None if self.years is None else self.years.take(rows).reset_index(drop=True)
        zones = self.zones.take(rows).reset_index(drop=True)
        return replace(self, zones=zones, shares=self.shares[rows], years=years)

    def areas_in(self, areas: pd.Categorical) -> Ints:
        """Each zone's code among a pool's `areas`, or -1 where the pool lacks its area."""
        assert self.sample_area is not None
        return areas.categories.get_indexer(pd.Index(self.zones[self.sample_area]))

    def rows_by(self, levels: Sequence[str | None]) -> tuple[Ints, tuple[str, ...]]:
        """Number the combinations of these levels, skipping None, with each year's apart.

        Returns each row's number, and each number's zone. That is `WHOLE` if there is no level.
        """
        columns = [self.zones[level] for level in levels if level]
        keys = [*columns, *([] if self.years is None else [self.years])]
        rows, first = group_rows([codes(key) for key in keys], len(self))
        parts = zip(*(np.asarray(column)[first].tolist() for column in columns), strict=True)
        return rows, tuple(map(", ".join, parts)) or (WHOLE,) * len(first)

    def years_of(self, rows: Ints, count: int) -> NDArray[np.object_]:
        """The year of each of `count` sets of rows, or "" for one that is in no single year.

        `rows` gives each of the geography's rows its set, or -1.
        """
        found = np.full(count + 1, "", object)
        if self.years is not None:
            _, first = group_rows([rows + 1, codes(self.years)], len(self))
            found[rows[first]] = np.asarray(self.years)[first]
            found[:-1][np.bincount(rows[first] + 1, minlength=count + 1)[1:] > 1] = ""
        return found[:-1]

    def titles(self, rows: Ints, zones: Sequence[str]) -> tuple[str, ...]:
        """Name the zones of `rows_by` for a reader, with years if there are several."""
        if len(self.by_year()) == 1:
            return tuple(zones)
        return tuple(map(dated, zones, self.years_of(rows, len(zones))))


def dated(zone: str, year: str) -> str:
    """A zone in a year, for a message or a heading."""
    return zone if not year else year if zone == WHOLE else f"{zone} in {year}"


def tidied(zones: pd.DataFrame) -> pd.DataFrame:
    """Each level with just the zones that it uses as its categories, in order of appearance."""
    columns = {}
    for name, column in zones.items():
        positions, used = pd.factorize(codes(column))
        columns[name] = coded(positions, column.cat.categories[used])
    return pd.DataFrame(columns, index=pd.RangeIndex(len(zones)))


def typed_years(years: "pd.Series[str]") -> Any:
    """Years as users get them: numbers, unless they are written as 2030/31 is."""
    column: Any = years.astype("category")
    return settle({"persons": column.to_frame(YEAR)}, {})[YEAR].typed(column)
