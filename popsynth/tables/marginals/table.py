"""A table of counts as it was read: one entry a cell."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats
from popsynth.errors import Problem, listing
from popsynth.tables.layout import SEVERAL
from popsynth.tables.words import holds_years


@dataclass(frozen=True, eq=False, repr=False)
class Marginals:
    """A control table's cells, in the file's order, without margins of error or percentages."""

    name: str
    """The file's name."""
    labels: pd.DataFrame
    """A text categorical for the zone and for each of `dimensions`, `details` and `fixed`."""
    values: Floats
    """NaN where suppressed, empty or in error."""
    is_percent: bool
    """Whether it holds nothing but numbers with a % sign."""
    is_tidy: bool
    """Whether the values are in one column named `count`."""
    is_wide: bool
    """Whether the values are in several columns."""
    is_total: Bools
    """Totals, subtotals and labels that overlap others. The other cells count nobody twice."""
    place: Callable[[int], str]
    """Where a cell is in the file: `row 14`, or `row 14, column C`."""
    zone: str | None
    parts: tuple[str, ...]
    """The columns that place a zone, widest first: its state, its county, itself."""
    is_joined: bool
    """Whether `zone` was made of them, and is not in the file."""
    dimensions: tuple[str, ...]
    """What the counts are broken down by, beside the zone."""
    details: Mapping[str, str]
    """Columns that only describe the zone or a dimension (its name, its county), and which."""
    fixed: Mapping[str, str]
    """Columns with one label throughout that select no category: the year, the unit."""
    totals: Mapping[str, list[str]]
    """The labels that are totals, as `Layout.totals` would give them."""
    choices: Mapping[str, pd.Index]
    """Every column's labels, before `Layout.keep`."""
    sheets: tuple[str, ...]
    """All the file's sheets, if it has several."""
    title: str
    left_out: tuple[str, ...]
    """The columns and labels whose numbers are not counts: margins, percentages, stray figures."""
    variable: str
    """The attribute that the file says it is about, in a file that has several."""
    problems: tuple[Problem, ...]
    """Errors (cells that are negative, repeated or not numbers), warnings and notes."""
    questions: tuple[Problem, ...]
    """Errors for what could be read in several ways. Their remedies apply to the `Layout`."""

    def __repr__(self) -> str:
        names = listing([*filter(None, [self.zone]), *self.dimensions]) or "nothing"
        return f"<Marginals {self.name}: {len(self.values):,} cells, by {names}>"

    def tidy(self, cells: int | None = None) -> pd.DataFrame:
        """Return a row for each cell (or the first `cells`): zone, labels, `count`, `is_total`."""
        names = {name: f"{name} label" for name in ("zone", "count", "is_total")}
        frame = self.labels[:cells].rename(columns=names | {self.zone: "zone"})
        return frame.assign(count=self.values[:cells], is_total=self.is_total[:cells])

    def summary(self) -> list[str]:
        """Say what was understood, in a few lines."""
        counted = ~self.is_total

        def labels(name: str) -> str:
            column = self.labels[name].cat
            used = column.categories[pd.unique(column.codes.to_numpy()[counted])]
            return f"{len(used):,} in {name} ({listing(used, most=3)})."

        lines = [f"Zones: {labels(self.zone) if self.zone else 'none.'}"]
        lines += [f"Categories: {labels(name)}" for name in self.dimensions]
        for name, totals in self.totals.items():
            shown = listing((label or "(missing)" for label in totals), most=4)
            lines.append(f"Totals in {name}: {shown}.")
        if self.left_out:
            lines.append(f"Left out, as not counts: {listing(self.left_out, most=4)}.")
        if any(asked.setting == SEVERAL for asked in self.questions):
            return lines
        return [*lines, f"Without totals, {counted.sum():,} cells add up to {self._sum()}."]

    def extent(self) -> str:
        """Describe the table's size, such as `9 zones, total 8,101`."""
        zones = self.labels[self.zone][~self.is_total].nunique() if self.zone else 1
        return f"{zones:,} zone{'s' * (zones != 1)}, total {self._sum()}"

    def _sum(self) -> str:
        counts = self.values * ~self.is_total
        if year := next((n for n in self.dimensions if holds_years(n, self.labels[n])), None):
            sums = pd.Series(counts).groupby(self.labels[year], observed=True).sum()
            return listing((f"{total:,.0f} in {when}" for when, total in sums.items()), most=4)
        return f"{np.nansum(counts):,.0f}"
