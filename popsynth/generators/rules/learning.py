"""Learning rules from the pairs of categories that a sample never shows.

Every pair of attributes is cross-tabulated, and each empty cell is compared with its expected count
under independence. The rest of the file guards against cells that are empty by chance.
Whole ranges of an ordered attribute are judged in `limits`.
"""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.metrics.fidelity import Records
from popsynth.core.pool import Pool, codes
from popsynth.generators.coding import MAX_CODES, Coding, cross_table, refuse_over
from popsynth.generators.rules.axis import Axis
from popsynth.generators.rules.limits import beyond_limits
from popsynth.generators.rules.rule import Rule, Subject, observed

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


def learn(sample: Pool) -> list[Rule]:
    """The pairs that are missing from the sample although chance would often have shown them."""
    axes = {
        name: Axis.of(attribute, sample.schema[name])
        for frame in (sample.persons, sample.households)
        for name, attribute in Coding.of(frame, np.ones(len(frame))).attributes.items()
    }
    sizes = {name: int(axis.band_of.max()) + 1 for name, axis in axes.items()}
    refuse_over(MAX_CODES, sizes)
    # The more cells are looked at, the more are empty by chance.
    least = _MIN_EXPECTED * max(np.log2(sum(sizes.values()) / _NARROW_CODES) + 1, 1)
    # What holds for any person needs no rule of its own for a numbered member.
    general: dict[tuple[str, str], Bools] = {}
    rules = list(_by_position(sample, axes, least))
    for pairs in _pairs(sample):
        for (a, b), table in _tables(sample, pairs, axes):
            first, second = axes[a.attribute], axes[b.attribute]
            own = a.attribute in sample.persons and not b.member
            missing, expected = _missing(table, first, second, least, own=own)
            if not b.member:
                general[a.attribute, b.attribute] = missing
            elif not a.member:
                missing &= ~general[a.attribute, b.attribute]
            if len(first.band_of) > len(second.band_of):
                rules += _as_rules(missing.T, expected.T, {b: second, a: first})
            else:
                rules += _as_rules(missing, expected, {a: first, b: second})
    return rules


def _by_position(sample: Pool, axes: dict[str, Axis], least: float) -> Iterator[Rule]:
    """Rules for the categories that the first or second member never has, although others do."""
    positions = np.arange(len(sample.persons)) - sample.starts[sample.owners]
    positions = np.minimum(positions, NUMBERED_MEMBERS)
    rows = Axis.plain(NUMBERED_MEMBERS + 1)
    for name, column in sample.persons.items() if positions.any() else ():
        axis = axes[str(name)]
        shape = NUMBERED_MEMBERS + 1, len(axis.band_of)
        table = cross_table(positions, axis.step_of[codes(column)], shape).astype(float)
        missing, expected = _missing(table, rows, axis, least, own=True)
        for row in np.flatnonzero(missing[:-1].any(axis=1)).tolist():
            sides = {Subject(str(name), row + 1): missing[row][axis.step_of]}
            yield Rule(sides, float(expected[row] @ missing[row]))


def _pairs(sample: Pool) -> Iterator[list[tuple[Subject, Subject]]]:
    """The pairs of subjects to look at, in groups that are counted on the same rows."""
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
    sample: Pool, pairs: list[tuple[Subject, Subject]], axes: dict[str, Axis]
) -> Iterator[tuple[tuple[Subject, Subject], Floats]]:
    """Each pair's cross-table of steps."""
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


def _missing(
    table: Floats, first: Axis, second: Axis, least: float, *, own: bool
) -> tuple[Bools, Floats]:
    """Which pairs of steps to forbid, and how often chance alone would show each."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(table.sum(), 1)
    seen, due = (second.gathered(first.gathered(each).T).T for each in (table, expected))
    cells = _empty_cells(seen, due, least) | _empty_cells(seen.T, due.T, least).T
    cells &= ~_in_tails(seen, second.rising_bands, least)
    cells &= ~_in_tails(seen.T, first.rising_bands, least).T
    missing = (
        cells[first.band_of][:, second.band_of]
        | beyond_limits(table, first, second, least, own)
        | beyond_limits(table.T, second, first, least, own).T
    )
    unsure = _beside_stretches(table, second) | _beside_stretches(table.T, first).T
    return missing & ~unsure, expected


def _empty_cells(seen: Floats, expected: Floats, least: float) -> Bools:
    """The empty cells that were expected often, row by row.

    A row with cells seen only once or twice tails off, as height does with weight, so its empty
    cells need more evidence. A row that is all in one cell rules out even the rare others: if no
    child commutes by car, bus or bicycle, none commutes by taxi.
    """
    empty = (seen == 0) & (expected > 0)
    tails_off = ((seen > 0) & (seen < _HARDLY_SEEN)).any(axis=1)
    alone = _MIN_EXPECTED + _LONE_CELL * (least - _MIN_EXPECTED)
    strong = empty & (expected >= np.where(tails_off, _DOUBT * least, alone)[:, None])
    pooled = (expected * (empty & (expected >= least))).sum(axis=1)
    settled = ((seen > 0).sum(axis=1) == 1) & (pooled >= _DOUBT * least)
    found: Bools = strong | (empty & settled[:, None])
    return found


def _in_tails(seen: Floats, rising: Ints, least: float) -> Bools:
    """For each row, the bands near a thin one, which a larger sample might well fill."""
    thin = ((seen > 0) & (seen < _WELL_SEEN * least))[:, rising]
    places = np.arange(len(rising))
    in_tail = np.zeros(seen.shape, bool)
    in_tail[:, rising] = thin @ (abs(places[:, None] - places) <= _TAIL_BANDS)
    return in_tail


def _beside_stretches(table: Floats, columns: Axis) -> Bools:
    """For each row, the bands of an amount next to one that it fills.

    Where an amount is cut into classes, as income is into deciles, the cuts move with the years.
    """
    beside, rising = np.zeros(table.shape, bool), columns.rising_steps
    if columns.is_stretch.any():
        filled = ((table > 0) & columns.is_stretch)[:, rising]
        beside[:, rising[1:]] |= filled[:, :-1]
        beside[:, rising[:-1]] |= filled[:, 1:]
    return beside & columns.is_stretch


def _as_rules(missing: Bools, expected: Floats, axes: dict[Subject, Axis]) -> Iterator[Rule]:
    """One rule for each set of rows that forbid the same columns."""
    (a, first), (b, second) = axes.items()
    for pattern in dict.fromkeys(row.tobytes() for row in missing[missing.any(axis=1)]):
        columns = np.frombuffer(pattern, bool)
        rows = (missing == columns).all(axis=1)
        sides = {a: rows[first.step_of], b: columns[second.step_of]}
        yield Rule(sides, float(expected[rows][:, columns].sum()))
