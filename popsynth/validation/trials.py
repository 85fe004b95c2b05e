"""Trials: a run made again without some of the sample, to be judged on the records it never saw.

Against the sample that it learnt from, a method that copies would always win.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from popsynth.errors import InputError, Problem
from popsynth.inputs.sample.preparation import is_held_out
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.builder import RunBuilder
from popsynth.study import Study
from popsynth.validation.comparison import Comparison
from popsynth.validation.reference import Reference
from popsynth.validation.validation import Validation

HELD_OUT = 0.2
_MIN_RECORDS = 20
_REMEDY = "Give a survey or a zonal table as a reference."


def trial_study(study: Study) -> Study:
    """The study with some records held out, and no base run or scenario, which saw them."""
    return study.updated(
        preparation={"hold_out": HELD_OUT}, base=None, repopulate=None, scenarios=[]
    )


def make_trial(study: Study, progress: Progress, models: Path | None = None) -> Run:
    """Make the trial in memory. It issues no warnings, since the run has given them."""
    return RunBuilder(trial_study(study), progress, models).build()


def held_out(runs: Mapping[str, Validation]) -> Reference:
    """The held-out records as a reference.

    They are raked to the controls, so that a run gains nothing by missing those.
    """
    made = [validation.run for validation in runs.values()]
    if not all(run.has_survey for run in made):
        raise InputError(Problem("There is no sample to hold records out from.", _REMEDY))
    if len({(len(run.sample.persons), frozenset(run.sample.attributes)) for run in made}) > 1:
        raise InputError(Problem("These runs were made from different samples.", _REMEDY))
    pool = next(iter(runs.values())).reference("reweighted").pool
    held = np.flatnonzero(is_held_out(pool, HELD_OUT) & (pool.weights > 0))
    if len(held) < _MIN_RECORDS:
        raise InputError(Problem("The sample is too small to hold records out.", _REMEDY))
    return Reference(f"{len(held):,} held-out sample records", "survey", pool.take(held))


def against(trial: Run, records: Reference) -> Comparison:
    return Comparison(trial, records, records.units[0])
