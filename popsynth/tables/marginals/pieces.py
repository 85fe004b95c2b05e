"""Joins the pieces of a table into one list of labelled cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pandas.api.types import union_categoricals

from popsynth.core.arrays import Ints, starts_of
from popsynth.core.names import normalize_name
from popsynth.tables.limits import check_size
from popsynth.tables.marginals.blocks import Block
from popsynth.tables.marginals.dimension import Dimension, categorical, repeats
from popsynth.tables.marginals.grid import TEXT
from popsynth.tables.marginals.heads import column_dimensions
from popsynth.tables.marginals.stub import row_dimensions
from popsynth.tables.sheet import Labels, Sheet, SheetColumn, column_letters


@dataclass(frozen=True, eq=False)
class Piece:
    """One piece of a table, with the labels of its rows and of its columns of counts."""

    block: Block
    rows: Ints
    sides: list[Dimension]
    heads: list[Dimension]

    @classmethod
    def of(cls, block: Block) -> "Piece":
        header, rows = block.header, block.rows
        if len(header) > 1 and _is_section(block, header[-1]):
            header, rows = header[:-1], np.insert(rows, 0, header[-1])
        rows, sides = row_dimensions(replace(block, header=header), rows)
        return cls(block, rows, sides, column_dimensions(block, header))

    def __len__(self) -> int:
        return len(self.rows) * len(self.block.roles.values)

    @property
    def shape(self) -> tuple[object, ...]:
        """What all the pieces of one table have in common."""
        several = [head for head in self.heads if head.size > 1 and not head.is_time]
        heads = [tuple(map(normalize_name, head.labels.categories)) for head in several]
        return tuple(normalize_name(side.name) for side in self.sides), len(self.heads), *heads

    @property
    def titles(self) -> list[list[str]]:
        return [self.block.grid.cells(row) for row in self.block.titles]


def _is_section(block: Block, row: int) -> bool:
    """Tell whether a header's last row is one word over the counts, as others are further down."""
    grid = block.grid
    if grid.filled[row] > 1:
        return False
    alike = block.rows[grid.filled[block.rows] == 1]
    return bool((grid.kinds[alike, grid.kinds[row].argmax()] == TEXT).any())


@dataclass(frozen=True, eq=False)
class CountCells:
    """Every cell of a table, row by row: its label in each dimension, its text and its place."""

    dimensions: list[Dimension]
    text: SheetColumn
    sheets: Sequence[Sheet]
    places: Ints
    """Each cell's entry in `sheets`, its row and its column."""
    is_wide: bool

    def __len__(self) -> int:
        return len(self.text)

    def take(self, cells: Ints) -> "CountCells":
        dimensions = [dimension.take(cells) for dimension in self.dimensions]
        text, places = self.text.take(cells), self.places[cells]
        return replace(self, dimensions=dimensions, text=text, places=places)

    def place(self, cell: int) -> str:
        sheet, row, column = self.places[cell].tolist()
        place = self.sheets[int(sheet)].place(row)
        return f"{place}, column {column_letters(column)}" if self.is_wide else place


def join(pieces: list[Piece], file: str) -> CountCells:
    """Join pieces of one shape, adding a dimension for whatever tells them apart."""
    check_size(file, rows=sum(map(len, pieces)))
    labelled, places = [], []
    for number, piece in enumerate(pieces):
        values = np.array(piece.block.roles.values)
        row, column = np.divmod(np.arange(len(piece), dtype=np.int32), len(values))
        labelled.append([d.take(row) for d in piece.sides] + [d.take(column) for d in piece.heads])
        places.append(np.column_stack([np.full_like(row, number), piece.rows[row], values[column]]))
    piece_of = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
    dimensions = [dimension.take(piece_of) for dimension in _differences(pieces)]
    dimensions += map(_end_to_end, zip(*labelled, strict=True))
    merged = [dimension.case_merged() for dimension in dimensions]
    return CountCells(
        merged if merged != dimensions and not repeats(merged) else dimensions,
        SheetColumn.of(pa.chunked_array([_text(piece) for piece in pieces])),
        [piece.block.grid.sheet for piece in pieces],
        np.concatenate(places).astype(np.int32),
        any(len(piece.block.roles.values) > 1 for piece in pieces),
    )


def _text(piece: Piece) -> Labels:
    """Return a piece's cells, row by row."""
    columns = [
        piece.block.grid.columns[value].take(piece.rows) for value in piece.block.roles.values
    ]
    offsets = starts_of(np.array([len(own.labels) for own in columns]))[:-1]
    codes = np.column_stack([own.codes for own in columns]) + offsets
    distinct = SheetColumn.of(pa.concat_arrays([own.labels for own in columns]))
    indices = distinct.codes[codes.ravel()].astype(np.int32)
    return pa.DictionaryArray.from_arrays(indices, distinct.labels)


def _end_to_end(pieces: Sequence[Dimension]) -> Dimension:
    labels = union_categoricals([piece.labels for piece in pieces])
    parents = frozenset(label for piece in pieces for label in piece.parents)
    return replace(pieces[0], labels=labels, parents=parents)


def _differences(pieces: list[Piece]) -> list[Dimension]:
    """Make dimensions of the pieces' sheet names, and of what differs in their titles."""
    sheets = categorical(piece.block.grid.sheet.name for piece in pieces)
    found = [Dimension("", sheets, "sheet")] if len(sheets.categories) > 1 else []
    if len(sheets.categories) == len(pieces):
        return found
    # Counted from the table upward, since only the first has the file's own title.
    for lines in zip(*(piece.titles[::-1] for piece in pieces), strict=False):
        pairs = [line if len(line) > 1 else line[0].split(": ", 1) for line in lines]
        named = len({pair[0] for pair in pairs}) == 1 and all(len(pair) > 1 for pair in pairs)
        labels = categorical(
            " ".join(pair[1:]) if named else " ".join(line)
            for pair, line in zip(pairs, lines, strict=True)
        )
        if len(labels.categories) > 1:
            found.append(Dimension(pairs[0][0] if named else "", labels, "table"))
    return found
