"""A run's files for the browser: whole, or an area at a time when that would be too big."""

from pathlib import Path

import numpy as np
import pandas as pd

from popsynth.arrays import Bools, starts_of
from popsynth.export.archive import files_in, zipped
from popsynth.files import scratch
from popsynth.population import Population
from popsynth.run import Run
from popsynth.run.record import RECORD_FILE
from popsynth.run.rows import write_rows

# A download is held in memory. This many values are some 400 MB of CSV, and 60 MB zipped.
MOST_VALUES = 80_000_000
MOST_BYTES = 500 * 2**20


def fits_browser(run: Run, persons: int) -> bool:
    """Whether this many of the run's persons, with their households, make one download."""
    return persons * (len(run.pool.attributes) + len(run.geography.levels) + 3) <= MOST_VALUES


def persons_by_area(run: Run, level: str) -> "pd.Series[int]":
    population = run.population
    persons = pd.Series(population.counts @ population.pool.sizes)
    return persons.groupby(run.geography.zones[level], observed=True).sum()


def run_zip(run: Run, suffix: str) -> bytes:
    """All that the run wrote but private/, with the population as `csv` or `parquet`."""
    run.require_files()
    public = {*run.record.files, RECORD_FILE}
    files = {n: file for n, file in files_in(run.folder).items() if n.split("/")[0] in public}
    written = run.study.output_format
    if suffix == written or not run.has_population:
        return zipped(files)
    for stem in ("households", "persons"):
        files.pop(f"{stem}.{written}", None)
    return _with_rows(run.population, suffix, files)


def area_zip(run: Run, suffix: str, level: str, area: str) -> bytes:
    """The households and persons of one area, under the ids that they have in the whole."""
    inside = (run.geography.zones[level] == area).to_numpy()
    return _with_rows(in_zones(run.population, inside), suffix, {})


def in_zones(population: Population, zones: Bools) -> Population:
    """Those who live in these zones, under the ids that they have in the whole."""
    sizes = np.diff(population.starts)
    slots = population.slots[np.repeat(zones, sizes)]
    return Population(population.pool, population.geography, slots, starts_of(sizes * zones))


def _with_rows(population: Population, suffix: str, files: dict[str, Path]) -> bytes:
    with scratch() as folder:
        write_rows(population.batches(), folder, suffix, lambda _: None)
        return zipped(files_in(folder) | files)
