"""Learning rules from the pairs of categories that a sample never shows.

Every pair of attributes is cross-tabulated, and each empty cell is compared with its expected count
under independence. The rest of the file guards against cells that are empty by chance.
"""

from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import gammaln

from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.metrics.fidelity import Records
from popsynth.core.pool import Pool, codes
from popsynth.core.ranges import parse_ranges
from popsynth.core.schema import Attribute
from popsynth.generators import coding
from popsynth.generators.rules.rule import Rule, Subject, subject_codes

NUMBERED_MEMBERS = 2
_MIN_EXPECTED = 5.0
_NARROW_CODES = 80
"""Each doubling past this many codes in all adds `_MIN_EXPECTED` to the evidence needed."""
_LONE_CELL = 3
"""For a single empty cell, that addition is this many times as large."""
_HARDLY_SEEN = 3
_DOUBT = 5
"""The multiple of the usual evidence that is needed where chance often leaves a cell empty."""
_WELL_SEEN = 0.6
"""A cell with under this share of the evidence needed is thin: 3 rows in a narrow sample."""
_TAIL_BANDS = 2
_MIN_STEPS = 4
_MARGIN = 2
_MAX_EXACT_SPAN = 128
"""Numbers that span more, or have more values, are amounts: they are counted only by band."""


class _Axis(NamedTuple):
    """One side of a cross-table. Its rows are *steps*, which are pooled in bands for evidence.

    A step is one value where an attribute has few, as age has, and otherwise a whole band.
    """

    step_of: Ints
    """Each category's step."""
    band_of: Ints
    """Each step's band."""
    rising_steps: Ints
    """The steps that have an order, in that order."""
    rising_bands: Ints
    """The bands that numbers were cut into, in order."""
    is_range: Bools
    """For each step, whether it is a range of an amount rather than one value."""
    groups: Floats
    """Groups x steps, with 1 for a member. A group is a set of steps that may share a limit."""
    tells_asked: Bools
    """For each group, whether it shows who was asked: it is "not applicable", or all answers."""
    is_asked: Bools
    """For each step, whether it is an answer."""
    is_age: bool = False

    @classmethod
    def of(cls, coded: coding.AttributeCodes, meaning: Attribute) -> Self:
        labels, numbers = meaning.categories, coding.rising_numbers(meaning.categories)
        is_amount = bool(coded.is_banded and len(numbers)) and (
            max(len(labels), float(np.ptp(meaning.numbers[numbers]))) > _MAX_EXACT_SPAN
        )
        step_of, band_of = coded.code_of, np.arange(coded.size)
        if len(numbers) and not is_amount and len(labels) <= _MAX_EXACT_SPAN:
            step_of, band_of = np.arange(len(labels)), coded.code_of
        rising = np.flatnonzero(~meaning.is_missing) if meaning.type == "ordered" else numbers
        # A lone word among numbers, such as N but not 85+, says that the question was not asked.
        unasked = meaning.is_missing
        if len(meaning.words) == 1 and len(numbers) > 1 and not parse_ranges(meaning.words):
            unasked = np.isnan(meaning.numbers)
        unasked_bands = np.isin(np.arange(coded.size), coded.code_of[unasked])
        groups, tells_asked = _groups(pd.unique(coded.code_of[rising]), unasked_bands)
        return cls(
            step_of,
            band_of,
            pd.unique(step_of[rising]),
            np.unique(coded.code_of[numbers if coded.is_banded else numbers[:0]]),
            (np.bincount(step_of) > 1) & is_amount,
            groups[:, band_of].astype(float),
            tells_asked,
            ~unasked_bands[band_of],
            meaning.role == "age",
        )

    @classmethod
    def plain(cls, size: int) -> Self:
        """An axis of `size` unordered categories."""
        steps, no = np.arange(size), np.zeros(size, bool)
        return cls(steps, steps, steps[:0], steps[:0], no, np.eye(size), no, ~no)

    def gathered(self, table: Floats) -> Floats:
        """Add up a table's rows, one for each step, by band."""
        bands = self.band_of.max() + 1
        return table if bands == len(self.band_of) else np.eye(bands)[self.band_of].T @ table


def _groups(rising: Ints, unasked: Bools) -> tuple[Bools, Bools]:
    """Return the groups x bands, and which groups show whether the question was asked.

    The groups are: each band alone, all answers, all but one, and those up to or above each band.
    """
    each = np.eye(len(unasked), dtype=bool)
    up_to = each[rising].cumsum(axis=0) > 0
    rest = np.vstack([~each, up_to[1:], up_to[-1:] & ~up_to[:-2]]) & ~unasked
    tells_asked = np.r_[unasked, unasked.any(), np.zeros(len(rest), bool)]
    return np.vstack([each, ~unasked, rest]), tells_asked


def learn(sample: Pool) -> list[Rule]:
    """Return rules against the pairs that the sample lacks although they were often expected."""
    axes = {
        name: _Axis.of(attribute, sample.schema[name])
        for frame in (sample.persons, sample.households)
        for name, attribute in coding.Coding.of(frame, np.ones(len(frame))).attributes.items()
    }
    sizes = {name: int(axis.band_of.max()) + 1 for name, axis in axes.items()}
    coding.check_code_count(coding.MAX_CODES, sizes)
    # The more cells are looked at, the more are empty by chance.
    min_expected = _MIN_EXPECTED * max(np.log2(sum(sizes.values()) / _NARROW_CODES) + 1, 1)
    # What holds for any person needs no rule of its own for a numbered member.
    general: dict[tuple[str, str], Bools] = {}
    rules = list(_by_position(sample, axes, min_expected))
    for pairs in _pairs(sample):
        for (a, b), table in _tables(sample, pairs, axes):
            first, second = axes[a.attribute], axes[b.attribute]
            own = a.attribute in sample.persons and not b.member
            missing, expected = _forbidden(table, first, second, min_expected, own=own)
            if not b.member:
                general[a.attribute, b.attribute] = missing
            elif not a.member:
                missing &= ~general[a.attribute, b.attribute]
            if len(first.band_of) > len(second.band_of):
                rules += _as_rules(missing.T, expected.T, {b: second, a: first})
            else:
                rules += _as_rules(missing, expected, {a: first, b: second})
    return rules


def _by_position(sample: Pool, axes: dict[str, _Axis], min_expected: float) -> Iterator[Rule]:
    """Yield rules for the categories that the first or second member never has, but others do."""
    positions = np.arange(len(sample.persons)) - sample.starts[sample.owners]
    positions = np.minimum(positions, NUMBERED_MEMBERS)
    rows = _Axis.plain(NUMBERED_MEMBERS + 1)
    for name, column in sample.persons.items() if positions.any() else ():
        axis = axes[str(name)]
        shape = NUMBERED_MEMBERS + 1, len(axis.band_of)
        table = coding.cross_table(positions, axis.step_of[codes(column)], shape).astype(float)
        missing, expected = _forbidden(table, rows, axis, min_expected, own=True)
        for row in np.flatnonzero(missing[:-1].any(axis=1)).tolist():
            sides = {Subject(str(name), row + 1): missing[row][axis.step_of]}
            yield Rule(sides, float(expected[row] @ missing[row]))


def _pairs(sample: Pool) -> Iterator[list[tuple[Subject, Subject]]]:
    """Yield the pairs of subjects to test, in groups that are counted on the same rows."""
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
    """Yield each pair's cross-table of steps."""
    if not pairs:
        return
    subjects = list(dict.fromkeys(subject for pair in pairs for subject in pair))
    holders, columns = subject_codes(sample, subjects)
    steps = np.empty((len(holders), len(subjects)), np.int16, order="F")
    for position, (name, _) in enumerate(subjects):
        steps[:, position] = axes[name].step_of[columns[position]]
    records = Records(steps, np.ones(len(steps)), [len(axes[name].band_of) for name, _ in subjects])
    spans = dict(zip(subjects, map(slice, records.starts, records.starts[1:]), strict=False))
    for a, b in pairs:
        if not (table := records.pairs[spans[a], spans[b]]).all() or not b.member:
            yield (a, b), table


def _forbidden(
    table: Floats, first: _Axis, second: _Axis, min_expected: float, *, own: bool
) -> tuple[Bools, Floats]:
    """Return the pairs of steps to forbid, and each pair's expected count under independence."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(table.sum(), 1)
    seen, due = (second.gathered(first.gathered(each).T).T for each in (table, expected))
    cells = _empty_cells(seen, due, min_expected) | _empty_cells(seen.T, due.T, min_expected).T
    cells &= ~_in_tails(seen, second.rising_bands, min_expected)
    cells &= ~_in_tails(seen.T, first.rising_bands, min_expected).T
    missing = (
        cells[first.band_of][:, second.band_of]
        | _beyond_limits(table, first, second, min_expected, own)
        | _beyond_limits(table.T, second, first, min_expected, own).T
    )
    unsure = _beside_ranges(table, second) | _beside_ranges(table.T, first).T
    return missing & ~unsure, expected


def _empty_cells(seen: Floats, expected: Floats, min_expected: float) -> Bools:
    """Mark the empty cells that were often expected, row by row.

    A row with cells seen only once or twice tails off, as height does with weight, so its empty
    cells need more evidence. A row that is all in one cell rules out even the rare others: if no
    child commutes by car, bus or bicycle, none commutes by taxi.
    """
    empty = (seen == 0) & (expected > 0)
    tails_off = ((seen > 0) & (seen < _HARDLY_SEEN)).any(axis=1)
    alone = _MIN_EXPECTED + _LONE_CELL * (min_expected - _MIN_EXPECTED)
    strong = empty & (expected >= np.where(tails_off, _DOUBT * min_expected, alone)[:, None])
    pooled = (expected * (empty & (expected >= min_expected))).sum(axis=1)
    settled = ((seen > 0).sum(axis=1) == 1) & (pooled >= _DOUBT * min_expected)
    found: Bools = strong | (empty & settled[:, None])
    return found


def _in_tails(seen: Floats, rising: Ints, min_expected: float) -> Bools:
    """Mark each row's bands that lie near a thin one, which a larger sample might well fill."""
    thin = ((seen > 0) & (seen < _WELL_SEEN * min_expected))[:, rising]
    places = np.arange(len(rising))
    in_tail = np.zeros(seen.shape, bool)
    in_tail[:, rising] = thin @ (abs(places[:, None] - places) <= _TAIL_BANDS)
    return in_tail


def _beside_ranges(table: Floats, columns: _Axis) -> Bools:
    """Mark each row's bands of an amount that lie next to a band with cases.

    Where an amount is cut into classes, as income is into deciles, the cuts move with the years.
    """
    beside, rising = np.zeros(table.shape, bool), columns.rising_steps
    if columns.is_range.any():
        filled = ((table > 0) & columns.is_range)[:, rising]
        beside[:, rising[1:]] |= filled[:, :-1]
        beside[:, rising[:-1]] |= filled[:, 1:]
    return beside & columns.is_range


def _as_rules(missing: Bools, expected: Floats, axes: dict[Subject, _Axis]) -> Iterator[Rule]:
    """Yield one rule for each set of rows that forbid the same columns."""
    (a, first), (b, second) = axes.items()
    for pattern in dict.fromkeys(row.tobytes() for row in missing[missing.any(axis=1)]):
        columns = np.frombuffer(pattern, bool)
        rows = (missing == columns).all(axis=1)
        sides = {a: rows[first.step_of], b: columns[second.step_of]}
        yield Rule(sides, float(expected[rows][:, columns].sum()))


class _Caution(NamedTuple):
    evidence: float
    """The evidence needed, as a multiple of the usual amount."""
    cases: int
    """How many of the group's first cases are used to judge how sharply it begins."""


_CAUTIONS = np.array(
    [
        _Caution(evidence=5, cases=15),  # any limit
        _Caution(evidence=2, cases=15),  # on who is asked
        _Caution(evidence=2, cases=8),  # on the age from which a person can be something
        _Caution(evidence=0.75, cases=3),  # on the age from or to which a person is asked
    ]
)


def _beyond_limits(
    table: Floats, rows: _Axis, columns: _Axis, min_expected: float, own: bool
) -> Bools:
    """Mark the cells before the first or after the last column in which a group of rows is seen.

    This finds limits such as a minimum age of marriage. The evidence is pooled over the group and
    the whole range beyond the limit, so a small sample is enough. `own` says that both attributes
    are one person's, which makes a limit on age likelier.
    """
    beyond = np.zeros(table.shape, bool)
    if len(columns.rising_steps) < _MIN_STEPS or table.all():
        return beyond
    for direction in (1, -1):
        order = columns.rising_steps[::direction]
        seen = rows.groups @ table[:, order]
        if not len(some := np.flatnonzero((seen[:, 0] == 0) & seen.any(axis=1))):
            continue
        seen, asked = seen[some], rows.tells_asked[some]
        # Children who were not asked are no evidence for where one of the answers begins.
        totals = (rows.is_asked | asked[:, None]) @ table[:, order]
        by_age = (own and columns.is_age) & (asked | (direction > 0))
        evidence, cases = _CAUTIONS[asked + 2 * by_age].T
        barred = _past_margin(seen, totals, cases[:, None])
        counts = (each.sum(axis=1) for each in (totals, barred * totals, seen))
        sure = _surprise(*counts) >= evidence * min_expected
        beyond[:, order] |= rows.groups[some[sure]].T @ barred[sure] > 0
    return beyond


def _past_margin(seen: Floats, totals: Floats, cases: Floats) -> Bools:
    """Mark the steps before each group's first case, less a margin if it begins gradually.

    The rarer the group is where it begins, the further out its next case may lie. A group that
    begins sharply, such as those old enough to be asked a question, gets no margin.
    """
    so_far = seen.cumsum(axis=1)
    before, earlier, count = so_far == 0, so_far - seen, so_far[:, -1:]
    among = np.clip((cases - earlier) / np.maximum(seen, 1e-9), 0, 1) * ~before * (earlier < count)
    others = (among * (totals - seen)).sum(axis=1, keepdims=True) * np.maximum(cases / count, 1)
    distance = (before * totals).sum(axis=1, keepdims=True) - (totals.cumsum(axis=1) - totals)
    barred: Bools = before & (distance >= _MARGIN * others)
    return barred


def _surprise(size: Floats, first: Floats, second: Floats) -> Floats:
    """Return minus the log probability that two unrelated sets of rows are disjoint (Fisher).

    For small sets it equals the expected overlap. It is far larger if they split the sample.
    """
    ways = gammaln(size - first + 1) + gammaln(size - second + 1)
    surprise: Floats = gammaln(size + 1) + gammaln(size - first - second + 1) - ways
    return surprise
