"""Tells a plain table's header and records from the titles and notes around them."""

import numpy as np
import pyarrow as pa

from popsynth.core.arrays import Ints
from popsynth.core.ranges import label_numbers
from popsynth.core.words import TOTAL
from popsynth.errors import InputError, Problem
from popsynth.tables import numbers
from popsynth.tables.sheet import Sheet
from popsynth.tables.words import NO_VALUE, names_dimension

_EDGE = 200
"""How many rows a title or a footer may have."""


def find_body(sheet: Sheet, file: str) -> tuple[int, Ints, list[Problem]]:
    """Return the header's row, the records' rows, and notes on the rows that were left out."""
    filled = np.zeros(len(sheet), np.int16)
    for column in sheet.columns:
        filled += column.filled()
    # In a frame of one column, an empty row is a record whose value is missing.
    rows = np.flatnonzero(filled + (sheet.records and len(sheet.columns) == 1))
    if not len(rows):
        raise InputError(Problem("It is empty.", "Choose a file that holds a table.", file))
    header = 0 if sheet.records else _header(sheet, rows[:_EDGE], filled)
    rows = rows[rows > header]
    notes = []
    if header and filled[header - 1] == filled[header] > 1:
        cause = f'"{_first(sheet, header - 1)[:60]}" is read as a title over the header.'
        notes.append(Problem(cause, "", file, sheet.place(header - 1), "note"))
    if len(rows) > 1 and not sheet.records:
        finders = {
            "a comment": _comments,
            "a note": _footer,
            "a total": _total,
            "part of the header": _second_header,
        }
        for what, find in finders.items():
            if len(rows) and len(left_out := find(sheet, rows, filled, header)):
                cause = f'"{_first(sheet, left_out[0])[:60]}" is read as {what}, and left out.'
                notes.append(Problem(cause, "", file, sheet.place(left_out[0]), "note"))
                rows = rows[~np.isin(rows, left_out)]
        _check_lengths(sheet, header, rows, file)
    if not len(rows):
        cause = "It has a header and no rows."
        raise InputError(Problem(cause, "Choose a file that holds data.", file))
    return header, rows, notes


def _first(sheet: Sheet, row: int) -> str:
    """Return a row's first cell that is not empty."""
    return next(filter(None, (column[row] for column in sheet.columns)))


def _names_columns(sheet: Sheet, row: int) -> bool:
    """Tell whether a row has no number but years, and no label that its column repeats."""
    used = [column for column in sheet.columns if column[row]]
    cells = pa.array([column[row] for column in used])
    counts = numbers.is_number(cells) & ~numbers.matches(cells, r"^(19|20)\d\d$")
    repeats = (np.count_nonzero(own.codes[:5_000] == own.codes[row]) > 1 for own in used)
    return not counts.any() and not any(repeats)


def _header(sheet: Sheet, rows: Ints, filled: Ints) -> int:
    """Return the first of the fullest rows, unless it is a record, a title or names of groups."""
    rows = np.array([r for r in rows[:20] if not _is_remark(sheet, r, filled)] + list(rows[20:]))
    if not len(rows):
        return int(filled.argmax())
    fullest = int(rows[filled[rows].argmax()])
    above = rows[(rows < fullest) & (filled[rows] * 2 > filled[fullest])]
    if len(above) and not _names_columns(sheet, fullest):
        return int(above[-1] if _names_columns(sheet, above[-1]) else above[filled[above].argmax()])
    # A title with a separator in it is as wide as a narrow table, but stands apart from it.
    for row in rows[(rows > fullest) & (filled[rows] == filled[fullest])][:10]:
        if not filled[row - 1] and _names_columns(sheet, row) and _over_numbers(sheet, row):
            return int(row)
    # Group names are as wide as a narrow table too, but name fewer things that we know.
    below = fullest + 1
    if below < rows[-1] and filled[below] == filled[fullest] > 1 and _names_columns(sheet, below):
        upper, lower = _known_names(sheet, fullest), _known_names(sheet, below)
        if lower > upper and (lower - upper == filled[below] or _over_numbers(sheet, below)):
            return below
    return fullest


def _known_names(sheet: Sheet, row: int) -> int:
    return sum(names_dimension(column[row]) for column in sheet.columns)


def _is_remark(sheet: Sheet, row: int, filled: Ints) -> bool:
    """Tell whether a row is a `# comment`, Excel's `sep=;` or a line such as `Source:,ours`."""
    if filled[row] > 2:
        return False
    first = _first(sheet, row)
    return first.startswith(("# ", "sep=")) or first.endswith(":")


def _over_numbers(sheet: Sheet, row: int) -> bool:
    """Tell whether some column turns from words to numbers only below this row."""
    return any(
        numbers.is_number(column.take(slice(row + 1, row + 2)).labels).any()
        and not numbers.is_number(column.take(slice(row)).labels).any()
        for column in sheet.columns
    )


def _comments(sheet: Sheet, rows: Ints, filled: Ints, header: int) -> Ints:
    """Return the rows that start with #, if some are too short to be records."""
    if sheet.widths is None:
        return rows[:0]
    first = sheet.columns[0]
    marked = rows[numbers.matches(first.labels, "^#")[first.codes[rows]]]
    return marked if (sheet.widths[marked] < filled[header]).any() else rows[:0]


def _footer(sheet: Sheet, rows: Ints, filled: Ints, header: int) -> Ints:
    """Return the last rows, if they are words that leave most columns empty."""
    start = len(rows)
    for at in range(len(rows) - 1, max(0, len(rows) - _EDGE), -1):
        row = rows[at]
        if filled[row] > (2 if filled[header] > 3 else 1) or filled[row] == filled[header]:
            break
        text = " ".join(filter(None, (column[row] for column in sheet.columns)))
        short = sheet.widths is not None and sheet.widths[row] < filled[header]
        prose = len(text.split()) > filled[row] + 1 or ": " in text or not text.strip("_-=*`")
        apart = not filled[row - 1] and not numbers.is_number(pa.array(text.split())).all()
        alone = filled[row] == 1 and (short or filled[header] > 2)
        if (prose and alone) or (apart and (prose or alone)):
            start = at
    return rows[start:]


def _total(sheet: Sheet, rows: Ints, filled: Ints, header: int) -> Ints:
    """Return the last row, if it is called a total and some column adds up to it."""
    if len(rows) > 2 and TOTAL.within(_first(sheet, rows[-1])):
        for column in sheet.columns:
            mark = numbers.shown_mark(column.labels) or "."
            values = label_numbers(numbers.respelled(column.labels, mark))[column.codes[rows]]
            if values[-1] and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-4):
                return rows[-1:]
    return rows[:0]


def _second_header(sheet: Sheet, rows: Ints, filled: Ints, header: int) -> Ints:
    """Return the first row, if it holds units or longer names: words that stand over numbers."""
    if len(rows) < 3 or filled[header] < 2 or not _names_columns(sheet, rows[0]):
        return rows[:0]
    over_numbers = []
    for column in (column for column in sheet.columns if column[rows[0]]):
        below = column.take(rows[1:_EDGE]).labels
        is_numeric = (numbers.is_number(below) | numbers.matches(below, "^$")).all()
        word = column[rows[0]].strip(".?*0123456789")
        over_numbers.append(is_numeric and bool(word) and not NO_VALUE.are(word))
    is_full = filled[rows[0]] == filled[header]
    return rows[:1] if all(over_numbers) or (is_full and sum(over_numbers) > 1) else rows[:0]


def _check_lengths(sheet: Sheet, header: int, rows: Ints, file: str) -> None:
    if sheet.widths is None:
        return
    named = max(number for number, column in enumerate(sheet.columns, 1) if column[header])
    ragged = sheet.widths[rows] < named
    for column in sheet.columns[sheet.widths[header] :]:
        ragged |= column.filled()[rows]
    if ragged.any():
        row, count = rows[ragged.argmax()], ragged.sum()
        width = int(sheet.widths[row])
        cause = f"It has {width} field{'s' * (width != 1)}, and the header has {named}."
        cause += f" In all, {count:,} rows have the wrong length." if count > 1 else ""
        remedy = "Look for a missing or an extra separator, or a quotation mark left open."
        raise InputError(Problem(cause, remedy, file, sheet.place(row)))
