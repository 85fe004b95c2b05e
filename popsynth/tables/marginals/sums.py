"""Finding the labels whose counts are the sums of other labels' counts."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from popsynth.arrays import Bools, Floats, Ints

SURE, DOUBTFUL, ANY = 10.0, 3.0, -8.0
"""Bits of evidence, beyond what trying every label would give by chance."""
_FAR_TOTALS = 200


@dataclass(eq=False)
class Sums:
    """The sums among the rows of `counts`, which is labels x some lines of the table."""

    counts: Floats
    hinted: Bools
    """Labels whose wording or place suggests a total, for which it is enough that sums agree."""
    needed: float
    subtotals: bool = True
    """Whether to look for more than one total of everything."""
    parts: dict[int, list[int]] = field(default_factory=dict)
    """Each total's parts, which may be totals themselves."""
    doubtful: set[int] = field(default_factory=set)
    """Labels whose sums agree, but might by chance."""
    tops: list[int] = field(default_factory=list)
    """The labels that are part of no total."""

    def __post_init__(self) -> None:
        whole = (self.counts == np.rint(self.counts)).all() and self.counts.max() < 2**53
        self._unit = max(int(np.gcd.reduce(self.counts.astype(np.int64), None)), 1) if whole else 1
        self._sizes = self.counts.sum(axis=1)
        self.tops = list(range(len(self.counts)))
        # Totals stand before their parts or after them, and a table may have both.
        for step in (-1, 1, -1) if self.subtotals else ():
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
        """Some labels with their parts, and the parts of those."""
        found = list(labels)
        for label in found:
            found += self.parts.get(label, [])
        return found

    def far_totals(self, leaves: Ints) -> list[int]:
        """Those of `leaves` that are the sum of a run of others, anywhere in the table."""
        totals: list[int] = []
        for label in sorted(leaves, key=self._sizes.__getitem__)[::-1][:_FAR_TOTALS]:
            others = np.setdiff1d(leaves, [*totals, label])
            running = np.concatenate([[0], np.cumsum(self._sizes[others])])
            ends = np.searchsorted(running, running + self._sizes[label] - 1e-6)
            starts = np.flatnonzero(ends < len(running))
            gaps = running[ends[starts]] - running[starts] - self._sizes[label]
            for start in starts[(np.abs(gaps) < 1e-5) & (ends[starts] > starts + 1)][:5]:
                run = others[start : ends[start]]
                if self._bits(label, list(run)) >= SURE + np.log2(len(leaves)):
                    totals.append(label)
                    break
        return totals

    def slack(self, total: Floats, parts: int, *, hinted: bool = True) -> Floats:
        """How far rounding, or the noise that offices add for privacy, may move a sum."""
        rounding = max(3.0, 0.75 * self._unit) * np.sqrt(parts)
        slack: Floats = np.minimum(rounding + 0.005 * hinted * total, 0.1 * total + 0.5)
        return slack

    def _nest(self, order: list[int], *, singles: bool) -> tuple[list[int], dict[int, list[int]]]:
        """Take labels in turn, each replacing the latest labels if it is their sum."""
        stack: list[int] = []
        running = [0.0]
        found = {}
        for label, size in zip(order, self._sizes[order].tolist(), strict=True):
            start = running[-1] - size
            reach = size * (0.02 if self.hinted[label] else 0.005) + 1e-6
            last = len(stack) - (0 if singles or self.hinted[label] else 1)
            low, high = bisect_left(running, start - reach), bisect_right(running, start + reach)
            near = range(low, min(high, last)) if size and label not in self.parts else range(0)
            for at in sorted(near, key=lambda at: abs(running[at] - start))[:3]:
                if self._accepts(label, stack[at:]):
                    found[label] = stack[at:]
                    del stack[at:], running[at + 1 :]
                    break
            stack.append(label)
            running.append(running[-1] + size)
        return stack, found

    def _accepts(self, label: int, parts: list[int]) -> bool:
        bits = self._bits(label, parts)
        if bits >= self.needed or (self.hinted[label] and bits > -np.inf):
            return True
        if bits >= DOUBTFUL and len(parts) > 1:
            self.doubtful.add(label)
        return False

    def _bits(self, label: int, parts: list[int]) -> float:
        """How unlikely it is that the sums agree by chance; minus infinity if they do not agree."""
        total, pieces = self.counts[label], self.counts[parts]
        errors = np.abs(pieces.sum(axis=0) - total)
        agree = errors <= self.slack(total, len(parts), hinted=bool(self.hinted[label]))
        agree |= errors <= 2 * self._unit * (errors.sum() < 0.02 * total.sum())
        used = (total > 0) | (errors > 0)
        if not used.any() or agree[used].mean() < 0.9 or (len(parts) == 1 and errors.any()):
            return -np.inf
        # Equal lines are one piece of evidence.
        _, lines = np.unique(total, return_index=True)
        lines = lines[total[lines] > 0]
        total, errors, pieces = total[lines], errors[lines], pieces[:, lines]
        room = np.minimum(total / 4, 3 * np.sqrt(total))
        room[-1] = total[-1] / (2 * len(parts))
        bits = np.log2((self._unit + room) / (self._unit + 2 * errors))
        chance = np.log2(len(self.counts))
        # Counts made from round shares (a quarter, a quarter, a half) add up without being totals.
        shares = pieces.sum(axis=1, keepdims=True) / total.sum()
        if len(parts) > 1 and (np.abs(pieces - shares * total) <= 1).all():
            return float(min(bits[-1] - chance, DOUBTFUL))
        return float(bits.sum() - chance)
