"""Decides which columns of a table hold labels, and which hold counts."""

from dataclasses import dataclass

import numpy as np

from popsynth.core.arrays import Ints, group_rows
from popsynth.core.names import normalize_name
from popsynth.core.ranges import is_lone, parse_ranges
from popsynth.tables import numbers, words
from popsynth.tables.layout import Layout
from popsynth.tables.marginals.dimension import distinct
from popsynth.tables.marginals.grid import NUMBER, SUPPRESSED, TEXT, YEAR, Grid, column_name
from popsynth.tables.marginals.known import Known
from popsynth.tables.sheet import column_letters

_SEEN = 5_000
_YEAR_WITHIN = 4


@dataclass(frozen=True)
class ColumnRoles:
    """The numbers of the columns of labels, and of the columns of counts."""

    labels: list[int]
    values: list[int]
    is_tidy: bool
    """Whether the counts are in one column named `count`, as in a table made for popsynth."""


def assign_roles(
    grid: Grid, header: list[int], rows: Ints, layout: Layout, study: Known
) -> ColumnRoles:
    """Find the labels and the counts. Any other column holds notes, flags or measures of error."""
    rows, known = rows[:_SEEN], study.names | study.levels
    kinds = grid.kinds[rows]
    filled, numeric = np.count_nonzero(kinds, axis=0), grid.numeric[rows].sum(axis=0)
    text, suppressed = (kinds == TEXT).sum(axis=0), (kinds == SUPPRESSED).sum(axis=0)
    names = {c: column_name(grid, header, c) for c in np.flatnonzero(filled).tolist()}
    first_number = int((numeric * 2 > len(rows)).argmax())
    used = [
        column
        for column, name in names.items()
        if (filled[column] * 2 > len(rows) or column < first_number or (name and not text[column]))
        and (normalize_name(name) in known or not words.REMARK.are(name))
    ]
    figures = [
        c
        for c in used
        if numeric[c] > text[c]
        or (suppressed[c] and not text[c])
        or _is_mostly_withheld(grid, rows, c)
    ]
    counts = [c for c in names if normalize_name(names[c]) == "count"]
    named = counts or [c for c in figures if words.COUNT.are(names[c])]
    if len(named) == 1 and (counts or named[0] == figures[-1] or len(header) == 1):
        values = named
    elif len(figures) > 1 and figures == used and _are_alike([names[c] for c in figures], study):
        values = figures
    else:
        values = _values(grid, rows, used, figures, names, known)
    labels = [c for c in used if c not in values]
    if len(values) == 1:
        measures = [c for c in figures if words.NO_COUNT.within(names[c])]
        measures += [c for c in figures if c > values[0] and _is_fraction(grid, rows, c, names[c])]
        labels = [c for c in labels if c not in measures or normalize_name(names[c]) in known]
    if layout.values is not None:
        wanted = set(map(normalize_name, layout.values))
        chosen = [c for c in names if normalize_name(names[c]) in wanted]
        wanted -= {normalize_name(names[column]) for column in chosen}
        values = sorted([*chosen, *(c for c in names if column_letters(c).lower() in wanted)])
    labels = _without_serial(grid, rows, [c for c in labels if c not in values], names, known)
    return ColumnRoles(labels, values, len(values) == 1 and values == counts)


def _are_alike(heads: list[str], known: Known) -> bool:
    """Whether every head is a category, so that the first column holds counts like the others."""
    spans = parse_ranges(heads).values()
    are_bands = len(spans) == len(heads) and not all(map(is_lone, spans))
    is_named = words.names_code(heads[0]) or words.ZONE.within(heads[0])
    return not is_named and (are_bands or len(known.owners(heads)) == len(heads))


def _values(
    grid: Grid,
    rows: Ints,
    used: list[int],
    figures: list[int],
    names: dict[int, str],
    known: frozenset[str],
) -> list[int]:
    """Return those columns of numbers that are counts, and not codes, ages or years."""
    if not figures:
        return []
    codes = [c for c in figures if _is_code(grid, rows, c, names[c])]
    is_keyed = _is_key(grid, rows, [c for c in used if c not in figures or c in codes])
    for column in figures[:-1][:_YEAR_WITHIN]:
        if _is_year(grid, rows, column, is_keyed=is_keyed and column not in codes):
            codes += [column, *[column - 1] * _are_twins(grid, rows, column - 1, column)]
    # `state` may be a kind of landlord, but not if `county` comes next.
    codes += [c for c in figures if c + 1 in codes and words.ZONE.are(names[c])]
    values = [column for column in figures if column not in codes] or figures[-1:]
    labels = [column for column in used if column not in values]
    # Numbers that stand before a column of labels are labels too, unless most counts stand there.
    end = next((c for c in values[::-1] if not words.NO_COUNT.within(names[c])), used[-1])
    dividers = [c for c in labels if c < end and (c not in figures or c == labels[0])]
    before = [c for c in values if c < max(dividers, default=0)]
    if _is_key(grid, rows, labels) and len(before) * 2 > len(values):
        before = [c for c in values if used[0] in values and labels[0] < c < labels[-1]]
    values = [column for column in values if column not in before]
    # While rows have the same labels, a column at one end of the counts must be a label.
    while len(values) > 1:
        labels = [column for column in used if column not in values]
        if _is_key(grid, rows, labels):
            break
        first, last = ends = values[0], values[-1]
        named = {
            c for c in ends if normalize_name(names[c]) in known or words.names_attribute(names[c])
        }
        crossed = {column for column in ends if _is_crossed(grid, rows, column, labels)}
        if first == used[0]:
            is_last = bool(labels) and last in crossed and first not in named | crossed
        else:
            is_last = last in named & crossed and first not in named & crossed
            if not is_last and first not in named | crossed:
                break
        values.remove(last if is_last else first)
    return values


def _without_serial(
    grid: Grid, rows: Ints, labels: list[int], names: dict[int, str], known: frozenset[str]
) -> list[int]:
    """Drop the columns that only number the rows of a long table, as R and offices' APIs write."""
    ids = [column for column in labels if len(labels) > 2 and _is_key(grid, rows, [column])]
    rest = [column for column in labels if column not in ids]
    # Beside a column of categories, something that differs in every row is not the zone.
    is_long = any(words.names_attribute(names[column]) for column in rest)

    def is_serial(column: int) -> bool:
        name = names[column]
        is_named = (not name or words.SERIAL.are(name)) and grid.numeric[rows, column].all()
        return normalize_name(name) not in known and (
            is_named or (is_long and not words.ZONE.within(name))
        )

    return rest if ids and all(map(is_serial, ids)) and _is_key(grid, rows, rest) else labels


def _is_mostly_withheld(grid: Grid, rows: Ints, column: int) -> bool:
    """Whether a column has many different numbers, and one or two words in place of the rest."""
    codes, kinds = grid.columns[column].codes[rows], grid.kinds[rows, column]
    return len(np.unique(codes[kinds == NUMBER])) > 2 >= len(np.unique(codes[kinds == TEXT]))


def _is_code(grid: Grid, rows: Ints, column: int, name: str) -> bool:
    labels = grid.columns[column].take(rows).labels
    return bool(numbers.matches(labels, r"^(0\d+|\d{11,})$").any()) or words.names_code(name)


def _is_year(grid: Grid, rows: Ints, column: int, *, is_keyed: bool) -> bool:
    """Tell whether a column has a few years, each in many rows, whatever it is called."""
    are_years = (grid.kinds[rows, column] == YEAR).all()
    years = len(np.unique(grid.columns[column].codes[rows]))
    # Where the rows are told apart already, it takes more to rule out counts of about 2,000.
    return bool(are_years) and (10 if is_keyed else 2) * years <= len(rows)


def _are_twins(grid: Grid, rows: Ints, one: int, other: int) -> bool:
    """Tell whether two columns change together, as the year of an era does with the common year."""
    sides = [grid.columns[column].codes[rows] for column in (one, other)]
    return one >= 0 and distinct(sides) == distinct(sides[:1]) == distinct(sides[1:])


def _is_fraction(grid: Grid, rows: Ints, column: int, name: str) -> bool:
    """Whether most of a column's numbers have decimals, though it is not named as labels are."""
    labels = grid.columns[column].take(rows).labels
    is_named = words.names_code(name) or words.names_attribute(name) or words.ZONE.within(name)
    return not is_named and bool(numbers.matches(labels, r"[.,]\d*[1-9]").mean() > 0.5)


def _is_key(grid: Grid, rows: Ints, columns: list[int]) -> bool:
    """Tell whether there are such columns, and they tell nearly all the rows apart."""
    codes = [grid.columns[column].codes[rows] for column in columns]
    return bool(codes) and distinct(codes) > 0.9 * len(rows)


def _is_crossed(grid: Grid, rows: Ints, column: int, labels: list[int]) -> bool:
    """Tell whether a column's numbers come round again and again, as ages do and counts do not."""
    own = grid.columns[column].codes[rows]
    times = np.bincount(own)[own]
    usual = np.median(times)
    even = np.mean(times >= max(2, 0.8 * usual)) > 0.9 and times.max() <= 2 * usual
    even &= usual <= 0.7 * len(rows)  # Not a column of mostly zeros.
    groups, _ = group_rows((grid.columns[c].codes[rows] for c in labels), len(rows))
    return bool(even) and distinct([groups, own]) > groups.max() + 1
