"""Finds the labels whose counts are the sums of other labels' counts."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from popsynth.core.arrays import Bools, Floats, Ints

SURE, DOUBTFUL = 10.0, 3.0
"""Bits of evidence, beyond what trying every label would give by chance."""
_MIN_TILED = 10
_MAX_RUNS = 12
_ROUND_SHARES = 20
"""Zones that were given twentieths of a whole, or coarser shares, often add up to each other."""
_FAR_WORK = 2_000_000
"""How many pairs of labels may be tried as a total and the start of its parts."""


class Sums:
    """The sums among the rows of `counts`: labels x some lines, NaN where suppressed.

    For a `hinted` label, whose wording or place suggests a total, it is enough that sums agree.
    A `barred` label is known not to be a total. Without `subtotals`, only a grand total is sought.
    """

    def __init__(
        self, counts: Floats, hinted: Bools, barred: Bools, *, subtotals: bool = True
    ) -> None:
        self._hinted, self._barred = hinted, barred
        self._unknown, self._counts = np.isnan(counts), np.nan_to_num(counts)
        known = self._counts
        is_whole = (known == np.rint(known)).all() and known.max() < 2**53
        self._unit = max(int(np.gcd.reduce(known.astype(np.int64), None)), 1) if is_whole else 1
        gaps = self._unknown.sum(axis=0)
        fullest = gaps == gaps.min()
        self._sizes = known[:, fullest].sum(axis=1)
        self._noise = 8 * self._unit * np.sqrt(fullest.sum()) + 10 * gaps[fullest].sum()
        self.parts: dict[int, list[int]] = {}
        """Each total's parts, which may be totals themselves."""
        self.doubtful: set[int] = set()
        """Labels whose sums agree, but might by chance."""
        self.exact: set[int] = set()
        """Those of them whose sums agree to the last digit, and not for their round shares."""
        self.likely: set[int] = set()
        """Those of `exact` that chance makes so seldom that even an ordinary code is in doubt."""
        self.tops = list(range(len(counts)))
        """The labels that are part of no total."""
        # Totals stand before their parts or after them, and a table may have both.
        for step in (-1, 1, -1) if subtotals else ():
            tops, found = self._nest(self.tops[::step], singles=False)
            if len(found) > 1:  # In an outline, a region may have a single district.
                tops, found = self._nest(self.tops[::step], singles=True)
            self.tops = tops[::step]
            self.parts |= found
        largest = self.tops[int(self._sizes[self.tops].argmax())]
        rest = [label for label in self.tops if label != largest]
        if largest not in self.parts and len(rest) > 1 and self._accepts(largest, rest):
            self.parts[largest], self.tops = rest, [largest]

    def below(self, labels: Iterable[int]) -> list[int]:
        """Return the labels with their parts, and the parts of those."""
        found = list(labels)
        for label in found:
            found += self.parts.get(label, [])
        return found

    def far_totals(self, leaves: Ints) -> dict[int, list[int]]:
        """Find the `leaves` that are the sum of a run of others, anywhere in the table."""
        totals: dict[int, list[int]] = {}
        largest = leaves[np.argsort(-self._sizes[leaves])]
        for label in largest[: min(200, _FAR_WORK // max(len(leaves), 1))].tolist():
            others = leaves[~np.isin(leaves, [*totals, label])]
            if not self._barred[label] and (run := self.run_making(label, others)):
                totals[label] = run
        if len(totals) > 2 and max(totals) - min(totals) < 2 * len(totals):
            self.doubtful.update(range(min(totals), max(totals)))  # A list of regions.
        return totals

    def tiling(self, labels: Ints) -> dict[int, list[int]]:
        """Find totals whose parts take in all the other `labels`, as regions do their towns.

        Each may be small or rounded enough for chance, but not all of them together.
        """
        for order in (labels, labels[::-1]) if len(labels) > _MIN_TILED else ():
            if 1 < len(found := self._tiles(order)) <= len(order) / 4:
                return found
            found = self._tiles(order[1:])
            if 1 < len(found) <= len(order) / 4 and self._rounds_to(order[0], list(found)):
                return found | {int(order[0]): list(found)}
        return {}

    def _tiles(self, order: Ints) -> dict[int, list[int]]:
        """Split `order` into runs that each start with their total, or return {}."""
        running = np.cumsum(self._sizes[order])
        ways: dict[int, tuple[int, ...]] = {0: ()}
        while ways and len(order) not in ways:
            starts = (*ways.pop(at := min(ways)), at)
            near = int(np.searchsorted(running, running[at] + self._sizes[order[at]]))
            for end in range(max(near - 1, at + 3), min(near + 3, len(order)) + 1):
                if self._sizes[order[at]] and self._rounds_to(order[at], order[at + 1 : end]):
                    ways.setdefault(end, starts)
        ends = [*ways.get(len(order), ()), len(order)]
        return {int(order[at]): order[at + 1 : end].tolist() for at, end in pairwise(ends)}

    def _rounds_to(self, label: int, parts: Ints | list[int]) -> bool:
        total = self._counts[label, :5]
        slack = (self._unit > 1) * self._unit * min((len(parts) + 1) / 2, np.sqrt(len(parts)))
        errors = np.abs(total - self._counts[parts, :5].sum(axis=0))
        return bool((errors <= np.minimum(slack, 0.15 * total) + 1e-6).all())

    def equal_runs(self, labels: Ints) -> list[list[int]]:
        """Split labels into runs with equal sums in every line, as tables side by side have."""
        running = np.cumsum(self._counts[labels], axis=0)
        for count in range(min(len(labels) // 2, _MAX_RUNS), 1, -1):
            aims = np.outer(np.arange(1, count + 1) / count, running[-1])
            ends = np.abs(running.sum(axis=1) - aims.sum(axis=1)[:, None]).argmin(axis=1)
            slack = 2 * self._unit * (self._unit > 1) + 0.005 * running[-1] / count
            runs = np.split(labels, ends[:-1] + 1)
            if (np.abs(running[ends] - aims) <= slack).all() and min(map(len, runs)) > 1:
                return [run.tolist() for run in runs]
        return []

    def slack(self, total: Floats, parts: int, *, hinted: bool = True) -> Floats:
        """Return how far rounding, or the noise that offices add for privacy, may move a sum."""
        rounding = max(3.0, 1.25 * self._unit) * np.sqrt(parts + 1)
        slack: Floats = np.minimum(rounding + 0.005 * hinted * total, 0.1 * total + self._unit)
        return slack

    def run_making(self, label: int, others: Ints) -> list[int]:
        """Return a run of `others` that surely adds up to a label, or []."""
        lines = np.column_stack([self._sizes[others], self._counts[others, :5]])
        running = np.cumsum(np.insert(lines, 0, 0, axis=0), axis=0)
        total = [self._sizes[label], *self._counts[label, :5]]
        ends = np.searchsorted((running[1:, 0] + running[:-1, 0]) / 2, running[:, 0] + total[0])
        start = np.abs(running[ends] - running - total).sum(axis=1).argmin()
        run = list(others[start : ends[start]])
        is_sure = len(run) > 1 and self.bits(label, run) >= SURE + np.log2(len(others) + 1)
        return run if is_sure else []

    def _nest(self, order: list[int], *, singles: bool) -> tuple[list[int], dict[int, list[int]]]:
        """Take labels in turn, each replacing the latest labels if it is their sum."""
        stack: list[int] = []
        running = [0.0]
        found = {}
        reaches = np.minimum(0.02 * self._sizes + self._noise, 0.1 * self._sizes + 1e-6).tolist()
        for label, size in zip(order, self._sizes[order].tolist(), strict=True):
            start, reach = running[-1] - size, reaches[label]
            last = len(stack) - (0 if singles or self._hinted[label] else 1)
            low, high = bisect_left(running, start - reach), bisect_right(running, start + reach)
            near = range(low, min(high, last)) if size and label not in self.parts else range(0)
            for _, at in sorted((abs(running[at] - start), at) for at in near)[:3]:
                if self._accepts(label, stack[at:]):
                    found[label] = stack[at:]
                    del stack[at:], running[at + 1 :]
                    break
            stack.append(label)
            running.append(running[-1] + size)
        return stack, found

    def _accepts(self, label: int, parts: list[int]) -> bool:
        bits = -np.inf if self._barred[label] else self.bits(label, parts)
        if bits >= SURE or (self._hinted[label] and bits > -np.inf):
            return True
        if bits >= DOUBTFUL:
            self.doubtful.add(label)
            step = np.gcd.reduce(np.rint(self._sizes[parts]).astype(np.int64))
            if self._sizes[label] > _ROUND_SHARES * step and self.is_exact(label, parts):
                self.exact.add(label)
                if bits > DOUBTFUL:
                    self.likely.add(label)
        return False

    def bits(self, label: int, parts: list[int]) -> float:
        """Return the evidence that the sums agree beyond chance, or -inf if they do not agree."""
        total, pieces = self._counts[label], self._counts[parts]
        short = total - pieces.sum(axis=0)
        errors = np.abs(short)
        slack = self.slack(total, len(parts), hinted=bool(self._hinted[label]))
        if len(parts) == 1:
            slack = np.full_like(total, self._unit * (self._unit > 1))
        excused = self._unknown[label] | (self._unknown[parts].any(axis=0) & (short > 0))
        tested = ((total > 0) | (errors > 0)) & ~(excused & (errors > slack))
        if not total[tested].any() or (errors <= slack)[tested].mean() < 0.85:
            return -np.inf
        # Equal lines are one piece of evidence.
        lines = np.flatnonzero(tested & (total > 0))
        lines = lines[np.unique(total[lines], return_index=True)[1]]
        total, errors, pieces = total[lines], errors[lines], pieces[:, lines]
        # A further line tells only as much as the parts' shares differ in it. Apportioned zones
        # and slow forecasts repeat one coincidence in every line.
        shares = pieces.sum(axis=1, keepdims=True) / total.sum()
        drift = np.linalg.norm(pieces - shares * total, axis=0) if len(parts) > 1 else total
        room = np.minimum(np.minimum(total / 4, 3 * np.sqrt(total)), np.maximum(drift - 1, 0))
        room[-1] = total[-1] / (2 * len(parts))
        bits = np.log2((self._unit + room) / (self._unit + 2 * errors)).clip(min=0)
        found = float(bits.sum() - np.log2(len(self._counts)))
        # Counts made from round shares (a quarter, a quarter, a half) add up without being totals.
        # So the evidence of one line is never sure, and needs twice the bits to be likely.
        return found if room[:-1].any() else min(found, DOUBTFUL + (found >= 2 * DOUBTFUL))

    def is_exact(self, label: int, parts: list[int] | Ints) -> bool:
        """Tell whether a label is the sum of these in every line that has no suppressed cell."""
        whole = ~(self._unknown[label] | self._unknown[parts].any(axis=0))
        total = self._counts[label, whole]
        sums = self._counts[parts].sum(axis=0)[whole]
        return bool(total.any() and np.allclose(total, sums, rtol=1e-9, atol=1e-6))
