"""Lets a DataFrame stand in for a file. It is read just as its saved Parquet copy will be."""

import filecmp
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import pyarrow as pa
from pydantic import PlainSerializer, PlainValidator, ValidationInfo
from pydantic_core import PydanticCustomError

from popsynth.errors import InputError, Problem
from popsynth.tables.words import CODE, COUNT, ZONE


class Frame:
    """A copy of a DataFrame or a Series, so that later changes to it change no run."""

    def __init__(self, frame: "pd.DataFrame | pd.Series[Any]", name: str) -> None:
        self.name = self.stem = name
        frame = _flat(frame)
        names = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns]
        if len(set(names)) < len(names):
            cause = "Two of its columns have the same name."
            raise InputError(Problem(cause, "Rename or drop one.", name))
        columns = dict(zip(names, (column for _, column in frame.items()), strict=True))
        self.table = pa.table({name: _arrow(column) for name, column in columns.items()})
        self.orders = {
            name: list(map(str, kind.categories))
            for name, kind in zip(names, frame.dtypes, strict=True)
            if isinstance(kind, pd.CategoricalDtype) and kind.ordered
            if not pd.api.types.is_numeric_dtype(kind.categories)
        }
        """The categories of each ordered categorical."""

    def __repr__(self) -> str:
        return f"<DataFrame {self.name}: {self.table.num_rows:,} rows>"

    @property
    def file_name(self) -> str:
        return re.sub(r"[^\w-]+", "_", self.name)[:100] + ".parquet"

    def parquet(self) -> bytes:
        from pyarrow.parquet import write_table

        write_table(self.table, sink := pa.BufferOutputStream())
        return bytes(sink.getvalue())


def _flat(frame: "pd.DataFrame | pd.Series[Any]") -> pd.DataFrame:
    """Move the index into columns, since `groupby`, `crosstab` and `set_index` put labels there."""
    # After `reset_index` the columns still have their name, though some now hold labels.
    is_reset = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
    if isinstance(frame, pd.DataFrame) and all(frame.columns.names) and not is_reset:
        frame = frame.stack(list(range(frame.columns.nlevels)), future_stack=True)
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("count" if frame.name is None else frame.name)
    index = frame.index
    has_labels = any(index.names) or not pd.api.types.is_integer_dtype(index)
    return frame.reset_index(drop=not has_labels or {*index.names} <= {*frame.columns})


def with_zones(counts: "pd.DataFrame | pd.Series[Any]") -> "pd.DataFrame | pd.Series[Any]":
    """Name the index `zone` if the table has nothing but counts, and so no other zones."""
    if isinstance(counts, pd.Series) or any(counts.index.names) or counts.index.nlevels > 1:
        return counts
    names = map(str, counts.columns)
    has_labels = any(ZONE.within(name) or CODE.within(name) or COUNT.are(name) for name in names)
    is_numbered = counts.index.equals(pd.RangeIndex(len(counts)))
    if has_labels or is_numbered or not all(map(pd.api.types.is_numeric_dtype, counts.dtypes)):
        return counts
    return counts.rename_axis("zone")


def _arrow(column: "pd.Series[Any]") -> Any:
    """Convert a column to Arrow, keeping numbers and turning anything else into text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = _arrow(column.cat.categories.to_series())
        return labels.take(pa.array(column.cat.codes, mask=column.isna().to_numpy()))
    if pd.api.types.is_bool_dtype(column) or not pd.api.types.is_numeric_dtype(column):
        return pa.array(column.astype("string[pyarrow]"), pa.string())
    return pa.array(column.copy())


def _validated(value: Any, field: ValidationInfo) -> "Path | Frame":
    if isinstance(value, pd.DataFrame | pd.Series):
        return Frame(value, "table" if field.field_name == "file" else str(field.field_name))
    if not isinstance(value, str | Path | Frame):
        raise PydanticCustomError("table", "Give a file's path or a DataFrame")
    return as_input(value)


TableInput = Annotated[
    Path | Frame, PlainValidator(_validated), PlainSerializer(str, when_used="json")
]
"""A setting that takes a table's path, or a DataFrame."""


def as_input(table: "Path | str | Frame | pd.DataFrame") -> Path | Frame:
    if isinstance(table, pd.DataFrame | pd.Series):
        return Frame(table, "table")
    return table if isinstance(table, Frame) else Path(table)


def is_same_table(one: Path | Frame, other: Path | Frame | None) -> bool:
    if isinstance(one, Frame) and isinstance(other, Frame):
        return bool(one.table.equals(other.table))
    with suppress(OSError):  # Reading it will say what is wrong.
        return isinstance(one, Path) and isinstance(other, Path) and filecmp.cmp(one, other, False)
    return False
