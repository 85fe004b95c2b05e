"""Zips for the browser: a run's files, whole or by area, and a study with its inputs."""

import io
import shutil
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO

import pandas as pd

from popsynth.errors import InputError, Problem, listing
from popsynth.files import scratch
from popsynth.populationsim.outputs import write_outputs
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.rows import ROW_FILES, write_frame, write_population
from popsynth.run.shared import read_as_written
from popsynth.run.write import RSSZ_FILE, contents_of, write_descriptions
from popsynth.scenarios.result import ADDED, REMOVED, SHIFTS_FILE
from popsynth.sharing.screening import (
    Screen,
    screened,
    screened_rows,
    without_ids,
    without_references,
)
from popsynth.study.study import STUDY_FILE, Study
from popsynth.tables.unzip import unzip

# A download is held in memory. This many values are some 400 MB of CSV, and 60 MB zipped.
MAX_VALUES = 80_000_000
MAX_BYTES = 500 * 2**20
_REMEDY = "Use a run's study bundle, as it was downloaded."


def fits_browser(run: Run, persons: int) -> bool:
    """Whether this many of the run's persons, with their households, make one download."""
    return persons * (len(run.pool.attributes) + len(run.geography.levels) + 3) <= MAX_VALUES


def persons_by_area(run: Run, level: str) -> "pd.Series[int]":
    persons = pd.Series(run.population.sum_by_zone(run.pool.sizes))
    return persons.groupby(run.geography.zones[level], observed=True).sum()


def run_zip(run: Run, suffix: str) -> bytes:
    """Zip the run's folder without private/, with the population as `csv` or `parquet`.

    A confidential sample's population is screened. Its weights are not: they are for its owner.
    """
    run.require_files()
    with scratch() as folder:
        if run.is_confidential and run.has_population:
            _write_screened(run, folder, suffix)
            return zipped(folder)
        files, written = _files_under(run, run.record.files), run.study.output_format
        if run.has_population and suffix != written:
            files = {name: file for name, file in files.items() if name not in ROW_FILES}
            write_population(run.population, folder, suffix)
        without_references(run).save(folder)
        return zipped(files | files_in(folder))


def area_zip(run: Run, suffix: str, level: str, area: str) -> bytes:
    """Zip the households and persons of one area, with the ids that they have in the run."""
    inside = (run.geography.zones[level] == area).to_numpy()
    population = without_ids(screened(run).population) if run.is_confidential else run.population
    with scratch() as folder:
        write_population(population.in_zones(inside), folder, suffix)
        return zipped(folder)


def changes_zip(run: Run) -> bytes:
    """Zip the rows that a scenario added and removed."""
    if not run.is_confidential:
        return zipped(_files_under(run, (ADDED, REMOVED)))
    with scratch() as folder:
        _write_changes(run, folder)
        return zipped(folder)


def _files_under(run: Run, names: Collection[str]) -> dict[str, Path]:
    return {n: file for n, file in files_in(run.folder).items() if n.split("/")[0] in names}


def _write_changes(run: Run, folder: Path) -> None:
    for name, file in _files_under(run, (ADDED, REMOVED)).items():
        rows = (
            read_as_written(file)
            if file.suffix == ".csv"
            else pd.read_parquet(file, dtype_backend="numpy_nullable")
        )
        (folder / name).parent.mkdir(exist_ok=True)
        write_frame(screened_rows(run, rows), folder / name)


def _write_screened(run: Run, folder: Path, suffix: str) -> None:
    """Write only the files that are known to be safe, so that a new kind cannot slip through."""
    passed = screened(run)
    passed.population = without_ids(passed.population)
    passed.pool = passed.population.pool
    write_population(passed.population, folder, suffix)
    write_descriptions(passed, folder)
    if RSSZ_FILE in run.record.files:
        shutil.copyfile(run.folder / RSSZ_FILE, folder / RSSZ_FILE)
    if SHIFTS_FILE in run.record.files:
        shifts = read_as_written(run.folder / SHIFTS_FILE)
        write_frame(Screen.of(run).rows(shifts, "attribute", "category"), folder / SHIFTS_FILE)
    _write_changes(run, folder)
    write_outputs(passed, None, folder, run.study, Progress())
    passed.record.model_copy(update=contents_of(folder)).save(folder)


def files_in(folder: Path) -> dict[str, Path]:
    """Every file under a folder, by its relative name."""
    files = filter(Path.is_file, sorted(folder.rglob("*")))
    return {file.relative_to(folder).as_posix(): file for file in files}


def zipped(files: Path | Mapping[str, Path]) -> bytes:
    """A zip of a folder, or of files under the given names."""
    buffer = io.BytesIO()
    # The fastest level packs a population nearly as tightly, and someone is waiting.
    with zipfile.ZipFile(
        buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for name, file in (files_in(files) if isinstance(files, Path) else files).items():
            archive.write(file, name)
    return buffer.getvalue()


def make_bundle(study: Study) -> bytes:
    with scratch() as folder:
        study.copy_to(folder)
        return zipped(folder)


def open_bundle(bundle: IO[bytes], name: str, folder: Path) -> Study:
    """Unpack a bundle into `folder` and return its study, which names no file outside it."""
    unzip(bundle, name, folder, _REMEDY)
    # Someone who unpacks a bundle and zips it again often adds a folder around it.
    found = sorted(folder.rglob(STUDY_FILE), key=lambda path: len(path.parts))
    if not found:
        raise InputError(Problem(f"It holds no {STUDY_FILE}.", _REMEDY, name))
    study = Study.load(found[0], confined=True)
    if absent := [file.name for file in study.files if not file.is_file()]:
        cause = f"Its {STUDY_FILE} names {listing(absent)}, which it does not hold."
        raise InputError(Problem(cause, _REMEDY, name))
    return study
