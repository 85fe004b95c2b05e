"""Learning rules from the pairs of categories that a sample never shows."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from popsynth.arrays import Bools, Floats, Ints
from popsynth.generators.coding import Attribute, Coding
from popsynth.generators.rules.rule import Rule, Subject, observed
from popsynth.metrics.records import Records
from popsynth.pool import Pool, codes, label_numbers

NUMBERED_MEMBERS = 2
_LEAST_EXPECTED = 5.0
_MOST_EXACT_VALUES = 128
_SHARP_EDGE = 3
_DOUBT = 5


class _Axis(NamedTuple):
    """An attribute as it is counted: value by value where it can be, as age can, else by band."""

    step_of: Ints
    """Each category's step."""
    band_of: Ints
    """Each step's band, in which evidence is gathered."""
    rising: Ints
    """The steps that are numbers, in order; none unless bands hold several."""

    @classmethod
    def of(cls, attribute: Attribute) -> "_Axis":
        labels = attribute.dtype.categories
        if not attribute.is_banded or len(labels) > _MOST_EXACT_VALUES:
            return cls(attribute.code_of, np.arange(attribute.size), np.arange(0))
        values = label_numbers(labels)
        rising = np.argsort(values)[: np.isfinite(values).sum()]
        return cls(np.arange(len(labels)), attribute.code_of, rising)

    def gathered(self, table: Floats) -> Floats:
        """A table with a row a step as one with a row a band."""
        if not len(self.rising):
            return table
        return np.eye(self.band_of.max() + 1)[self.band_of].T @ table


def learn(sample: Pool) -> list[Rule]:
    """The pairs that are missing from the sample although chance would often have shown them."""
    axes = {
        name: _Axis.of(attribute)
        for frame in (sample.persons, sample.households)
        for name, attribute in Coding.of(frame, np.ones(len(frame))).attributes.items()
    }
    # The more cells are looked at, the more are empty by chance.
    cells = sum(axis.band_of.max() + 1 for axis in axes.values()) ** 2 / 2
    least = max(_LEAST_EXPECTED, np.log(max(cells, 1) / 20))
    general: dict[tuple[str, str], Bools] = {}
    rules = list(_by_position(sample, axes, least))
    for pairs in _pairs(sample):
        for (a, b), table in _tables(sample, pairs, axes):
            first, second = axes[a.attribute], axes[b.attribute]
            missing, expected = _missing(table, first, second, least)
            if not b.member:
                general[a.attribute, b.attribute] = missing
            elif not a.member:
                missing &= ~general[a.attribute, b.attribute]
            if len(first.band_of) > len(second.band_of):
                rules += _as_rules(missing.T, expected.T, {b: second, a: first})
            else:
                rules += _as_rules(missing, expected, {a: first, b: second})
    return rules


def _by_position(sample: Pool, axes: dict[str, _Axis], least: float) -> Iterator[Rule]:
    """What the first or second member never is, although others are."""
    positions = np.arange(len(sample.persons)) - sample.starts[sample.owners]
    positions = np.minimum(positions, NUMBERED_MEMBERS)
    rows = _Axis(np.arange(0), np.arange(NUMBERED_MEMBERS + 1), np.arange(0))
    for name, column in sample.persons.items() if positions.any() else ():
        axis = axes[str(name)]
        table = np.zeros((NUMBERED_MEMBERS + 1, len(axis.band_of)))
        np.add.at(table, (positions, axis.step_of[codes(column)]), 1)
        missing, expected = _missing(table, rows, axis, least)
        for row in np.flatnonzero(missing[:-1].any(axis=1)).tolist():
            sides = {Subject(str(name), row + 1): missing[row][axis.step_of]}
            yield Rule(sides, float(expected[row] @ missing[row]))


def _pairs(sample: Pool) -> Iterator[list[tuple[Subject, Subject]]]:
    """The pairs of subjects to look at, in groups that are counted on the same cases."""
    homes = [Subject(name) for name in sample.households.columns]
    persons = [Subject(name) for name in sample.persons.columns]
    yield [*combinations(persons, 2), *product(homes, persons)]
    yield list(combinations(homes, 2))
    earlier = homes
    for number in range(1, NUMBERED_MEMBERS + 1) if sample.has_households else ():
        member = [Subject(name, number) for name in sample.persons.columns]
        yield list(product(earlier, member))
        earlier = [*earlier, *member]


def _tables(
    sample: Pool, pairs: list[tuple[Subject, Subject]], axes: dict[str, _Axis]
) -> Iterator[tuple[tuple[Subject, Subject], Floats]]:
    if not pairs:
        return
    subjects = list(dict.fromkeys(subject for pair in pairs for subject in pair))
    holders, columns = observed(sample, subjects)
    steps = np.empty((len(holders), len(subjects)), np.int16, order="F")
    for position, (name, _) in enumerate(subjects):
        steps[:, position] = axes[name].step_of[columns[position]]
    records = Records(steps, np.ones(len(steps)), [len(axes[name].band_of) for name, _ in subjects])
    spans = dict(zip(subjects, map(slice, records.starts, records.starts[1:]), strict=False))
    for a, b in pairs:
        if not (table := records.pairs[spans[a], spans[b]]).all() or not b.member:
            yield (a, b), table


def _missing(table: Floats, first: _Axis, second: _Axis, least: float) -> tuple[Bools, Floats]:
    """Which pairs of steps to forbid, and how often chance alone would show each."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(table.sum(), 1)
    by_row = first.gathered(table), first.gathered(expected)
    by_column = second.gathered(table.T), second.gathered(expected.T)
    seen, due = (second.gathered(each.T).T for each in by_row)
    banded = _empty_cells(seen, due, least) | _empty_cells(seen.T, due.T, least).T
    missing = (
        banded[first.band_of][:, second.band_of]
        | _beyond_edges(*by_row, second.rising, least)[first.band_of]
        | _beyond_edges(*by_column, first.rising, least)[second.band_of].T
    )
    return missing, expected


def _empty_cells(seen: Floats, expected: Floats, least: float) -> Bools:
    """The empty cells that were expected often, row by row.

    A row with cells seen only once or twice tails off, as height does with weight, and its empty
    ones take more evidence. A row that is all in one cell rules out even the rare others: if no
    child commutes by car, bus or bicycle, none commutes by taxi.
    """
    empty = (seen == 0) & (expected > 0)
    tails_off = ((seen > 0) & (seen < _SHARP_EDGE)).any(axis=1)
    strong = empty & (expected >= np.where(tails_off, _DOUBT * least, least)[:, None])
    settled = ((seen > 0).sum(axis=1) == 1) & ((expected * strong).sum(axis=1) >= _DOUBT * least)
    found: Bools = strong | (empty & settled[:, None])
    return found


def _beyond_edges(seen: Floats, expected: Floats, rising: Ints, least: float) -> Bools:
    """For each row, the values past a sharp first or last one, as workers' ages start at 16."""
    beyond = np.zeros(seen.shape, bool)
    for order in (rising, rising[::-1]) if len(rising) else ():
        counts = seen[:, order]
        before = counts.cumsum(axis=1) == 0
        at_edge = counts[np.arange(len(counts)), np.argmax(counts > 0, axis=1)]
        sure = (at_edge >= _SHARP_EDGE) & ((expected[:, order] * before).sum(axis=1) >= least)
        beyond[:, order] |= before & sure[:, None]
    return beyond


def _as_rules(missing: Bools, expected: Floats, axes: dict[Subject, _Axis]) -> Iterator[Rule]:
    """One rule for each set of rows that forbid the same columns."""
    (a, first), (b, second) = axes.items()
    for pattern in dict.fromkeys(row.tobytes() for row in missing[missing.any(axis=1)]):
        columns = np.frombuffer(pattern, bool)
        rows = (missing == columns).all(axis=1)
        sides = {a: rows[first.step_of], b: columns[second.step_of]}
        yield Rule(sides, float(expected[rows][:, columns].sum()))
