"""A header of several rows: which rows they are, and what they say of each column."""

import numpy as np

from popsynth.tables.marginals.grid import TEXT, Grid
from popsynth.tables.words import names_dimension

_MOST_ROWS = 8


def header_above(grid: Grid, top: int, first: int, values: list[int]) -> list[int]:
    """The unbroken run of rows that speaks of the columns `values`, above row `first`."""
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
        elif len(header) or first - row > _MOST_ROWS:
            break
    return header[-_MOST_ROWS:]


def spread(grid: Grid, header: list[int], columns: list[int]) -> list[list[str]]:
    """Each header row's label for each of `columns`: a label over several is given to them all."""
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
    """Labels that stand somewhere over each run of the labels below, not at its start."""
    if labels[0] or not below or not below[0]:
        return []
    starts = [at for at, label in enumerate(below) if label == below[0]]
    runs = [labels[a:b] for a, b in zip(starts, [*starts[1:], len(labels)], strict=True)]
    if len(runs) < 2 or any(sum(map(bool, run)) != 1 for run in runs):
        return []
    return [max(run) for run in runs for _ in run]


def column_name(grid: Grid, header: list[int], column: int) -> str:
    """The lowest text that the header has in a column, but for the column's number or letter."""
    texts = [text for row in header if (text := grid.text(row, column))]
    return next((text for text in texts[::-1] if len(text) > 1), "".join(texts[-1:]))
