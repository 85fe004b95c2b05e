"""Putting a run's folder in place whole, and saving and loading the files of private/."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import feather

from popsynth.core.arrays import Floats, Ints
from popsynth.core.controls import Cell, ControlTable
from popsynth.core.geography import WHOLE, Geography
from popsynth.core.ids import GivenIds
from popsynth.core.pool import Pool
from popsynth.core.population import Population
from popsynth.errors import InputError, Problem, listing
from popsynth.files import replacing
from popsynth.run.record import RECORD_FILE, REPORT_FILE, RunRecord
from popsynth.run.rows import ROW_FILES
from popsynth.tables.words import holds_years

PRIVATE = "private"
MODEL = "model"
_USUAL = (*ROW_FILES, "fit.csv", "weights.csv", PRIVATE, RECORD_FILE)
_GIVEN = "ids"
_ARRAYS = ("cells", "targets", "row_of_zone")


@contextmanager
def building(out: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder whose contents become `out`'s, in place of an earlier run's."""
    if out.is_file():
        raise InputError(Problem("This is a file.", "Name a folder for the run.", str(out)))
    # An earlier run's file that is now an input is the planner's, and has to stay.
    planners = {file.name for file in inputs if file.parent.resolve() == out.resolve()}

    def earlier(names: Iterable[str]) -> set[str]:
        ours = set[str]()
        if (out / RECORD_FILE).exists():
            listed = {*RunRecord.load(out).files, PRIVATE, RECORD_FILE, REPORT_FILE} - planners
            ours = {path.name for path in out.iterdir()} & listed
        if taken := [name for name in names if name not in ours and (out / name).exists()]:
            cause = f"The folder holds {listing(taken)}, which this run would overwrite."
            raise InputError(Problem(cause, "Choose another folder.", str(out)))
        return ours

    with replacing(out, earlier, marker=RECORD_FILE) as folder:
        earlier(_USUAL)  # Refuses a clash before the run is made.
        yield folder


def save_pool(pool: Pool, folder: Path) -> None:
    folder.mkdir()
    names = ("sizes", "weights", "is_household", "areas", "donors")
    own = {name: getattr(pool, name) for name in names if getattr(pool, name) is not None}
    _save_frame(pd.DataFrame(own, copy=False), folder / "candidates.arrow")
    _save_frame(pool.households, folder / "households.arrow")
    _save_frame(pool.persons, folder / "persons.arrow")


def load_pool(folder: Path) -> Pool:
    own = feather.read_feather(folder / "candidates.arrow")
    return Pool(
        households=_load_frame(folder / "households.arrow", len(own)),
        persons=_load_frame(folder / "persons.arrow", own["sizes"].sum()),
        sizes=own["sizes"].to_numpy(),
        weights=own["weights"].to_numpy(),
        is_household=own["is_household"].to_numpy(),
        areas=own["areas"].array if "areas" in own else None,
        donors=own["donors"].array if "donors" in own else None,
    )


def save_slots(population: Population, folder: Path) -> None:
    np.save(folder / "slots.npy", population.slots)
    np.save(folder / "starts.npy", population.starts)
    if population.given:
        (folder / _GIVEN).mkdir()
        for part in fields(GivenIds):
            values = pa.table({part.name: getattr(population.given, part.name)})
            feather.write_feather(values, folder / _GIVEN / f"{part.name}.arrow")


def load_population(pool: Pool, geography: Geography, folder: Path) -> Population:
    slots, starts = (np.load(folder / f"{name}.npy") for name in ("slots", "starts"))
    files = (folder / _GIVEN / f"{part.name}.arrow" for part in fields(GivenIds))
    parts = (feather.read_table(file)[0].to_numpy() for file in files)
    given = GivenIds(*parts) if (folder / _GIVEN).exists() else None
    return Population(pool, geography, slots, starts, given)


def save_geography(geography: Geography, folder: Path) -> None:
    _save_frame(geography.columns, folder / "zones.arrow")
    rest = {
        "shares": geography.shares.tolist(),
        "sample_area": geography.sample_area,
        "year": None if geography.years is None else geography.years.name,
    }
    (folder / "zones.json").write_text(json.dumps(rest))


def load_geography(folder: Path) -> Geography:
    rest = json.loads((folder / "zones.json").read_bytes())
    zones = _load_frame(folder / "zones.arrow", len(rest["shares"]))
    # Format 1 kept the years as a last level, under no key of their own.
    year = rest.get("year", next((n for n in zones.columns[-1:] if holds_years(n, zones[n])), None))
    years = zones.pop(year) if year else None
    return Geography(zones, np.array(rest["shares"], float), rest["sample_area"], years)


def from_format_1(table: ControlTable, geography: Geography) -> ControlTable:
    """Take the year out of the rows' names. Format 1 wrote `0012 / 2030`, or just `2030`."""
    pairs = zip(table.zones, table.years(geography), strict=True)
    zones = (WHOLE if year and z == year else z.removesuffix(f" / {year}") for z, year in pairs)
    return replace(table, zones=tuple(zones))


def save_controls(tables: Sequence[ControlTable], achieved: Sequence[Floats], folder: Path) -> None:
    described = []
    arrays: dict[str, Floats | Ints] = {}
    for number, (table, totals) in enumerate(zip(tables, achieved, strict=True)):
        plain = {f.name: getattr(table, f.name) for f in fields(table) if f.name not in _ARRAYS}
        described.append(plain | {"cells": [vars(cell) for cell in table.cells]})
        arrays[f"targets{number}"] = table.targets
        arrays[f"rows{number}"] = table.row_of_zone
        arrays[f"achieved{number}"] = totals
    (folder / "controls.json").write_text(json.dumps(described, default=sorted))
    np.savez(folder / "controls.npz", allow_pickle=False, **arrays)


def load_controls(folder: Path) -> tuple[tuple[ControlTable, ...], tuple[Floats, ...]]:
    """The control tables, and what the run achieved in each."""
    tables, achieved = [], []
    with np.load(folder / "controls.npz") as arrays:
        for number, table in enumerate(json.loads((folder / "controls.json").read_bytes())):
            for cell in table["cells"]:
                cell["values"] = {name: frozenset(v) for name, v in cell["values"].items()}
            table |= {
                "cells": tuple(Cell(**cell) for cell in table["cells"]),
                "zones": tuple(table["zones"]),
                "targets": arrays[f"targets{number}"],
                "row_of_zone": arrays[f"rows{number}"],
            }
            tables.append(ControlTable(**table))
            achieved.append(arrays[f"achieved{number}"])
    return tuple(tables), tuple(achieved)


def _save_frame(frame: pd.DataFrame, path: Path) -> None:
    feather.write_feather(pa.table({name: pa.array(frame[name]) for name in frame.columns}), path)


def _load_frame(path: Path, rows: int) -> pd.DataFrame:
    """The row count is given because a frame with no columns does not keep it."""
    frame: pd.DataFrame = feather.read_feather(path)
    return frame if len(frame.columns) else pd.DataFrame(index=pd.RangeIndex(rows))
