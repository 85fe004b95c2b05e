"""Writing a run into an empty folder."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from popsynth.core.fit import coded_fit
from popsynth.core.metrics.rssz import zone_scores
from popsynth.errors import Problem, listing
from popsynth.files import digest
from popsynth.generators.methods import method_named
from popsynth.progress import Progress
from popsynth.run.change import CHANGE
from popsynth.run.record import FORMAT_VERSION, RECORD_FILE, RunRecord, digests_in, settings_of
from popsynth.run.rows import ROW_FILES, write_frame, write_population
from popsynth.run.storage import (
    MODEL,
    PRIVATE,
    save_controls,
    save_geography,
    save_pool,
    save_slots,
)
from popsynth.run.weights import (
    ZONE_WEIGHTS,
    too_many_zone_weights,
    weight_spread,
    write_zone_weights,
)
from popsynth.study import Study
from popsynth.tables.formulas import has_formulas

if TYPE_CHECKING:
    from popsynth.run.run import Run

RSSZ_FILE = "rssz.csv"
Writer = Callable[[Path, Study, Progress], list[Problem]]
"""Adds files to a run's folder, given the study as it is saved there, and returns any notes."""


def write_run(run: "Run", study: Study, folder: Path, progress: Progress) -> RunRecord:
    """Write the run under this study's format. Its record comes last, and marks it as finished."""
    private, names = folder / PRIVATE, study.input_names().values()
    with progress.stage("write", "Writing the files"):
        private.mkdir(0o700)
        saved = study.copy_to(private, run.contents)
        save_pool(run.sample, private / "sample")
        save_geography(run.geography, private)
        save_controls(run.controls, run.achieved, private)
        if run.change:
            run.change.save(private / CHANGE)
        if run.save_model:
            (private / MODEL).mkdir()
            run.save_model(private / MODEL)
        write_descriptions(run, folder)
        if run.has_population:
            _write_population(run, study, folder, progress)
        else:
            _write_weights(run, study, folder)
        notes = [note for write in run.writers for note in write(folder, saved, progress)]
        notes += formula_notes(run) if study.output_format == "csv" else []
        contents = contents_of(folder)
    changes = contents | {
        "format_version": FORMAT_VERSION,
        "inputs": {name: digest(private / "inputs" / name) for name in names},
        "settings": settings_of(study),
        "seconds": run.record.seconds | {"write": round(progress.seconds["write"], 3)},
        "problems": list(dict.fromkeys([*run.record.problems, *notes])),
    }
    (record := run.record.model_copy(update=changes)).save(folder)
    return record


def write_descriptions(run: "Run", folder: Path) -> None:
    """Write fit.csv and, if codes have labels, codebook.csv."""
    write_fit(run, folder)
    if len(codebook := run.schema.codebook()):
        write_frame(codebook, folder / "codebook.csv")


def write_fit(run: "Run", folder: Path) -> None:
    fit = coded_fit(run.controls, run.achieved, run.geography)
    write_frame(fit.drop(columns="table"), folder / "fit.csv")


def contents_of(folder: Path) -> dict[str, Any]:
    """Return a record's `files` and `digests` for all that is in this folder so far."""
    files = sorted({path.name for path in folder.iterdir()} - {PRIVATE, RECORD_FILE})
    return {"files": files, "digests": digests_in(folder, files)}


def formula_notes(run: "Run") -> list[Problem]:
    """Return a note that names the columns whose CSV labels were escaped as formulas."""
    frames = run.pool.households, run.pool.persons, run.geography.columns
    marked = [
        name
        for frame in frames
        for name, column in frame.items()
        if has_formulas([str(name), *column.cat.categories])
    ]
    cause = (
        f"In CSV files, some labels of {listing(marked)} have an apostrophe before them, as a "
        "spreadsheet would otherwise run them as formulas. Parquet files have them unchanged."
    )
    return [Problem(cause, severity="note")] if marked else []


def copy_other_files(record: RunRecord, source: Path, folder: Path, *_: object) -> list[Problem]:
    """Copy an opened run's further files, such as shifts.csv. It is that run's `Writer`."""
    for name in record.files:
        if name not in ROW_FILES and not (folder / name).exists():
            copy = shutil.copytree if (source / name).is_dir() else shutil.copyfile
            copy(source / name, folder / name)
    return []


def _write_population(run: "Run", study: Study, folder: Path, progress: Progress) -> None:
    population, private = run.population, folder / PRIVATE
    if population.pool is not run.sample:
        save_pool(population.pool, private / "pool")
    save_slots(population, private)
    if method_named(study.method).allocator == "rssz":
        write_frame(zone_scores(population, run.controls, run.achieved), folder / RSSZ_FILE)
    persons = max(population.person_count, 1)
    write_population(
        population, folder, study.output_format, lambda done: progress.update(done / persons)
    )


def _write_weights(run: "Run", study: Study, folder: Path) -> None:
    sample, level = run.sample, run.geography.sample_area
    np.save(folder / PRIVATE / "weights.npy", run.weights)
    columns = {
        "sample_id": sample.donors,
        **({} if level is None else {level: sample.areas}),
        "initial_weight": sample.weights,
        "weight": run.weights,
    }
    write_frame(pd.DataFrame(columns), folder / "weights.csv")
    write_frame(weight_spread(sample, run.weights), folder / "weights_summary.csv")
    geography = run.geography
    if geography.levels and len(geography) > 1 and not too_many_zone_weights(sample, geography):
        file = folder / f"{ZONE_WEIGHTS}.{study.output_format}"
        write_zone_weights(run.zone_weights, sample, geography, file)
