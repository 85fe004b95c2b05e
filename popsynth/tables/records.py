"""Reads the formats whose columns have names and types: Parquet, Stata, SPSS and SAS."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from popsynth.tables.limits import check_size
from popsynth.tables.sheet import Sheet, SheetColumn, each_column

STATISTICAL = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_parquet(path: Path, file: str) -> Sheet:
    from pyarrow.parquet import ParquetFile

    def column(name: str) -> SheetColumn:
        with ParquetFile(path, metadata=about) as source:
            return typed_column(name, source.read([name], use_threads=False).column(0))

    with ParquetFile(path) as source:
        about = source.metadata
        names = [name for name in source.schema_arrow.names if not name.startswith("__index_")]
    _check(file, about.num_rows, len(names))
    return Sheet("", each_column(column, names, about.num_rows), records=True)


def read_arrow(table: Any, file: str) -> Sheet:
    _check(file, table.num_rows, table.num_columns)
    columns = each_column(lambda n: typed_column(n, table[n]), table.column_names, table.num_rows)
    return Sheet("", columns, records=True)


def read_statistical(path: Path, file: str) -> Sheet:
    """Values come out as their labels, where the file (or a SAS catalog beside it) has any."""
    import pyreadstat

    read = getattr(pyreadstat, STATISTICAL[path.suffix.lower()])
    _, about = read(str(path), metadataonly=True)
    _check(file, about.number_rows or 0, about.number_columns)
    frame, about = read(str(path))
    labels = about.variable_value_labels
    if path.suffix.lower() == ".sas7bdat":
        formats = _catalog(path)
        labels = {name: formats.get(form) for name, form in about.variable_to_label.items()}
    columns = []
    for name in list(frame):
        values = pa.array(frame.pop(name))
        if about.readstat_variable_types[name] == "float" and pa.types.is_floating(values.type):
            values = values.cast(pa.float32())  # Or Stata's 5.1 would be 5.099999904632568.
        columns.append(typed_column(name, values, labels.get(name)))
    return Sheet("", columns, records=True)


def _catalog(path: Path) -> Mapping[str, Mapping[Any, str]]:
    """Read value labels from the SAS catalog of the same name, or else from any beside the file."""
    import pyreadstat

    catalogs = sorted(path.parent.glob("*.sas7bcat"), key=lambda c: (c.stem != path.stem, c))
    return pyreadstat.read_sas7bcat(str(catalogs[0]))[1].value_labels if catalogs else {}


def _check(file: str, rows: int, columns: int) -> None:
    check_size(file, rows=rows, columns=columns, cells=rows * columns)


def typed_column(name: str, values: Any, names: Mapping[Any, str] | None = None) -> SheetColumn:
    """Turn typed values into text, with `name` in row 0. `names` gives labels for some values."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if pa.types.is_binary(values.type):
        with suppress(pa.ArrowInvalid):  # Some databases do not mark their text as text.
            values = values.cast(pa.string())
    if pa.types.is_nested(values.type) or pa.types.is_binary(values.type):
        values = pa.nulls(len(values), pa.string())
    distinct = SheetColumn.of(pc.dictionary_encode(values, null_encoding="encode"))
    text = _text(distinct.labels)
    if names:
        pairs = zip(distinct.labels.to_pylist(), text.to_pylist(), strict=True)
        text = pa.array([names.get(value, label) for value, label in pairs], pa.string())
    codes = np.insert(distinct.codes, 0, len(text))
    labels = pa.concat_arrays([text, pa.array([name])])
    may_repeat = names or distinct.labels.null_count or pa.types.is_floating(values.type)
    if may_repeat or pc.index(text, name).as_py() >= 0:
        merged = SheetColumn.of(labels)
        return SheetColumn(merged.codes[codes], merged.labels)
    return SheetColumn(codes, labels)


def _text(values: Any) -> Any:
    text = values.cast(pa.string())
    if pa.types.is_floating(values.type):
        # An id stored as a float must not turn into 1.2e+15.
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
        text = pc.if_else(whole, values.cast(pa.int64(), safe=False).cast(pa.string()), text)
        text = pc.if_else(pc.is_nan(values), "", text)
    return text.fill_null("")
