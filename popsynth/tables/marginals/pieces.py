"""From the tables found in a file to one list of labelled cells."""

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
class Part:
    """One table, with the labels of its rows and of its columns of counts."""

    block: Block
    rows: Ints
    sides: list[Dimension]
    heads: list[Dimension]

    @classmethod
    def of(cls, block: Block) -> "Part":
        header, rows = block.header, block.rows
        if len(header) > 1 and _is_section(block, header[-1]):
            header, rows = header[:-1], np.insert(rows, 0, header[-1])
        rows, sides = row_dimensions(replace(block, header=header), rows)
        return cls(block, rows, sides, column_dimensions(block, header))

    def __len__(self) -> int:
        return len(self.rows) * len(self.block.roles.values)

    @property
    def shape(self) -> tuple[object, ...]:
        """What tables have in common when they are pieces of one."""
        several = [head for head in self.heads if head.size > 1 and not head.is_time]
        heads = [tuple(map(normalize_name, head.labels.categories)) for head in several]
        return tuple(normalize_name(side.name) for side in self.sides), len(self.heads), *heads

    @property
    def titles(self) -> list[list[str]]:
        return [self.block.grid.cells(row) for row in self.block.titles]


def _is_section(block: Block, row: int) -> bool:
    """Whether a header's last row is one word over the counts, as others are further down."""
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


def join(parts: list[Part], file: str) -> CountCells:
    """The cells of tables of one shape, with a dimension for whatever tells the tables apart."""
    check_size(file, rows=sum(map(len, parts)))
    pieces, places = [], []
    for number, part in enumerate(parts):
        values = np.array(part.block.roles.values)
        row, column = np.divmod(np.arange(len(part), dtype=np.int32), len(values))
        pieces.append([*(d.take(row) for d in part.sides), *(d.take(column) for d in part.heads)])
        places.append(np.column_stack([np.full_like(row, number), part.rows[row], values[column]]))
    part_of = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    dimensions = [dimension.take(part_of) for dimension in _differences(parts)]
    dimensions += map(_end_to_end, zip(*pieces, strict=True))
    folded = [dimension.folded() for dimension in dimensions]
    return CountCells(
        folded if folded != dimensions and not repeats(folded) else dimensions,
        SheetColumn.of(pa.chunked_array([_text(part) for part in parts])),
        [part.block.grid.sheet for part in parts],
        np.concatenate(places).astype(np.int32),
        any(len(part.block.roles.values) > 1 for part in parts),
    )


def _text(part: Part) -> Labels:
    """A table's cells, row by row."""
    columns = [part.block.grid.columns[value].take(part.rows) for value in part.block.roles.values]
    offsets = starts_of(np.array([len(own.labels) for own in columns]))[:-1]
    codes = np.column_stack([own.codes for own in columns]) + offsets
    distinct = SheetColumn.of(pa.concat_arrays([own.labels for own in columns]))
    indices = distinct.codes[codes.ravel()].astype(np.int32)
    return pa.DictionaryArray.from_arrays(indices, distinct.labels)


def _end_to_end(pieces: Sequence[Dimension]) -> Dimension:
    labels = union_categoricals([piece.labels for piece in pieces])
    parents = frozenset(label for piece in pieces for label in piece.parents)
    return replace(pieces[0], labels=labels, parents=parents)


def _differences(parts: list[Part]) -> list[Dimension]:
    """What the titles of several tables say differently, or else their sheets' names."""
    sheets = categorical(part.block.grid.sheet.name for part in parts)
    found = [Dimension("", sheets, "sheet")] if len(sheets.categories) > 1 else []
    if len(sheets.categories) == len(parts):
        return found
    # Counted from the table upward, since only the first has the file's own title.
    for lines in zip(*(part.titles[::-1] for part in parts), strict=False):
        pairs = [line if len(line) > 1 else line[0].split(": ", 1) for line in lines]
        named = len({pair[0] for pair in pairs}) == 1 and all(len(pair) > 1 for pair in pairs)
        labels = categorical(
            " ".join(pair[1:]) if named else " ".join(line)
            for pair, line in zip(pairs, lines, strict=True)
        )
        if len(labels.categories) > 1:
            found.append(Dimension(pairs[0][0] if named else "", labels, "table"))
    return found
