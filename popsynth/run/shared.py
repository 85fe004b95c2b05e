"""A run as its receiver has it: read from a shared folder, which holds no survey."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from popsynth.core.arrays import Floats, Ints, coded, starts_of
from popsynth.core.controls import Cell, ControlTable
from popsynth.core.geography import YEAR, Geography, tidied
from popsynth.core.ids import MEMBERS_PER_HOUSEHOLD, SLOTS_PER_ZONE
from popsynth.core.pool import Pool
from popsynth.core.population import RETIRED, Population
from popsynth.core.ranges import label_numbers
from popsynth.core.schema import MISSING, ColumnSettings, Unit, settle
from popsynth.errors import InputError, Problem, listing
from popsynth.files import stays_inside
from popsynth.run.parts import NO_SAMPLE, Fitted
from popsynth.run.record import RECORD_FILE, FittedTable, Outline, RunRecord
from popsynth.run.run import Run
from popsynth.study import Study
from popsynth.tables.formulas import restored

_IDS = ("household_id", "person_id")
_MAX_RETIRED = 50_000_000
_ASK_AGAIN = "Use the folder as it was shared, or ask its owner for it again."


class _NamedTable(ControlTable):
    """A control table whose cells have only names, since their definitions quote the survey."""

    def amounts(self, pool: Pool) -> NoReturn:
        raise InputError(NO_SAMPLE)


class SharedRun(Run):
    """A run that can be explored and exported. Whatever needs the sample raises `InputError`."""

    def __init__(self, record: RunRecord, folder: Path | None = None) -> None:
        super().__init__(record, folder)
        if not all(map(stays_inside, [*record.files, *record.digests])):
            raise InputError(
                Problem("It names a file outside its folder.", _ASK_AGAIN, RECORD_FILE)
            )

    @cached_property
    def study(self) -> Study:
        said = self.record.settings
        return Study.checked({key: said[key] for key in ("name", "simulated", "method", "seed")})

    @cached_property
    def pool(self) -> Pool:
        return self.population.pool

    @cached_property
    def geography(self) -> Geography:
        columns = {name: pd.Categorical(own) for name, own in self._outline.zones.items()}
        zones = tidied(pd.DataFrame(columns)) if columns else Geography.whole().zones
        years = zones.pop(self._outline.year) if self._outline.year else None
        return Geography(zones, np.ones(len(zones)), None, years)

    @cached_property
    def population(self) -> Population:
        persons, columns = self._read("persons.csv"), self._outline.columns
        ids = persons["person_id"].to_numpy(np.int64)
        first, housed, keys = np.arange(len(ids)), np.zeros(len(ids), bool), ids
        households = pd.DataFrame(index=pd.RangeIndex(len(ids)))
        if "household_id" in persons:
            first = np.flatnonzero(persons["member"] == "1")
            housed = persons["household_id"].notna().to_numpy()[first]
            homes, keys = self._read("households.csv"), ids[first] // MEMBERS_PER_HOUSEHOLD
            # Those who have no household take row -1, which is a missing value in every column.
            households = _attributes(homes, columns["households"], np.cumsum(housed) * housed - 1)
        people = _attributes(persons, columns["persons"], np.arange(len(ids)))
        frames: dict[Unit, pd.DataFrame] = {"persons": people, "households": households}
        pool = Pool(
            households=households,
            persons=people,
            sizes=np.diff(first, append=len(ids)),
            weights=np.ones(len(first)),
            is_household=housed,
            meanings=settle(frames, columns["persons"] | columns["households"]),
        )
        return Population(pool, self.geography, *_slots(keys, len(self.geography)))

    @cached_property
    def _fitted(self) -> Fitted:
        fit = self._read("fit.csv")
        found = [self._table(own, fit) for own in self._outline.tables]
        return tuple(table for table, _ in found), tuple(achieved for _, achieved in found)

    def _table(self, table: FittedTable, fit: pd.DataFrame) -> tuple[ControlTable, Floats]:
        geography = self.geography
        fit = fit[(fit["level"] == table.level) & fit["control"].isin(table.controls)]
        row_of_zone, zones = geography.rows_by(
            [own for own in geography.levels if own == table.level]
        )
        names = pd.DataFrame({"zone": zones, YEAR: geography.years_of(row_of_zone, len(zones))})
        rows, at = np.unique(
            _rows_in(names[names.columns.intersection(fit.columns)], fit), return_inverse=True
        )
        cells = pd.Index(list(table.controls)).get_indexer(pd.Index(fit["control"].astype(str)))
        shape = len(rows), len(table.controls)
        targets, achieved = np.full(shape, np.nan), np.zeros(shape)
        targets[at, cells], achieved[at, cells] = (
            fit[name].astype(float) for name in ("target", "achieved")
        )
        made = _NamedTable(
            name=table.name,
            level=table.level,
            counts=table.counts,
            cells=tuple(Cell(label, {"": title}) for label, title in table.controls.items()),
            zones=tuple(zones[row] for row in rows),
            targets=targets,
            row_of_zone=pd.Index(rows).get_indexer(pd.Index(row_of_zone)),
            sum_of=table.sum_of,
        )
        return made, achieved

    @property
    def _outline(self) -> Outline:
        assert self.record.shared is not None
        return self.record.shared

    def _read(self, name: str) -> pd.DataFrame:
        """Read one of the folder's files, once its digest shows that it has not changed."""
        if name in (changed := self.changed_files()):
            cause = f"Since it was shared, these have changed or gone: {listing(changed)}."
            raise InputError(Problem(cause, _ASK_AGAIN, str(self.folder)))
        try:
            return read_as_written(self.folder / name, _IDS)
        except (OSError, ValueError) as error:
            raise InputError(Problem("It is damaged.", _ASK_AGAIN, name)) from error


def read_as_written(path: Path, numbers: Collection[str] = ()) -> pd.DataFrame:
    """Read a CSV file that popsynth wrote, with every column but `numbers` as categories."""
    parse = csv.ParseOptions(newlines_in_values=True)
    with csv.open_csv(path, parse_options=parse) as reader:
        heads = reader.schema.names
    text = pa.dictionary(pa.int32(), pa.string())
    types = csv.ConvertOptions(
        column_types={n: pa.int64() if n in numbers else text for n in heads}
    )
    table = csv.read_csv(path, parse_options=parse, convert_options=types)
    frame: pd.DataFrame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    for name in frame.columns.difference(list(numbers)):
        frame[name] = frame[name].cat.rename_categories(_unescaped(frame[name].cat.categories))
    return frame.set_axis(_unescaped(heads), axis="columns")


def _unescaped(texts: Any) -> list[str]:
    return list(restored(pa.array(texts, pa.string())).to_pylist())


def _attributes(rows: pd.DataFrame, columns: dict[str, ColumnSettings], at: Ints) -> pd.DataFrame:
    """Return these rows' attributes, with categories in the owner's order and numbers rising."""
    made = {}
    for name, stated in columns.items():
        column = rows[name].array.take(at, allow_fill=True)
        labels = pd.Index([*column.categories, MISSING])
        present = labels[np.unique(column.codes)]
        rising = present[np.argsort(label_numbers(present), kind="stable")]
        order = pd.Index([*stated.order, *rising], dtype=object).unique()
        made[name] = coded(order.get_indexer(labels)[column.codes], order)
    return pd.DataFrame(made, index=pd.RangeIndex(len(at)))


def _slots(keys: Ints, zone_count: int) -> tuple[Ints, Ints]:
    """Rebuild slots and starts from the ids, so that the receiver's exports equal the owner's."""
    zones, places = np.divmod(keys - SLOTS_PER_ZONE - 1, SLOTS_PER_ZONE)
    sizes = np.zeros(zone_count, np.int64)
    are_in_zones = ((zones >= 0) & (zones < zone_count)).all()
    if are_in_zones:
        np.maximum.at(sizes, zones, places + 1)
    if not are_in_zones or sizes.sum() > len(keys) + _MAX_RETIRED:
        raise InputError(Problem("Its ids are not popsynth's.", _ASK_AGAIN, "persons.csv"))
    starts, slots = starts_of(sizes), np.full(sizes.sum(), RETIRED, np.int32)
    slots[starts[zones] + places] = np.arange(len(keys))
    return slots, starts


def _rows_in(table: pd.DataFrame, rows: pd.DataFrame) -> Ints:
    """The position in `table` of each of these rows."""
    return pd.MultiIndex.from_frame(table).get_indexer(
        pd.MultiIndex.from_frame(rows[table.columns])
    )
