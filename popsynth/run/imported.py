"""A run of a population that another program made."""

import numpy as np

from popsynth.core.controls import Cell, ControlTable
from popsynth.core.geography import WHOLE
from popsynth.core.population import Population
from popsynth.errors import Problem
from popsynth.inputs.existing import read_existing
from popsynth.progress import Progress
from popsynth.run.run import Run
from popsynth.study import Study


def imported_run(study: Study, progress: Progress) -> Run:
    """Read a population as a run. It is its own sample, so newcomers are copies of its people."""
    notes = []
    if study.controls or study.size:
        cause = "An import takes the population as it is, so the controls are not used."
        notes.append(
            Problem(cause, "To judge it by them, give them as references.", "", "", "warning")
        )
    with progress.stage("read", "Reading the population"):
        population, study, problems, _ = read_existing(study.updated(controls=[], size=None))
        contents = {file: file.read_bytes() for file in study.files}
    table = _own_counts(population)
    fitted = (table,), (table.targets,)
    pool, geography = population.pool, population.geography
    run = Run.of(study, pool, geography, population, fitted, [*notes, *problems], progress)
    run.contents = contents
    return run


def _own_counts(population: Population) -> ControlTable:
    """Return each zone's size as a control table, which gives scenarios a starting point."""
    pool, geography = population.pool, population.geography
    counts = population.sum_by_zone(pool.is_household * 1 if pool.has_households else pool.sizes)
    rows, zones = geography.rows_by(geography.levels[:1])
    targets = np.bincount(rows, counts, len(zones)).astype(float)[:, None]
    level, name = next(iter(geography.levels), WHOLE), f"{pool.unit} as imported"
    return ControlTable(name, level, pool.unit, (Cell(name),), zones, targets, rows)


def with_import_as_sample(base: Study, study: Study) -> Study:
    """Give a study that changes an import's zones, and has no sample, that population as one."""
    if study.is_import:
        study = study.updated(method=Study().method)
    if study.sample.persons or study.sample.households or not base.rests_on_import:
        return study
    geography = dict(base.geography) | study.geography.model_dump(exclude_defaults=True)
    return study.updated(sample=dict(base.sample), geography=geography)
