"""Whether small groups keep the share that the weighted original sample gives them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints, ranges
from popsynth.core.metrics.fidelity import Records
from popsynth.core.metrics.ratios import Noise
from popsynth.errors import InputError, Problem
from popsynth.validation.cells import cells_of, names_of, pair_cells
from popsynth.validation.comparison import Comparison

RARE_BELOW = 0.05
MIN_ROWS = 10
TOLERANCE = 0.8
"""A group is flagged only under this ratio, or over its inverse."""
FALSE_ALARMS = 0.01
"""The chance of any flag at all on a fair population."""
MAX_LISTED = 1000
_MAX_KEYED_CELLS = 200_000
FINDINGS = ("Too few", "Too many", "Moved by the controls", "Within chance", "Close")
FLAGS = FINDINGS[:2]


@dataclass(frozen=True, eq=False)
class JudgedGroups:
    """Groups that have enough sample rows to be judged."""

    comparison: Comparison
    cells: Ints
    rows: Floats
    original: Floats
    expected: Floats
    """The share in the sample reweighted to the controls."""
    synthetic: Floats
    noise: Noise
    alpha: Floats
    """Each group's significance level: its Bonferroni share of `FALSE_ALARMS`."""

    @cached_property
    def findings(self) -> Ints:
        """Each group's finding, as its position in `FINDINGS`."""
        to_expected, to_original = self.synthetic / self.expected, self.synthetic / self.original
        off = self._stands_out(self.original)
        flagged = off & self._stands_out(self.expected) & ((to_expected < 1) == (to_original < 1))
        cases = [flagged & (to_original < 1), flagged, off, _is_large(to_original)]
        return np.select(cases, range(len(cases)), len(cases))

    @property
    def flagged(self) -> int:
        return int((self.findings < len(FLAGS)).sum())

    def table(self, *, rare_only: bool = True, hidden: Bools | None = None) -> pd.DataFrame:
        """List the groups: flagged first, single categories before pairs, then by ratio."""
        ratios, flagged = self.synthetic / self.original, self.findings < len(FLAGS)
        is_pair = self.cells[:, 0] != self.cells[:, -1]
        distance = np.abs(np.log(ratios.clip(0.01)))
        order = np.lexsort([-distance, self.findings, is_pair, ~flagged])
        listed = flagged | (self.original < RARE_BELOW) | (not rare_only)
        listed = listed if hidden is None else listed & ~hidden
        order = order[listed[order]][:MAX_LISTED]
        lower, upper = self._noise(order, self.original).interval(ratios[order], self.alpha[order])
        columns = {
            "Group": names_of(self.comparison, self.cells[order]),
            "Finding": np.array(FINDINGS, object)[self.findings[order]],
            "Ratio": ratios[order],
            "From": lower,
            "To": upper,
            "Controls imply": (self.expected / self.original)[order],
            "Original (%)": 100 * self.original[order],
            "Synthetic (%)": 100 * self.synthetic[order],
            "Sample rows": self.rows[order].astype(int),
        }
        return pd.DataFrame(columns)

    def _stands_out(self, base: Floats) -> Bools:
        """The groups that are far from these shares, and further than chance explains."""
        ratios = self.synthetic / base
        found = _is_large(ratios)
        large = np.flatnonzero(found)
        found[large] = self._noise(large, base).p_values(ratios[large]) < self.alpha[large]
        return found

    def _noise(self, groups: Ints, base: Floats) -> Noise:
        """The sampling noise of these groups' ratios to the shares in `base`."""
        drawn = self.noise.drawn[groups] * base[groups] / self.expected[groups]
        return Noise(drawn, self.noise.surveyed[groups])


@dataclass(frozen=True, eq=False)
class Fairness:
    comparison: Comparison
    """With the sample reweighted to the controls."""

    @cached_property
    def groups(self) -> JudgedGroups:
        """Every category and every pair of categories."""
        sample = self.comparison.sample
        cells = np.concatenate([pair_cells(sample, singles=each) for each in (True, False)])
        owner = np.repeat(np.arange(len(sample.sizes)), sample.sizes)

        def count(records: Records) -> Floats:
            own = cells + (records.starts - sample.starts)[owner[cells]]
            return np.asarray(records.pairs[own[:, 0], own[:, 1]])

        return self._groups(cells, count, lambda records: records.total)

    def within(self, attribute: str, keys: Sequence[str]) -> JudgedGroups:
        """Each category's share among those who have the same categories of `keys`."""
        columns = tuple(map(self.comparison.attributes.index, [*keys, attribute]))
        shape = [int(self.comparison.sample.sizes[column]) for column in columns]
        if prod(shape) > _MAX_KEYED_CELLS:
            raise InputError(Problem(f"That makes {prod(shape):,} groups.", "Choose fewer keys."))

        def count(records: Records) -> Floats:
            return records.joint(columns)[tuple(map(slice, shape))].ravel()

        def among(records: Records) -> Floats:
            return np.repeat(count(records).reshape(-1, shape[-1]).sum(axis=1), shape[-1])

        return self._groups(cells_of(self.comparison, columns), count, among)

    def _groups(
        self,
        cells: Ints,
        count: Callable[[Records], Floats],
        among: Callable[[Records], Floats | float],
    ) -> JudgedGroups:
        """Judge these cells. Each one's share is its `count` divided by `among`."""
        comparison = self.comparison
        sides = comparison.sample, comparison.actual, comparison.synthetic
        rows = count(replace(sides[0], weights=(sides[0].weights > 0).astype(float)))
        with np.errstate(invalid="ignore", divide="ignore"):
            original, expected, synthetic = (count(side) / among(side) for side in sides)
        people = expected * among(comparison.synthetic)
        # Where the controls leave no room for a group, there is no share to hold it to.
        kept = (rows >= MIN_ROWS) & (people >= 1)
        mass = count(comparison.actual)[kept]
        drawn, surveyed = (count(records)[kept] for records in self._housemates)
        noise = Noise(people[kept] * mass / drawn, mass**2 / (surveyed * self._survey_noise))
        is_pair = (cells[kept, 0] != cells[kept, -1]).astype(int)
        families = np.bincount(is_pair)
        alpha = FALSE_ALARMS / (np.count_nonzero(families) * families[is_pair])
        shares = original[kept], expected[kept], synthetic[kept]
        return JudgedGroups(comparison, cells[kept], rows[kept], *shares, noise, alpha)

    @cached_property
    def _housemates(self) -> tuple[Records, Records]:
        """Records for the design effect of households, which are drawn and surveyed whole.

        Counting a group in them sums, over households, its members squared times the weight, and
        times the weight squared. There is a row for each pair of members, with a spare code where
        the two differ.
        """
        sample, owners = self.comparison.sample, self.comparison.owners(self.comparison.run.sample)
        rows = np.arange(len(owners))
        onward = np.searchsorted(owners, owners, side="right") - rows
        first, second = np.repeat(rows, onward), ranges(rows, onward)
        coded = np.stack(
            [
                np.where(column[first] == column[second], column[first], np.int8(size))
                for column, size in zip(sample.codes.T, sample.sizes, strict=True)
            ]
        ).T
        weights = self.comparison.actual.weights[first]
        both_ways, sizes = weights * (1 + (first != second)), np.add(sample.sizes, 1)
        return Records(coded, both_ways, sizes), Records(coded, both_ways * weights, sizes)

    @cached_property
    def _survey_noise(self) -> float:
        """The share of the survey's sampling variance by which a fair population may differ.

        All of it for a generator, which may be nearer the truth than the sample is. Copies share
        the sample's errors, and differ only as far as the fit has used donors unevenly.
        """
        run, expected = self.comparison.run, self.comparison.reference.pool.weights
        if run.pool is not run.sample:
            return 1.0
        excess = ((self.comparison.copies - expected) ** 2 - expected).sum() / (expected**2).sum()
        return max(float(excess), 1e-4)


def _is_large(ratios: Floats) -> Bools:
    return (ratios < TOLERANCE) | (ratios > 1 / TOLERANCE)
