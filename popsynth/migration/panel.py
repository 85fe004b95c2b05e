"""A table of places and years, as it was understood."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from popsynth.arrays import Bools
from popsynth.errors import Problem
from popsynth.migration.settings import Settings


@dataclass(frozen=True, eq=False)
class Panel:
    """Three frames with the same rows, sorted by place and year."""

    settings: Settings
    """With every guess filled in, and columns named as the table spells them."""
    rows: pd.DataFrame
    """place, label, year, population, current, target, auxiliary, upcoming and observed.

    An upcoming row comes after its place's last known target. `observed` is the year that the
    row's indicators are from, which is earlier than `year` where they were carried forward.
    """
    indicators: pd.DataFrame
    """Numbers, the population among them."""
    groups: pd.DataFrame
    """Text that several places share, such as their state."""
    varying: tuple[str, ...]
    """The indicators that change from year to year."""
    problems: tuple[Problem, ...] = ()

    @cached_property
    def scored(self) -> Bools:
        """The main table's rows that have a target."""
        return np.asarray(self.rows["target"].notna() & ~self.rows["auxiliary"])

    def take(self, kept: Bools) -> "Panel":
        return replace(
            self, rows=self.rows[kept], indicators=self.indicators[kept], groups=self.groups[kept]
        )

    def changed(self, row: int, values: Mapping[str, float]) -> "Panel":
        """The panel with other indicators in one row."""
        rows, indicators = self.rows.copy(), self.indicators.copy()
        for name, value in values.items():
            indicators.loc[row, name] = value
            if name == self.settings.population:
                rows.loc[row, "population"] = value
        return replace(self, rows=rows, indicators=indicators)
