"""Writing a run's results into its folder."""

import platform
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from popsynth import __version__
from popsynth.core.arrays import Floats
from popsynth.core.controls import ControlTable
from popsynth.core.fit import fit_table
from popsynth.core.geography import Geography
from popsynth.core.metrics.rssz import is_scored, zone_scores
from popsynth.core.pool import Pool
from popsynth.core.population import Population
from popsynth.errors import Problem
from popsynth.files import digest
from popsynth.generators.methods import method_named
from popsynth.inputs.controls.raw import zone_levels
from popsynth.progress import Progress
from popsynth.run.record import RECORD_FILE, STAGES, RunRecord
from popsynth.run.rows import write_frame, write_rows
from popsynth.run.run import Run
from popsynth.run.storage import PRIVATE, save_controls, save_geography, save_pool
from popsynth.study import Study

RSSZ_FILE = "rssz.csv"
_LIBRARIES = ("numpy", "pandas", "pyarrow", "numba", "scipy", "torch")


def write_population(
    folder: Path,
    study: Study,
    sample: Pool,
    population: Population,
    controls: Sequence[ControlTable],
    totals: Sequence[Floats],
    progress: Progress,
) -> None:
    private, persons = folder / PRIVATE, max(population.person_count, 1)
    _write_common(folder, sample, population.geography, controls, totals)
    if population.pool is not sample:
        save_pool(population.pool, private / "pool")
    np.save(private / "slots.npy", population.slots)
    np.save(private / "starts.npy", population.starts)
    if method_named(study.method).allocator == "rssz":
        write_frame(zone_scores(population, controls, totals), folder / RSSZ_FILE)
    write_rows(
        population.batches(),
        folder,
        study.output_format,
        lambda done: progress.update(done / persons),
    )


def write_weights(
    folder: Path,
    sample: Pool,
    geography: Geography,
    controls: Sequence[ControlTable],
    weights: Floats,
    totals: Sequence[Floats],
) -> None:
    _write_common(folder, sample, geography, controls, totals)
    np.save(folder / PRIVATE / "weights.npy", weights)
    area = {} if geography.sample_area is None else {geography.sample_area: sample.areas}
    columns = {
        "sample_id": sample.donors,
        **area,
        "initial_weight": sample.weights,
        "weight": weights,
    }
    write_frame(pd.DataFrame(columns), folder / "weights.csv")


def describe(folder: Path, study: Study, problems: Iterable[Problem], progress: Progress) -> Run:
    """The run in `folder` as it stands. Saving its record is what marks it as finished."""
    inputs = folder / PRIVATE / "inputs"
    names = {file: file.relative_to(inputs).as_posix() for file in study.files}
    draft = Run(folder, RunRecord.model_construct())  # type: ignore[call-arg]
    # Sums of money would drown out the counts, so they are in the error only if there is no other.
    fitted = zip(draft.controls, draft.achieved, strict=True)
    counted = list(filter(is_scored, draft.controls)) or draft.controls
    given = [(table.targets, totals) for table, totals in fitted if table in counted]
    levels = zone_levels(draft.geography)
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    record = RunRecord(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        method=study.method,
        seed=study.seed,
        inputs={name: digest(file) for file, name in names.items()},
        settings=study.with_paths(lambda file: Path(names[file])).model_dump(mode="json"),
        versions={"popsynth": __version__, "python": platform.python_version(), **loaded},
        device=progress.device,
        seconds={stage: round(progress.seconds.get(stage, 0.0), 3) for stage in STAGES},
        zones=draft.geography.zones[levels[0]].nunique() if levels else 1,
        households=round(float(draft.copies @ draft.pool.is_household)),
        persons=round(float(draft.copies @ draft.pool.sizes)),
        control_error=sum(np.nansum(np.abs(totals - targets)) for targets, totals in given),
        control_total=sum(np.nansum(targets) for targets, _ in given),
        problems=[Problem(p.cause, p.remedy, p.file, p.place, p.severity) for p in problems],
        curves=[dict(point) for point in progress.curves],
        files=sorted({path.name for path in folder.iterdir()} - {PRIVATE, RECORD_FILE}),
    )
    return Run(folder, record)


def _write_common(
    folder: Path,
    sample: Pool,
    geography: Geography,
    controls: Sequence[ControlTable],
    totals: Sequence[Floats],
) -> None:
    save_pool(sample, folder / PRIVATE / "sample")
    save_geography(geography, folder / PRIVATE)
    save_controls(controls, totals, folder / PRIVATE)
    write_frame(fit_table(controls, totals).drop(columns="table"), folder / "fit.csv")
