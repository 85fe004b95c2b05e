"""Writing a population's rows as CSV or Parquet, a batch at a time."""

import io
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from popsynth.core.population import Population, Rows
from popsynth.core.schema import MISSING
from popsynth.tables.formulas import harmless

ROW_FILES = tuple(
    f"{stem}.{end}" for stem in ("households", "persons") for end in ("csv", "parquet")
)


class RowWriter(ExitStack):
    """Appends frames of the same columns and categories to a file, in the format of its suffix."""

    def __init__(self, path: Path | BinaryIO) -> None:
        super().__init__()
        self._path = path
        self._is_csv = not isinstance(path, Path) or path.suffix != ".parquet"
        self._writer: Any = None
        self._labels: dict[str, Any] = {}

    def write(self, frame: pd.DataFrame) -> None:
        names = self._text(pa.array(frame.columns, pa.string())).to_pylist()
        table = pa.table([self._column(frame[name]) for name in frame.columns], names)
        if self._writer is None:
            self._writer = self.enter_context(self._start(table))
        self._writer.write_table(table)

    def _text(self, texts: Any) -> Any:
        """Escape CSV labels that a spreadsheet would run as formulas."""
        return harmless(texts) if self._is_csv else texts

    def _column(self, column: "pd.Series[Any]") -> Any:
        if not isinstance(column.dtype, pd.CategoricalDtype):
            # A batch in which a column of text is all null would have no type.
            is_text = column.dtype == object
            return self._text(pa.array(column, pa.string())) if is_text else pa.array(column)
        name, labels = str(column.name), column.cat.categories
        if name not in self._labels:
            self._labels[name] = self._text(pa.array(labels, pa.string()))
        codes = column.cat.codes.to_numpy()
        missing = codes == (labels.get_loc(MISSING) if MISSING in labels else -1)
        return pa.DictionaryArray.from_arrays(
            codes,
            self._labels[name],
            missing if missing.any() else None,
            column.cat.ordered,
            safe=False,
        )

    def _start(self, table: Any) -> Any:
        if not self._is_csv:
            from pyarrow import parquet

            ids = [
                field.name
                for field in table.schema
                if field.name in ("household_id", "person_id") and pa.types.is_integer(field.type)
            ]
            return parquet.ParquetWriter(
                self._path,
                table.schema,
                use_dictionary=[name for name in table.column_names if name not in ids],
                column_encoding=dict.fromkeys(ids, "DELTA_BINARY_PACKED"),
                write_statistics=ids,
            )
        # Arrow quotes all text or none, and travel models prefer unquoted values.
        loose = any(pa.types.is_string(field.type) for field in table.schema)
        texts = [pa.array(table.column_names), *self._labels.values()]
        quote = loose or any(
            pc.any(pc.match_substring_regex(t, r'[",\r\n]')).as_py() for t in texts
        )
        style = "needed" if quote else "none"
        options = csv.WriteOptions(quoting_style=style, quoting_header=style, batch_size=8192)
        return csv.CSVWriter(self._path, table.schema, write_options=options)


def write_frame(frame: pd.DataFrame, path: Path | BinaryIO) -> None:
    text = frame.select_dtypes(object).columns
    with RowWriter(path) as writer:
        writer.write(frame.astype(dict.fromkeys(text, "category")))


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """Return the frame as CSV, written like the run's own files."""
    write_frame(frame, stream := io.BytesIO())
    return stream.getvalue()


def write_population(
    population: Population,
    folder: Path,
    suffix: str,
    on_persons: Callable[[int], None] = lambda _: None,
) -> None:
    """Write the population's rows. CSV has the sample's own text, and Parquet has numbers."""
    write_rows(population.batches(typed=suffix == "parquet"), folder, suffix, on_persons)


def write_rows(
    batches: Iterable[Rows], folder: Path, suffix: str, on_persons: Callable[[int], None]
) -> None:
    """Write households.* and persons.*, telling `on_persons` how many are done."""
    with (
        RowWriter(folder / f"households.{suffix}") as households,
        RowWriter(folder / f"persons.{suffix}") as persons,
        ThreadPoolExecutor(1) as helper,
    ):
        # Arrow releases the GIL, so one batch is written while the next is made.
        writing: Future[None] = helper.submit(lambda: None)
        done = 0
        for rows in batches:
            writing.result()
            on_persons(done)
            writing = helper.submit(persons.write, rows.persons)
            if rows.households is not None:
                households.write(rows.households)
            done += len(rows.persons)
        writing.result()
