"""Marking the cells that are totals, so that the rest count nobody twice."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from popsynth.arrays import Bools, Floats, Ints, group_rows
from popsynth.errors import listing
from popsynth.tables import words
from popsynth.tables.marginals.dimension import Dimension
from popsynth.tables.marginals.findings import Findings
from popsynth.tables.marginals.stub import SECTION
from popsynth.tables.marginals.sums import SURE, Sums

_LINES = 60
"""How many lines across a dimension are looked at."""
_MOST_SUMMED = 50_000
"""Among more labels than this, totals are known by their words alone."""


def parents(dimensions: list[Dimension], values: Floats) -> Bools:
    """The cells with blank labels that stand for all the cells with labels there."""
    gapped = [dimension for dimension in dimensions if dimension.blank.any()]
    found = np.zeros(len(values), bool)
    patterns, examples = group_rows((own.blank.astype(np.int8) for own in gapped), len(values))
    for pattern, example in enumerate(examples):
        if not (blank := [own for own in gapped if own.blank[example]]):
            continue
        groups, _ = group_rows((own.codes for own in dimensions if own not in blank), len(values))
        is_outline = all(own.is_level for own in blank)
        children = (np.any if is_outline else np.all)([~own.blank for own in blank], axis=0)
        sums = np.bincount(groups, np.nan_to_num(values) * children)[groups]
        cells = (patterns == pattern) & (np.bincount(groups, children)[groups] > 0)
        known = cells & (values > 0)
        agree = np.abs(values - sums)[known] <= 0.02 * values[known] + 1
        if is_outline or (known.any() and agree.mean() >= 0.8):
            found |= cells
    return found


@dataclass(eq=False)
class Axis:
    """Dimensions that go together, such as a zone's code, its name and its county."""

    dimensions: list[Dimension]
    others: list[Dimension]

    @cached_property
    def main(self) -> Dimension:
        return max(self.dimensions, key=lambda dimension: dimension.size)

    @cached_property
    def _groups(self) -> tuple[Ints, Ints]:
        groups, first = group_rows((d.codes for d in self.dimensions), len(self.main.codes))
        order = np.argsort(first)
        return np.argsort(order)[groups], first[order]

    @property
    def codes(self) -> Ints:
        """Each cell's label, numbered in order of appearance."""
        return self._groups[0]

    @cached_property
    def lines(self) -> Ints:
        """Cells that differ only along this axis are one line."""
        return group_rows((other.codes for other in self.others), len(self.codes))[0]

    def of(self, dimension: Dimension) -> Ints:
        """Each label's code in one of the dimensions."""
        return dimension.codes[self._groups[1]]

    def names(self, labels: Ints | list[int]) -> list[str]:
        return list(dict.fromkeys(self.main.labels.categories[self.of(self.main)[labels]]))

    def worded(self, *tests: Callable[[str], bool]) -> Bools:
        """Which labels pass some test in some dimension. Bare codes pass none."""
        found = np.zeros(len(self._groups[1]), bool)
        for own in (own for own in self.dimensions if own.source != SECTION):
            labels = own.labels.categories
            passed = [
                not label.isdecimal() and any(test(label) for test in tests) for label in labels
            ]
            found |= np.array(passed)[self.of(own)]
        return found

    def counts(self, values: Floats) -> Floats:
        """Labels x some lines, taking the lines with the fewest suppressed cells."""
        unknown = np.bincount(self.lines, np.isnan(values))
        usable = np.flatnonzero(np.bincount(self.lines, np.nan_to_num(values)) > 0)
        fewest = usable[unknown[usable] <= unknown[usable].min(initial=np.inf)]
        chosen = fewest[:: -(-len(fewest) // _LINES) or 1]
        column = np.full(len(unknown), -1)
        column[chosen] = np.arange(len(chosen))
        cells = np.flatnonzero(column[self.lines] >= 0)
        counts = np.zeros((len(self._groups[1]), len(chosen)))
        counts[self.codes[cells], column[self.lines[cells]]] = np.nan_to_num(values[cells])
        return counts


def find_axes(dimensions: list[Dimension]) -> list[Axis]:
    varied = [dimension for dimension in dimensions if dimension.size > 1]
    groups: list[list[Dimension]] = []
    for dimension in varied:
        tied = [group for group in groups if any(_is_nested(dimension, own) for own in group)]
        groups = [group for group in groups if group not in tied]
        groups.append([*(own for group in tied for own in group), dimension])
    return [Axis(group, [own for own in varied if own not in group]) for group in groups]


def _is_nested(one: Dimension, other: Dimension) -> bool:
    """Whether two dimensions make a tree rather than a cross."""
    pairs = len(group_rows([one.codes, other.codes], len(one.codes))[1])
    return pairs < one.size + other.size


@dataclass(eq=False)
class Totals:
    """The totals along one axis."""

    axis: Axis
    counts: Floats
    is_zone: bool
    is_tidy: bool
    declared: frozenset[str]
    findings: Findings

    def find(self) -> tuple[Bools, int | None]:
        """Which labels are totals, and the one that stands for all the others."""
        axis, counts = self.axis, self.counts
        sure = axis.worded(
            words.TOTAL.are, self.declared.__contains__, *[words.WHOLE_AREA.are] * self.is_zone
        )
        worded = sure | axis.worded(words.TOTAL.within)
        outline = axis.worded(*(own.parents.__contains__ for own in axis.dimensions))
        hinted = (
            worded
            | outline
            | axis.worded(words.PERHAPS_TOTAL.within, lambda label: label[-1:] in ":")
        )
        if len(counts) > _MOST_SUMMED or not counts.size:
            return sure, None
        sums = Sums(counts, hinted, SURE)
        is_total, whole = self._settle(sums, sure, worded)
        if whole is not None and whole not in sums.parts:
            # Sums too small to be sure of are borne out if they make the whole add up.
            bolder = Sums(counts, hinted, -np.inf)
            if bolder.tops == [whole] and bolder.parts[whole]:
                sums = bolder
                is_total, whole = self._settle(sums, sure, worded)
        is_total |= axis.worded(words.PART.within) | (outline & ~counts.any(axis=1))
        if whole is not None:
            self._check_whole(sums, is_total, whole, strict=bool(sure[whole]))
        elif self.is_zone and not self.is_tidy:
            self._check_largest(is_total)
        if not self.is_tidy and (whole is None or whole not in sums.parts or len(sums.tops) > 1):
            unsure = [
                label for label in (*sums.doubtful, *np.flatnonzero(outline)) if not is_total[label]
            ]
            self._ask(is_total, unsure, "may be a total of other labels, or a category beside them")
        return is_total, whole

    def _settle(self, sums: Sums, sure: Bools, worded: Bools) -> tuple[Bools, int | None]:
        counts = self.counts
        is_total = np.zeros(len(counts), bool)
        is_total[list(sums.parts)] = True
        sizes = counts.sum(axis=1)
        for label in np.flatnonzero(sure & ~is_total):
            # A total is no smaller than its neighbour; a category named "Total" may be.
            beside = [other for other in (label - 1, label + 1) if 0 <= other < len(counts)]
            is_total[label] = not sizes[label] or sizes[label] >= sizes[beside].min()
        if len(lone := np.flatnonzero(worded & ~is_total)) == 1 and not is_total.any():
            rest = counts.sum(axis=0) - counts[lone[0]]
            is_total[lone] = np.mean(counts[lone[0]] >= 0.98 * rest) >= 0.9
        tops = [label for label in sums.tops if is_total[label]]
        wholes = [label for label in tops if worded[label] or len(sums.tops) == 1]
        if len(sums.tops) > 1:
            leaves = np.flatnonzero(~is_total).tolist()
            is_total[sums.far_totals(leaves) if not self.is_tidy else []] = True
        whole = max(wholes, key=sizes.__getitem__, default=None)
        is_whole = whole is not None and (
            len(wholes) == 1
            or sizes[whole] > 0.98 * sizes[wholes].sum() / 2
            and sure[whole]
            and sure[wholes].sum() == 1
        )
        return is_total, whole if is_whole else None

    def _check_whole(self, sums: Sums, is_total: Bools, whole: int, *, strict: bool) -> None:
        """The labels that are left should add up to the whole."""
        total, rest = self.counts[whole], self.counts[~is_total].sum(axis=0)
        slack = sums.slack(total, int((~is_total).sum())) + 0.01 * total
        name = self.axis.names([whole])[0]
        given = total > 0
        if not given.any() or np.mean((rest > total + slack)[given]) < 0.5:
            if given.any() and np.mean((rest < total - slack)[given]) > 0.5:
                share = rest.sum() / total.sum()
                self.findings.note(f'"{name}" is a total; the other labels hold {share:.0%} of it.')
            return
        if whole not in sums.parts:
            cause = f'In {self.axis.main.name}, the labels add up to {rest[given].sum() / total.sum():.0%} of "{name}", so some may overlap.'
            if self.is_tidy:
                self.findings.warn(cause, "Check the table for subtotals.")
            else:
                self.findings.ask(
                    f"{cause} Which are totals?", {"No others": self._answer(is_total)}
                )
        elif not self.is_zone:
            self._set_aside(sums, is_total, whole, strict=strict)

    def _set_aside(self, sums: Sums, is_total: Bools, whole: int, *, strict: bool) -> None:
        """Labels beside those that make up the whole break it down in another way."""
        inside = sums.below([whole])
        outside = np.setdiff1d(np.arange(len(is_total)), inside)
        sections = [self.axis.of(own) for own in self.axis.dimensions if own.source == SECTION]
        apart = any(not np.isin(own[outside], own[inside[1:]]).any() for own in sections)
        if (self.counts[outside] > self.counts[whole]).any() or not (strict or apart):
            return
        is_total[inside] = [label in sums.parts for label in inside]
        extra = [label for label in outside if not is_total[label]]
        name = self.axis.names([whole])[0]
        if apart:
            labels = listing((f'"{label}"' for label in self.axis.names(outside)), most=3)
            self.findings.note(f'{labels} overlap the labels that add up to "{name}".')
        else:
            self._ask(is_total, extra, f'may overlap the labels that add up to "{name}"')
        is_total[outside] = True

    def _check_largest(self, is_total: Bools) -> None:
        """A country may head a list of only some of its towns."""
        zones = np.flatnonzero(~is_total)
        for zone in zones[[0, -1]] if len(zones) > 4 else []:
            if (2 * self.counts[zone] >= self.counts[zones].sum(axis=0)).all():
                self._ask(is_total, [zone], "is larger than all the other zones together")

    def _ask(self, is_total: Bools, labels: list[int], doubt: str) -> None:
        if labels:
            names = listing((f'"{name}"' for name in self.axis.names(labels)), most=3)
            marked = is_total.copy()
            marked[labels] = True
            answers = {
                "A total or overlap: do not count it": self._answer(marked),
                "Count it": self._answer(is_total),
            }
            self.findings.ask(f"{names} {doubt}. Is it to be counted?", answers)

    def _answer(self, is_total: Bools) -> dict[str, object]:
        return {"totals": {self.axis.main.name: self.axis.names(np.flatnonzero(is_total))}}
