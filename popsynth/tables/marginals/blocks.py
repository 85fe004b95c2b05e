"""Finds the tables in a sheet: where each one's header and rows begin and end."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from popsynth.core.arrays import Ints
from popsynth.tables import words
from popsynth.tables.layout import Layout
from popsynth.tables.marginals.column_roles import ColumnRoles, assign_roles
from popsynth.tables.marginals.grid import (
    EMPTY,
    NUMBER,
    SUPPRESSED,
    TEXT,
    YEAR,
    Grid,
    column_name,
    header_above,
    spread,
)
from popsynth.tables.marginals.known import Known
from popsynth.tables.sheet import column_letters

_EDGE = 200
"""How many rows may stand above a table."""
_NAME = re.compile(r"[^\W_][\w-]*( [\w-]+)?")
_SEEN = 2_000
"""How many rows show what a column holds."""


@dataclass(frozen=True, eq=False)
class Block:
    """One table in a sheet."""

    grid: Grid
    titles: list[int]
    header: list[int]
    rows: Ints
    """Those below the header that are not empty: counts, and headings between them."""
    roles: ColumnRoles
    header_is_guess: bool
    """Whether a row of ordinary numbers had to serve as header."""

    @property
    def first(self) -> int:
        """The first row with counts."""
        head = self.rows[:_EDGE]
        return int(head[self.grid.kinds[head][:, self.roles.values].any(axis=1).argmax()])

    def unused(self) -> list[str]:
        """Name the columns of numbers that are neither labels nor counts."""
        has_numbers = self.grid.numeric[self.rows[:_SEEN]].sum(axis=0)
        has_numbers[[*self.roles.labels, *self.roles.values]] = 0
        return [
            column_name(self.grid, self.header, column) or f"column {column_letters(column)}"
            for column in np.flatnonzero(has_numbers).tolist()
        ]

    @property
    def area(self) -> str:
        used = [*self.roles.labels, *self.roles.values]
        left, right = column_letters(min(used)), column_letters(max(used))
        return f"{left}{min([*self.header, self.rows[0]]) + 1}:{right}{self.rows[-1] + 1}"


def find_blocks(grid: Grid, layout: Layout, known: Known) -> Iterator[Block]:
    counted = _rows_with_counts(grid)
    top = start = 0
    while len(ahead := counted[counted >= start]):
        block, end = _block(grid, top, ahead, layout, known)
        start = max(end, int(ahead[0]) + 1)
        if block:
            top = int(block.rows[-1]) + 1
            yield block


def _rows_with_counts(grid: Grid) -> Ints:
    """Return the rows that hold counts. Years count only in a sheet with no other numbers."""
    is_number = grid.kinds == NUMBER
    if not is_number[grid.filled > 1].any():
        is_number = grid.numeric & (np.cumsum(grid.filled > 1) > 1)[:, None]
    numbers = is_number.sum(axis=1) * (grid.filled > 1)
    # A footnote's number comes first in its row; a count comes after a label, as a rule.
    leading = np.zeros(len(grid), bool)
    for column in reversed(range(len(grid.columns))):
        np.copyto(leading, is_number[:, column], where=grid.kinds[:, column] != EMPTY)
    after_label = numbers > leading
    return np.flatnonzero(after_label if after_label.sum() * 5 > (numbers > 0).sum() else numbers)


def _block(
    grid: Grid, top: int, counted: Ints, layout: Layout, known: Known
) -> tuple[Block | None, int]:
    """Return the table that starts at or after `counted[0]`, and the row to go on from."""
    widths = (grid.kinds[counted[:50]] > TEXT).sum(axis=1)
    first = int(counted[(widths * 2 >= np.median(widths)).argmax()])
    end = _next_header(grid, first, counted)
    counted = counted[(counted >= first) & (counted < end)]
    seen = counted[1:_SEEN] if len(counted) > 1 else counted
    guess = assign_roles(grid, [], seen, Layout(), known).values
    if not guess:
        return None, end
    header, first, is_guess = _header(grid, max(top, first - _EDGE), first, counted, guess, layout)
    end = min(end, _repeated_header(grid, header, first))
    counted = counted[(counted >= first) & (counted < end)]
    is_preamble = not header and len(counted) < 4 and end < len(grid)
    if is_preamble or not len(counted):
        return None, max(end, first)
    roles = assign_roles(grid, header, counted, layout, known)
    if not roles.values:
        return None, end
    begin = header[-1] + 1 if header else first
    rows = begin + np.flatnonzero(grid.filled[begin : _last_row(grid, counted, end, roles) + 1])
    above = range(max(top, first - _EDGE), header[0] if header else first)
    titles = [row for row in above if grid.filled[row]]
    return Block(grid, titles, header, rows, roles, is_guess), end


def _next_header(grid: Grid, first: int, counted: Ints) -> int:
    """Return where the next table starts: a row set apart, with words over the counts below."""
    apart = first + 1 + np.flatnonzero(grid.filled[first:-1] <= 1)
    wordy = apart[(grid.filled[apart] > 1) & ~(grid.kinds[apart] == NUMBER).any(axis=1)]
    for row in wordy[wordy < counted[-1]]:
        below = counted[np.searchsorted(counted, row)]
        for above in range(below - 1, max(row - 1, below - 12), -1):
            kinds = grid.kinds[above, grid.numeric[below]]
            heads = kinds[-1] == TEXT or (len(kinds) > 1 and (kinds[-2:] == YEAR).all())
            label = int((grid.kinds[above] != EMPTY).argmax())
            if heads and grid.filled[above] > 1 and not grid.recurs(above, label, counted[:_SEEN]):
                return int(row)
    return len(grid)


def _repeated_header(grid: Grid, header: list[int], first: int) -> int:
    """Return the next row that starts as the header does."""
    if not header or first == len(grid):
        return len(grid)
    row = header[-1]
    same = np.ones(len(grid) - first, bool)
    used = np.flatnonzero(grid.kinds[row])
    corner = used[0] == (grid.kinds[first] != EMPTY).argmax() and grid.kinds[row, used[0]] == TEXT
    for column in used[:1] if corner else used:
        codes = grid.columns[column].codes
        same &= codes[first:] == codes[row]
    if corner and len(used) > 1:
        # A zone may share its column's name, but is then followed by counts in a run of rows.
        codes = grid.columns[used[-1]].codes
        apart = grid.filled[first - 1 : -1] <= 1
        same &= apart | (codes[first:] == codes[row])
    return first + int(same.argmax()) if same.any() else len(grid)


def _header(
    grid: Grid, top: int, first: int, counted: Ints, values: list[int], layout: Layout
) -> tuple[list[int], int, bool]:
    """Return the header's rows, the first row below it, and whether it is only a guess."""
    if layout.header_rows is not None and layout.area:
        rows = top + np.flatnonzero(grid.filled[top : first + _EDGE])
        header = [int(row) for row in rows[: layout.header_rows]]
        return header, header[-1] + 1 if header else int(rows[0]), False
    if grid.sheet.records:
        return [0], 1, False
    for row in range(first - 1, top - 1, -1):
        cells = [cell.lower() for cell in grid.cells(row)]
        is_full = len(cells) >= grid.filled[counted[:_EDGE]].min()
        if is_full and cells.count("count") == 1 and not cells[0].endswith(":"):
            return [row], row + 1, False
    first = _first_row(grid, top, first, counted, values)
    header = header_above(grid, top, first, values)
    is_guess = False
    if _names_numbers(grid, first, values, header):
        is_guess = not _is_heading(grid, first, values)
        header, first = header_above(grid, top, first + 1, values), first + 1
    elif _numbers_columns(grid, counted[counted >= first][:2], values):
        header, first = [*header, first], first + 1
    if layout.header_rows is not None:
        above = [row for row in range(top, header[-1] + 1 if header else first) if grid.filled[row]]
        return above[::-1][: layout.header_rows][::-1], first, False
    return header, first, is_guess


def _first_row(grid: Grid, top: int, first: int, counted: Ints, values: list[int]) -> int:
    """Extend the table upward over rows of suppressed cells, mistakes or counts like 2019."""
    for row in range(first - 1, top, -1):
        kinds = grid.kinds[row, values]
        if not kinds.any():
            continue
        labels = grid.beside(row, values)
        familiar = bool(labels) and all(grid.recurs(row, c, counted[:_SEEN]) for c in labels)
        header = header_above(grid, top, row, values)
        # Counts may look like years. Their label then stands under the header's name for it.
        is_under = bool(header and labels) and bool(grid.kinds[header[-1], labels].all())
        is_under = is_under and not any(words.names_dimension(grid.text(row, c)) for c in labels)
        wordless = TEXT not in kinds and (is_under or not _is_heading(grid, row, values))
        if not ((familiar or wordless) and _is_whole(grid, header, values)):
            break
        first = row
    return first


def _is_whole(grid: Grid, header: list[int], values: list[int]) -> bool:
    """Tell whether a header tells every column of counts from the others."""
    return bool(header) and len(set(zip(*spread(grid, header, values), strict=True))) == len(values)


def _names_numbers(grid: Grid, row: int, values: list[int], header: list[int]) -> bool:
    """Tell whether the first row of numbers is the last row of the header: sizes, ages or zones."""
    if not header:
        return len(values) > 1 or _is_heading(grid, row, values)
    return not _is_whole(grid, header, values) and _is_heading(grid, row, values)


def _numbers_columns(grid: Grid, rows: Ints, values: list[int]) -> bool:
    """Tell whether the first of two rows only numbers the columns, as in a printed table."""
    if len(rows) < 2 or len(values) < 3:
        return False
    first, second = ([grid.text(row, column) for column in values] for row in rows)
    in_turn = any(first == [str(n + at) for at in range(len(values))] for n in range(1, 10))
    return in_turn and max(map(len, second)) > 2


def _is_heading(grid: Grid, row: int, values: list[int]) -> bool:
    """Tell whether a row with numbers in it reads as a header."""
    labels = [grid.text(row, c) for c in grid.beside(row, values)]
    kinds = grid.kinds[row, values]
    cells = [grid.text(row, column) for column in values]
    steps = np.diff([int(cell) for cell in cells if cell.isdecimal()])
    rises = steps[steps > 0]
    counts_up = len(rises) > 1 and (rises == rises[0]).all() and len(rises) * 2 > len(steps)
    counts_up &= not any(label.isdecimal() for label in labels)
    years = (kinds == YEAR).sum() > 1 and np.isin(kinds, (YEAR, EMPTY)).all()
    named = any(words.names_dimension(label) for label in labels)
    return bool(not labels or named or counts_up or years or TEXT in kinds)


def _last_row(grid: Grid, counted: Ints, end: int, roles: ColumnRoles) -> int:
    """Return the last row of counts, whose cells may be suppressed, empty or mistyped."""
    tail = counted[-_EDGE:]
    last = int(max(tail[grid.numeric[tail][:, roles.values].any(axis=1)], default=tail[-1]))
    for row in (last + 1 + np.flatnonzero(grid.filled[last + 1 : end])).tolist():
        cells, first = grid.kinds[row, roles.values], grid.cells(row)[0]
        labels = np.count_nonzero(grid.kinds[row, roles.labels])
        is_next = row == last + 1 and labels == len(roles.labels)
        is_record = labels > 1 or cells.all() or (not cells.any() and _NAME.fullmatch(first))
        is_marked = labels > 0 and np.isin(cells, (NUMBER, YEAR, SUPPRESSED)).all()
        is_remark = first.endswith(":") or (grid.filled[last + 1] <= 1 and YEAR in cells)
        # A count right under a tidy table's has a missing label, or is their total.
        is_marked |= row == last + 1 and roles.is_tidy and NUMBER in cells
        if is_remark or not (is_marked or (is_next and is_record)):
            break
        last = row
    return last
