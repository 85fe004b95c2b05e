"""Writing a run into an empty folder."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from popsynth.core.metrics.rssz import zone_scores
from popsynth.errors import Problem
from popsynth.files import digest
from popsynth.generators.methods import method_named
from popsynth.progress import Progress
from popsynth.run.digests import digests_in
from popsynth.run.record import FORMAT_VERSION, RECORD_FILE, RunRecord, settings_of
from popsynth.run.rows import ROW_FILES, write_frame, write_population
from popsynth.run.storage import MODEL, PRIVATE, save_controls, save_geography, save_pool
from popsynth.run.weights import weight_spread
from popsynth.study import Study

if TYPE_CHECKING:
    from popsynth.run.run import Run

RSSZ_FILE = "rssz.csv"
Writer = Callable[[Path, Study, Progress], list[Problem]]
"""Adds files to a run's folder, given the study as it is saved there, and returns any notes."""


def write_run(run: "Run", study: Study, folder: Path, progress: Progress) -> RunRecord:
    """Write the run under this study's format. Its record comes last, and marks it as finished."""
    private, names = folder / PRIVATE, study.input_names().values()
    with progress.stage("write", "Writing the files"):
        saved = study.copy_to(private, run.contents)
        save_pool(run.sample, private / "sample")
        save_geography(run.geography, private)
        save_controls(run.controls, run.achieved, private)
        if run.save_model:
            (private / MODEL).mkdir()
            run.save_model(private / MODEL)
        write_frame(run.fit.drop(columns="table"), folder / "fit.csv")
        if len(codebook := run.schema.codebook()):
            write_frame(codebook, folder / "codebook.csv")
        if run.has_population:
            _write_population(run, study, folder, progress)
        else:
            _write_weights(run, folder)
        notes = [note for write in run.writers for note in write(folder, saved, progress)]
        files = sorted({path.name for path in folder.iterdir()} - {PRIVATE, RECORD_FILE})
        digests = digests_in(folder, files)
    changes = {
        "format_version": FORMAT_VERSION,
        "inputs": {name: digest(private / "inputs" / name) for name in names},
        "settings": settings_of(study),
        "seconds": run.record.seconds | {"write": round(progress.seconds["write"], 3)},
        "problems": list(dict.fromkeys([*run.record.problems, *notes])),
        "files": files,
        "digests": digests,
    }
    (record := run.record.model_copy(update=changes)).save(folder)
    return record


def copy_other_files(record: RunRecord, source: Path, folder: Path, *_: object) -> list[Problem]:
    """The `Writer` of a run that was opened: what else its folder has, such as shifts.csv."""
    for name in record.files:
        if name not in ROW_FILES and not (folder / name).exists():
            copy = shutil.copytree if (source / name).is_dir() else shutil.copyfile
            copy(source / name, folder / name)
    return []


def _write_population(run: "Run", study: Study, folder: Path, progress: Progress) -> None:
    population, private = run.population, folder / PRIVATE
    if population.pool is not run.sample:
        save_pool(population.pool, private / "pool")
    np.save(private / "slots.npy", population.slots)
    np.save(private / "starts.npy", population.starts)
    if method_named(study.method).allocator == "rssz":
        write_frame(zone_scores(population, run.controls, run.achieved), folder / RSSZ_FILE)
    persons = max(population.person_count, 1)
    write_population(
        population, folder, study.output_format, lambda done: progress.update(done / persons)
    )


def _write_weights(run: "Run", folder: Path) -> None:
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
