"""The zones that a run left as its base made them, which the base's controls still judge."""

from dataclasses import replace

import numpy as np

from popsynth.core.arrays import Bools
from popsynth.core.controls import ControlTable, rows_of
from popsynth.core.fit import achieved_in
from popsynth.inputs import load
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.repopulate import chosen_zones, joined
from popsynth.study import Study


def unchanged_part(run: Run) -> Run | None:
    """The zones that were never changed, as a run of the study that first made them.

    It is None if every zone changed, or if that study is unknown or is a scenario.
    """
    study, kept = run.study, np.ones(len(run.geography), bool)
    while study.repopulate:
        if study.base is None or study.base.scenarios:
            return None
        kept &= ~_changed_by(study, run)
        study = study.base
    if not kept.any():
        return None
    inputs, progress = load(study), Progress()
    _, numbers = joined(run.geography, inputs.geography)
    population = run.population.in_zones(kept)
    tables = []
    for table in inputs.controls:
        row_of_zone = np.full(len(kept), -1)
        row_of_zone[numbers] = table.row_of_zone
        tables.append(_on_kept(replace(table, row_of_zone=row_of_zone), kept))
    fitted = tuple(tables), tuple(achieved_in(population, tables, progress.check))
    return Run.of(study, run.sample, run.geography, population, fitted, (), progress)


def _changed_by(study: Study, run: Run) -> Bools:
    assert study.repopulate is not None
    inputs, changed = load(study), np.zeros(len(run.geography), bool)
    changed[joined(run.geography, inputs.geography)[1]] = chosen_zones(inputs, study.repopulate)
    return changed


def _on_kept(table: ControlTable, kept: Bools) -> ControlTable:
    """The table's rows for unchanged zones. A wider zone drops out if any part changed."""
    targets = table.targets.astype(float)
    targets[table.rows_in(~kept)] = np.nan
    return rows_of(replace(table, targets=targets), kept)
