"""Finds the kind of each cell in a sheet, and the labels that a header gives the columns."""

import re
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from popsynth.core.arrays import Bools, Ints
from popsynth.tables import numbers
from popsynth.tables.layout import AREA
from popsynth.tables.sheet import Labels, Sheet, column_number
from popsynth.tables.words import names_dimension

EMPTY, TEXT, NUMBER, YEAR, SUPPRESSED = range(5)

DASH = r"^[-–—−]$"
NO_FIGURE = r"^-(9{9}|8{9}|6{9}|5{9}|3{9}|2{9})(\.0)?$"
"""What the US Census Bureau's API writes where it has none."""
_SUPPRESSED = (
    r"(?i)^([-–—−.…:·*/~#?]+|(\.\.)?[xcnsfzu]|[(\[][a-z]{1,2}[)\]]|: ?[a-z@|]{1,3}|[<≤] ?\d{1,2}"
    r"|k\.? ?a\.?|n[./]?[adp]\.?|#n/a"
    r"|nan|null|ns|supp(ressed)?|confidential|not (available|applicable))$"
)
# What offices put around a number: ±12, 12%, 12 p, 12 (r), 12*, 12E, 12 (3.4%), 12 ±3.
_FLAGGED = (
    r"^(?:±|\+/-)? ?(.*?\d)(?: ?%| [bcdeimnprsuz]{1,3}| ?[(\[][a-zA-Z]{1,3}[)\]]| ?[*†E]+"
    r"| ?\([\d.,]+ ?%\)| ?\(?(?:±|\+/-) ?[\d.,]+\)?)?$"
)
_MAX_ROWS = 8


def unflagged(labels: Labels) -> Labels:
    """Remove the flags and signs around numbers."""
    return pc.replace_substring_regex(labels, _FLAGGED, r"\1")


def kinds_of(labels: Labels) -> Ints:
    """Classify each label as `EMPTY`, `TEXT`, `NUMBER`, `YEAR` or `SUPPRESSED`."""
    kinds = np.full(len(labels), TEXT, np.int8)
    kinds[numbers.matches(labels, _SUPPRESSED)] = SUPPRESSED
    # Taking flags off is slow, and most labels of a long column are plain digits.
    is_number = np.array(pc.ascii_is_decimal(labels), bool)
    is_number[~is_number] = numbers.is_number(unflagged(labels.filter(~is_number)))
    kinds[is_number] = NUMBER
    kinds[numbers.matches(labels, NO_FIGURE)] = SUPPRESSED
    kinds[numbers.matches(labels, r"^(19|20)\d\d$")] = YEAR
    kinds[numbers.matches(labels, "^$")] = EMPTY
    return kinds


class Grid:
    """`kinds` holds the kind of each cell, rows x columns. Cells outside `area` count as empty."""

    def __init__(self, sheet: Sheet, area: str | None) -> None:
        self.sheet = sheet
        self.columns = [column.stripped() for column in sheet.columns]
        self.kinds = np.zeros((len(sheet), len(self.columns)), np.int8, order="F")
        left, top, right, bottom = re.findall(AREA, area or ":")[0]
        rows = slice(max(int(top or 1) - 1, 0), int(bottom) if bottom else None)
        last = min(column_number(right or "XFD"), len(self.columns) - 1)
        for number in range(column_number(left or "A"), last + 1):
            column = self.columns[number]
            self.kinds[rows, number] = kinds_of(column.labels)[column.codes[rows]]

    def __len__(self) -> int:
        return len(self.kinds)

    def text(self, row: int, column: int) -> str:
        return " ".join(self.columns[column][row].split()) if self.kinds[row, column] else ""

    def cells(self, row: int) -> list[str]:
        """Return a row's cells that are not empty."""
        return [self.text(row, int(column)) for column in np.flatnonzero(self.kinds[row])]

    def recurs(self, row: int, column: int, rows: Ints) -> bool:
        """Tell whether a cell's text is also in some of `rows`."""
        codes = self.columns[column].codes
        return bool(self.kinds[row, column] and (codes[rows[rows != row]] == codes[row]).any())

    def indents(self, column: int, rows: Ints) -> Ints:
        """Return each label's indent. A single space is taken for a typing slip."""
        raw = self.sheet.columns[column]
        lengths = pc.utf8_length(raw.labels).to_numpy()
        indents = lengths - pc.utf8_length(pc.utf8_ltrim_whitespace(raw.labels)).to_numpy()
        indents[(indents < 2) | numbers.matches(raw.labels, r"^\s*\d*$")] = 0
        found: Ints = indents[raw.codes[rows]]
        return found

    def beside(self, row: int, columns: list[int]) -> list[int]:
        """Return the columns, other than `columns`, in which a row has something."""
        return [c for c in np.flatnonzero(self.kinds[row]).tolist() if c not in columns]

    @cached_property
    def filled(self) -> Ints:
        """How many cells each row has."""
        filled: Ints = np.count_nonzero(self.kinds, axis=1)
        return filled

    @cached_property
    def numeric(self) -> Bools:
        """Which cells are numbers, years included."""
        numeric: Bools = (self.kinds == NUMBER) | (self.kinds == YEAR)
        return numeric


def header_above(grid: Grid, top: int, first: int, values: list[int]) -> list[int]:
    """Return the unbroken run of rows above row `first` that labels the columns `values`."""
    left = int((grid.kinds[first : first + 20] != 0).any(axis=0).argmax())
    labels_last = left in values and TEXT in grid.kinds[first : first + 1, values[-1] + 1 :]
    header: list[int] = []
    for row in range(first - 1, top - 1, -1):
        cells = grid.cells(row)
        over = any(grid.kinds[row, column] for column in values if column != left)
        is_title = not cells or cells[0].startswith(("# ", "sep="))
        # Where labels stand after the counts, a line such as `Geography,Canada` stands over these.
        is_title |= labels_last and bool(header) and len(cells) == 2 and names_dimension(cells[0])
        if not is_title and (over or (len(cells) > 1 and not header)):
            header.insert(0, row)
        elif len(header) or first - row > _MAX_ROWS:
            break
    return header[-_MAX_ROWS:]


def spread(grid: Grid, header: list[int], columns: list[int]) -> list[list[str]]:
    """Return each header row's label for each column. A label over several goes to them all."""
    span = list(range(min(columns), max(columns) + 1))
    if _is_mirrored(grid, header, span):
        span.reverse()
    rows = [[grid.text(row, column) for column in span] for row in header]
    starts = np.zeros(len(span), bool)
    for number, (row, labels) in enumerate(zip(header, rows, strict=True)):
        merged = [(a[1], b[1]) for a, b in grid.sheet.merged if a[0] == row and a[1] < b[1]]
        below = rows[number + 1] if number + 1 < len(rows) else []
        if merged:
            for start, end in merged:
                for column in range(max(start, span[0]), min(end, span[-1]) + 1):
                    labels[column - span[0]] = grid.text(row, start) if start >= span[0] else ""
        elif centred := _centred(labels, below):
            labels[:] = centred
        elif below or sum(map(bool, labels)) * 2 <= len(labels):
            for at in range(1, len(span)):
                labels[at] = labels[at] or ("" if starts[at] else labels[at - 1])
        starts[1:] |= np.array(labels[1:]) != np.array(labels[:-1])
    return [[labels[abs(column - span[0])] for column in columns] for labels in rows]


def _is_mirrored(grid: Grid, header: list[int], span: list[int]) -> bool:
    """Whether a table runs from right to left, so that a label stands at the end of its group."""
    kinds = grid.kinds[header]
    if grid.sheet.merged or not header or kinds[0, span[0]] or not kinds[0, span[-1]]:
        return False
    return bool(kinds[:, span[-1] + 1 :].any() and not kinds[:, : span[0]].any())


def _centred(labels: list[str], below: list[str]) -> list[str]:
    """Spread the labels that are centred over a group of columns, or return [] if they are not."""
    if labels[0] or not below or not below[0]:
        return []
    starts = [at for at, label in enumerate(below) if label == below[0]]
    runs = [labels[a:b] for a, b in zip(starts, [*starts[1:], len(labels)], strict=True)]
    if len(runs) < 2 or any(sum(map(bool, run)) != 1 for run in runs):
        return []
    return [max(run) for run in runs for _ in run]


def column_name(grid: Grid, header: list[int], column: int) -> str:
    """Return a column's lowest header text, passing over one-character numbers and letters."""
    texts = [text for row in header if (text := grid.text(row, column))]
    return next((text for text in texts[::-1] if len(text) > 1), "".join(texts[-1:]))
