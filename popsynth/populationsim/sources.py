"""Reads a project's input tables and crosswalk, under the names that its settings give them."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from popsynth.core.names import normalize_name
from popsynth.core.pool import codes
from popsynth.core.zone_codes import match_codes
from popsynth.errors import InputError, Problem, listing
from popsynth.files import stays_inside
from popsynth.populationsim.folder import HDF5, SETTINGS, ProjectFolder
from popsynth.populationsim.settings import InputTable
from popsynth.run.rows import write_frame
from popsynth.tables.read import PlainTable, read_table


@dataclass(frozen=True, eq=False)
class ProjectInput:
    """One input table."""

    path: Path
    table: PlainTable
    names: dict[str, str]
    """The project's name for each of the file's columns that it has not dropped."""

    @classmethod
    def read(cls, path: Path, entry: InputTable, wanted: Collection[str]) -> "ProjectInput":
        """Read a table, loading only the `wanted` columns, as the project names them."""
        mapped = {
            normalize_name(old): entry.rename_columns.get(new, new)
            for old, new in entry.column_map.items()
        }
        renames = {normalize_name(old): new for old, new in entry.rename_columns.items()} | mapped
        table = read_table(path, [*wanted, *renames])
        names = {
            column: renames.get(normalize_name(column), column)
            for column in table.names
            if column not in entry.drop_columns
        }
        if entry.keep_columns:
            kept = {normalize_name(name) for name in [*entry.keep_columns, entry.index_col or ""]}
            names = {column: name for column, name in names.items() if normalize_name(name) in kept}
        return cls(path, table, names)

    def find(self, name: str) -> str | None:
        """Return the file's column that the project calls `name`, or None."""
        found = self._columns.get(name) or self._columns.get(normalize_name(name))
        return found or (name if name in self.names else None)

    @cached_property
    def _columns(self) -> dict[str, str]:
        """Columns by exact and by normalized name. A renamed one beats one that had the name."""
        pairs = sorted(self.names.items(), key=lambda pair: pair[0] != pair[1])
        return {normalize_name(own): column for column, own in pairs} | {
            own: column for column, own in pairs
        }

    def column(self, name: str, file: str, place: str) -> str:
        """Return the file's column that the project calls `name`, or blame `file` for it."""
        if (column := self.find(name)) is None:
            cause = f"{self.table.name} has no column {name}."
            remedy = f"It has {listing(self.names.values(), most=20)}."
            raise InputError(Problem(cause, remedy, file, place))
        return column


@dataclass(frozen=True)
class InputFiles:
    """The entries of `input_table_list`."""

    folder: ProjectFolder
    data: list[Path]
    """The planner's own folders of data, in place of the project's."""
    data_dir: str
    entries: dict[str, InputTable]
    inherited: dict[str, tuple[Path, InputTable]]
    """The base run's tables, which stand in for those that a repopulation does not list."""

    def read(self, tablename: str, wanted: Collection[str]) -> ProjectInput:
        if tablename not in self.entries:
            if tablename in self.inherited:
                return ProjectInput.read(*self.inherited[tablename], wanted)
            cause = f"There is no table {tablename}."
            remedy = "Add it, with its filename."
            raise InputError(Problem(cause, remedy, SETTINGS, "input_table_list"))
        entry = self.entries[tablename]
        if entry.filename.lower().endswith(HDF5):
            cause = f"{entry.filename} is an HDF5 store, which can hold code and is not opened."
            remedy = (
                "In PopulationSim's own Python, run "
                f"pandas.read_hdf({entry.filename!r}, {entry.h5_tablename or tablename!r})"
                f".to_csv('{tablename}.csv') in data/, and give {tablename}.csv as the filename."
            )
            raise InputError(Problem(cause, remedy, SETTINGS, tablename))
        return ProjectInput.read(self._path(entry.filename, tablename), entry, wanted)

    def _path(self, name: str, tablename: str) -> Path:
        """Find a table's file. Only the planner, and not the project, can point outside it."""
        if self.data or stays_inside(self.data_dir):
            own = list(dict.fromkeys(["data", self.data_dir]))
            return self.folder.table(name, self.data or own, tablename)
        try:
            return self.folder.table(name, ["data"], tablename)
        except InputError:
            cause = f'data/ has no {name}, and data_dir is "{self.data_dir}", outside the project.'
            remedy = "Put the files in data/, or give their folder as the data."
            raise InputError(Problem(cause, remedy, SETTINGS, setting="data")) from None


def zone_table(crosswalk: ProjectInput, levels: list[str]) -> pd.DataFrame:
    """Return the crosswalk's distinct rows, finest level first, under the project's names."""
    columns = {
        level: crosswalk.table.frame[crosswalk.column(level, SETTINGS, "geographies")]
        for level in reversed(levels)
    }
    return pd.DataFrame(columns).drop_duplicates()


def controlled_zones(zones: pd.DataFrame, level: str, data: ProjectInput) -> pd.DataFrame:
    """Return the zones that the finest control file lists."""
    labels = zones[level].cat.categories
    matched = match_codes(list(labels), _listed(data, level)).positions >= 0
    if not matched.any():
        cause = f"None of its zones is in the crosswalk, whose {level} has {listing(labels)}."
        raise InputError(Problem(cause, "Use the same codes in both.", data.table.name))
    return zones[matched[codes(zones[level])]]


def stray_zones(zones: pd.DataFrame, level: str, data: ProjectInput) -> list[str]:
    """Return the zones of a control file that are not among `zones`."""
    listed = _listed(data, level)
    positions = match_codes(listed, list(zones[level].unique())).positions
    return [listed[at] for at in np.flatnonzero(positions < 0)]


def saved_zones(zones: pd.DataFrame, crosswalk: ProjectInput, folder: ProjectFolder) -> Path:
    path = folder.new_file(f"{crosswalk.path.name.partition('.')[0]}.csv")
    write_frame(zones, path)
    return path


def _listed(data: ProjectInput, level: str) -> list[str]:
    return list(data.table.frame[data.column(level, SETTINGS, "geographies")].unique())
