"""A grid of text. Every format is first read as one, before headers and numbers are found."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from popsynth.core.arrays import Bools, Ints, coded, recoded
from popsynth.errors import Problem, listing
from popsynth.tables.limits import check_size

Item = TypeVar("Item")
Made = TypeVar("Made")
Labels = Any
"""A pyarrow array of strings."""
_EARLY_ROWS = 20_000
"""A long column nearly always shows all its categories within this many rows."""


@dataclass(frozen=True, eq=False)
class SheetColumn:
    """A column of text stored as codes, so that work is done once for each distinct label."""

    codes: Ints
    labels: Labels

    @classmethod
    def of(cls, text: Any) -> Self:
        """Encode a pyarrow array of strings, which may be chunked or dictionary-encoded."""
        if len(text) > _EARLY_ROWS and pa.types.is_string(text.type) and _are_rising_ids(text):
            labels = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
            return cls(np.arange(len(text), dtype=np.int32), labels)
        encoded = text.dictionary_encode()
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        return cls(_narrow(encoded.indices.to_numpy(), len(encoded.dictionary)), encoded.dictionary)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> str:
        return str(self.labels[self.codes[row]].as_py())

    def relabelled(self, labels: Labels) -> "SheetColumn":
        """Return the column with new labels, merging those that are now equal."""
        if labels.equals(self.labels):
            return self
        merged = SheetColumn.of(labels)
        return SheetColumn(merged.codes[self.codes], merged.labels)

    def stripped(self) -> "SheetColumn":
        """Return the column with its labels trimmed and in one Unicode form."""
        text = np.frombuffer(self.labels.buffers()[2] or b"", np.int8)
        if text.min(initial=127) > ord(" "):  # No space, and nothing beyond ASCII.
            return self
        labels = pc.utf8_trim_whitespace(self.labels)
        if text.min() < 0:
            labels = pc.replace_substring(pc.utf8_normalize(labels, "NFC"), "\u00a0", " ")
            wide_digits = pc.match_substring_regex(labels, "^[０-９，．－]+$")
            labels = pc.if_else(wide_digits, pc.utf8_normalize(labels, "NFKC"), labels)
        return self.relabelled(labels)

    def take(self, rows: Ints | slice) -> "SheetColumn":
        """Return some rows, keeping only the labels that they use, in order of appearance."""
        kept = self.codes[rows]
        if len(kept) > _EARLY_ROWS:
            # Most long columns show all their labels early, or never repeat one.
            early, low, high = pd.unique(kept[:_EARLY_ROWS]), int(kept.min()), int(kept.max())
            if len(early) == high - low + 1:
                new = np.zeros(high + 1, kept.dtype)
                new[early] = np.arange(len(early))
                return SheetColumn(recoded(kept, new), self.labels.take(early))
            if len(kept) == high - low + 1 and (np.diff(kept) == 1).all():
                return SheetColumn(kept - low, self.labels.take(kept))
        codes, used = pd.factorize(kept)
        return SheetColumn(_narrow(codes, len(used)), self.labels.take(used))

    def filled(self) -> Bools:
        """Mark the rows that are not empty."""
        filled: Bools = self.codes != pc.index(self.labels, "").as_py()
        return filled

    def categorical(self) -> pd.Categorical:
        labels = pd.Index(self.labels.to_pandas(deduplicate_objects=False), dtype=object)
        # Finding that ids rise also tells pandas that they are distinct, without hashing.
        _ = labels.is_monotonic_increasing
        return coded(self.codes, labels)


def _are_rising_ids(text: Any) -> bool:
    """Tell whether the values below the header rise, which shows them distinct without hashing."""
    for body in (text[1:100], text[1:]):
        longer = pc.pairwise_diff(pa.array(np.asarray(pc.binary_length(body))))[1:]
        later = pc.and_(pc.equal(longer, 0), pc.less(body[:-1], body[1:]))
        if not pc.all(pc.or_(pc.greater(longer, 0), later)).as_py():
            return False
    return not pc.any(pc.equal(text[1:], text[0])).as_py()


def _narrow(codes: Ints, labels: int) -> Ints:
    return codes.astype(np.min_scalar_type(-labels - 2), copy=False)


@dataclass(frozen=True, eq=False)
class Sheet:
    """One grid of a file. Row 0 of a column is the file's first line, header or not."""

    name: str
    """Its name in a workbook or archive, or "" where the file is one table."""
    columns: list[SheetColumn]
    widths: Ints | None = None
    """How many fields each line had, where they differ."""
    merged: Sequence[tuple[tuple[int, int], tuple[int, int]]] = ()
    """The first and last (row, column) of each merged range."""
    separator: str = ""
    records: bool = False
    """Whether the format names its columns, so that row 0 is surely the header."""
    title: str = ""
    totals: frozenset[str] = frozenset()
    """Labels that the format declares to be totals."""
    notes: Sequence[Problem] = ()
    """What was guessed or done to get its text."""

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def place(self, row: int) -> str:
        """Name a row as the planner finds it in the file."""
        place = f"row {row if self.records else row + 1}"
        return f"{self.name}, {place}" if self.name else place


def stacked(parts: Sequence[Sheet]) -> Sheet:
    """Stack sheets that have the same header into one."""

    def end_to_end(columns: Sequence[SheetColumn]) -> SheetColumn:
        merged = SheetColumn.of(pa.concat_arrays([column.labels for column in columns]))
        starts = np.cumsum([0, *(len(column.labels) for column in columns)])
        pieces = (
            merged.codes[starts[at] :][column.codes[bool(at) :]]
            for at, column in enumerate(columns)
        )
        return SheetColumn(np.concatenate(list(pieces)), merged.labels)

    columns = list(zip(*(part.columns for part in parts), strict=True))
    names = [part.name for part in parts]
    note = Problem(f"{listing(names, most=4)} were read as parts of one table.", severity="note")
    return replace(
        parts[0],
        name=" + ".join(names) if len(names) < 4 else f"{names[0]} to {names[-1]}",
        columns=each_column(end_to_end, columns, sum(map(len, parts))),
        notes=[*parts[0].notes, note],
    )


def each_column(make: Callable[[Item], Made], items: Sequence[Item], rows: int) -> list[Made]:
    """Call `make` on each item, on several threads if the columns are long."""
    if rows < 200_000:
        return list(map(make, items))
    with ThreadPoolExecutor(min(pa.cpu_count(), 8)) as threads:
        return list(threads.map(make, items))


def from_rows(rows: Iterable[Sequence[str]], file: str) -> tuple[list[SheetColumn], Ints]:
    """Turn rows of any lengths into columns, and return those lengths too."""
    chunks: list[list[Any]] = []
    widths: list[int] = []
    rows = iter(rows)
    while batch := list(islice(rows, 5_000)):
        lengths = list(map(len, batch))
        width, height = max(*lengths, len(chunks)), len(widths) + len(batch)
        check_size(file, rows=height, columns=width, cells=width * height)
        chunks += [[_encoded([""] * len(widths))] for _ in range(width - len(chunks))]
        cells = zip_longest(*batch, fillvalue="")
        for chunk, column in zip_longest(chunks, cells, fillvalue=[""] * len(batch)):
            chunk.append(_encoded(column))
        widths += lengths
    return [SheetColumn.of(pa.chunked_array(chunk)) for chunk in chunks], np.array(widths, np.int64)


def _encoded(text: Sequence[str]) -> Any:
    return pa.array(text, pa.string()).dictionary_encode()


def column_number(letters: str) -> int:
    return sum((ord(c) - 64) * 26**place for place, c in enumerate(letters.upper()[::-1])) - 1


def column_letters(column: int) -> str:
    """Name a column as a spreadsheet does: 0 is A, and 26 is AA."""
    rest, last = divmod(column, 26)
    return (column_letters(rest - 1) if rest else "") + chr(ord("A") + last)
