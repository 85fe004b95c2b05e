"""Reads the numbers in a table's cells, and finds the cells that hold no count."""

import itertools
from collections.abc import Iterator

import numpy as np

from popsynth.core.arrays import Bools, Floats, Ints, group_rows
from popsynth.core.ranges import label_numbers
from popsynth.errors import Problem
from popsynth.tables import numbers, words
from popsynth.tables.layout import Layout, question
from popsynth.tables.limits import LARGEST
from popsynth.tables.marginals.dimension import COLUMN, Dimension
from popsynth.tables.marginals.grid import EMPTY, NO_FIGURE, SUPPRESSED, kinds_of, unflagged
from popsynth.tables.marginals.pieces import CountCells

_MAX_LISTED = 5
_MAX_MEASURES = 5_000


def read_values(
    cells: CountCells, layout: Layout, is_tidy: bool, problems: list[Problem]
) -> Floats:
    """Return each cell's number, or NaN. Ask if the decimal mark is in doubt."""
    labels = unflagged(cells.text.labels)
    mark = layout.decimal or numbers.shown_mark(labels)
    if mark is None:
        mark = numbers.likely_mark(labels, [], cells.sheets[0].separator)
        doubtful = labels.filter(numbers.doubtful(labels)).to_pylist()
        # Counts with just three decimals are rarer than a file with 1.234 for 1234.
        has_decimals = mark and doubtful and mark in doubtful[0]
        if not mark or (has_decimals and (len(doubtful) > 2 or not is_tidy)):
            answers = {n: {"decimal": own} for n, own in numbers.readings(doubtful[0]).items()}
            problems.append(question(f"What number is {doubtful[0]}?", answers))
    values = label_numbers(numbers.respelled(labels, mark or "."))
    return np.where(numbers.matches(labels, NO_FIGURE), np.nan, values)[cells.text.codes]


def are_counts(
    cells: CountCells, values: Floats, layout: Layout, problems: list[Problem]
) -> tuple[Bools, list[str]]:
    """Mark the cells that are counts, and name what is not: margins, percentages, medians."""
    kept = np.ones(len(cells), bool)
    signed = numbers.matches(cells.text.labels, r"%$|^(±|\+/-)")[cells.text.codes]
    chosen = [
        own
        for own in cells.dimensions
        if own.name in layout.keep or (layout.values and own.source == COLUMN)
    ]
    open_ = [own for own in cells.dimensions if own.size > 1 and own not in chosen]
    left_out = []
    for by_words, dimension in itertools.product((True, False), open_):
        other = _worded(dimension) if by_words else _shaped(dimension, values, signed, kept)
        if (kept & ~dimension.where(other)).any():
            left_out += list(dimension.labels.categories[other & (_by_label(dimension, kept) > 0)])
            kept &= ~dimension.where(other)
    if (kept & signed).any() and layout.values is None and not is_percent(cells, values, kept):
        cell = int((kept & signed).argmax())
        cause = f'"{cells.text[cell]}" is a percentage or a margin of error, not a count.'
        problems.append(Problem(cause, "Export counts.", place=cells.place(cell)))
    return kept, left_out


def is_percent(cells: CountCells, values: Floats, among: Bools) -> bool:
    """Tell whether every number above 0 has a % sign."""
    signed = numbers.matches(cells.text.labels, "%$")[cells.text.codes[among & (values > 0)]]
    return bool(len(signed) and signed.all())


def _worded(dimension: Dimension) -> Bools:
    """Mark the labels that name something other than a count."""
    if dimension.size > _MAX_MEASURES or words.ZONE.are(dimension.name):
        return np.zeros(dimension.size, bool)
    few = dimension.size <= 3
    labels = dimension.labels.categories
    return np.array(
        [words.NO_COUNT.within(own) or (few and words.ERROR.are(own)) for own in labels]
    )


def _shaped(dimension: Dimension, values: Floats, signed: Bools, kept: Bools) -> Bools:
    """Mark the labels whose cells have % or ± signs, or are fractions among whole numbers."""
    known = _by_label(dimension, kept & (values > 0))
    other: Bools = _by_label(dimension, kept & signed) > 0.9 * known
    fractions = _by_label(dimension, kept & (values % 1 > 0))
    is_fractional = (fractions * 2 >= known) & (known > 2)
    is_whole = (fractions == 0) & (known > 2)
    if dimension.source == COLUMN and is_whole.any():
        # Shares of 1 give themselves away. Percentages do only if most columns are whole.
        usual_most = 200 if is_whole.sum() >= dimension.size / 2 else 1
        sums = np.bincount(dimension.codes, np.nan_to_num(values) * kept)
        other |= is_fractional & (sums < usual_most * known)
    return other


def _by_label(dimension: Dimension, chosen: Bools) -> Ints:
    """Count the `chosen` cells that have each label."""
    return np.bincount(dimension.codes[chosen], minlength=dimension.size)


def check_cells(cells: CountCells, values: Floats, problems: list[Problem]) -> None:
    """Report cells that are not numbers, out of range or repeated. Bad numbers become NaN."""
    unread = np.isnan(values)
    if unread.any():
        unread &= ~np.isin(kinds_of(cells.text.labels), (EMPTY, SUPPRESSED))[cells.text.codes]
    empty = ", or leave the cell empty if it is unknown."
    for wrong, fault, cause, remedy in (
        (unread, "not numbers", '"{}" is not a number.', f"Give a count{empty}"),
        (values < 0, "negative", "The count {} is negative.", f"Give a count of 0 or more{empty}"),
        (values > LARGEST, "too large", f"The count {{}} is above {LARGEST:,}.", "Correct it."),
    ):
        for cell in _listed(np.flatnonzero(wrong), fault, problems):
            place = cells.place(cell)
            problems.append(Problem(cause.format(cells.text[cell]), remedy, place=place))
    values[(values < 0) | (values > LARGEST)] = np.nan
    groups, first = group_rows((own.codes for own in cells.dimensions), len(cells))
    again = np.flatnonzero(first[groups] != np.arange(len(cells)))
    for cell in _listed(again, "repeated", problems):
        labels = ", ".join(filter(None, (own.labels[cell] for own in cells.dimensions)))
        cause = f"The cell {labels} is repeated: it is also in {cells.place(first[groups[cell]])}."
        remedy = "Keep one, or add a column that tells them apart."
        problems.append(Problem(cause, remedy, place=cells.place(cell)))


def _listed(cells: Ints, fault: str, problems: list[Problem]) -> Iterator[int]:
    """Yield the first few faulty cells, then report how many more there are."""
    yield from cells[:_MAX_LISTED].tolist()
    if len(cells) > _MAX_LISTED:
        problems.append(Problem(f"{len(cells) - _MAX_LISTED:,} more cells are {fault}."))
