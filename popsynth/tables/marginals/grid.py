"""A sheet in which each cell is known for a word, a number, a year or a mark of suppression."""

import re
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from popsynth.arrays import Bools, Ints
from popsynth.tables import numbers
from popsynth.tables.layout import AREA
from popsynth.tables.sheet import Labels, Sheet, column_number

EMPTY, TEXT, NUMBER, YEAR, SUPPRESSED = range(5)

DASH = r"^[-–—−]$"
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


def unflagged(labels: Labels) -> Labels:
    """Numbers without the flags and signs around them."""
    return pc.replace_substring_regex(labels, _FLAGGED, r"\1")


def kinds_of(labels: Labels) -> Ints:
    """For each label, `EMPTY`, `TEXT`, `NUMBER`, `YEAR` or `SUPPRESSED`."""
    kinds = np.full(len(labels), TEXT, np.int8)
    kinds[numbers.matches(labels, _SUPPRESSED)] = SUPPRESSED
    kinds[numbers.is_number(unflagged(labels))] = NUMBER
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
        """A row's cells that are not empty."""
        return [self.text(row, int(column)) for column in np.flatnonzero(self.kinds[row])]

    def recurs(self, row: int, column: int, rows: Ints) -> bool:
        """Whether a cell's text is also in some of `rows`."""
        codes = self.columns[column].codes
        return bool(self.kinds[row, column] and (codes[rows[rows != row]] == codes[row]).any())

    def indents(self, column: int, rows: Ints) -> Ints:
        """How far each label is set in. One space is a slip, not an indent."""
        raw = self.sheet.columns[column]
        lengths = pc.utf8_length(raw.labels).to_numpy()
        indents = lengths - pc.utf8_length(pc.utf8_ltrim_whitespace(raw.labels)).to_numpy()
        indents[(indents < 2) | numbers.matches(raw.labels, r"^\s*\d*$")] = 0
        found: Ints = indents[raw.codes[rows]]
        return found

    def beside(self, row: int, columns: list[int]) -> list[int]:
        """The other columns in which a row has something."""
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
