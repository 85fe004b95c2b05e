"""What disclosure is measured on: a population, the respondents it was made from, and others."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from popsynth.core.arrays import Bools
from popsynth.core.pool import Pool
from popsynth.errors import InputError, Problem
from popsynth.inputs import load
from popsynth.inputs.sample.preparation import is_held_out
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.validation.trials import HELD_OUT, make_trial

MIN_HELD_OUT = 20
_TOO_SMALL = "The sample is too small to hold respondents out."
_TRIAL_MODELS = "trial"


class CannotMeasureError(InputError):
    """The risk cannot be measured. The message quotes no record, so a report may show it."""


@dataclass(frozen=True, eq=False, repr=False)
class Exposure:
    respondents: Pool
    is_held_out: Bools
    """For each of `respondents`, whether the method never saw it."""
    made: Pool
    """The population's distinct households or persons, each weighing its number of copies."""
    place: str = ""
    """The level of both pools' `areas`, if they have any."""


def why_unmeasurable(run: Run) -> str:
    """Why the run's risk cannot be measured, or "" if it can. It needs no trial."""
    if not run.has_sample:
        return "This population came without its survey. Its owner's figures are in risk.html."
    if run.study.rests_on_import:
        return "This population was made by another program, so no respondent can be held out."
    if not run.has_survey:
        return "This population was made from tables alone, so it has no respondents to disclose."
    if not run.has_population:
        return "This run holds the survey's own records, with new weights."
    is_enough = run.study.preparation.hold_out or _held(run.sample, HELD_OUT).sum() >= MIN_HELD_OUT
    return "" if is_enough else _TOO_SMALL


def trial_of(run: Run, progress: Progress, models: Path | None = None) -> Run:
    """The run made again without some respondents, or itself if its study held some out.

    A saved run keeps the trial's model, so that it is trained only once.
    """
    if reason := why_unmeasurable(run):
        raise CannotMeasureError(Problem(reason))
    if run.study.preparation.hold_out:
        return run
    models = models or (run.private / _TRIAL_MODELS if run.is_saved else None)
    return make_trial(run.study, progress, models)


def exposure_of(run: Run, trial: Run) -> Exposure:
    """The trial's population, and the respondents who could have been used for it.

    Those are the ones in the study's sample areas who have a weight.
    """
    if reason := why_unmeasurable(run):
        raise CannotMeasureError(Problem(reason))
    sample, geography = run.sample, trial.geography
    if run.study.preparation.hold_out:
        whole = run.study.updated(preparation={"hold_out": None})
        sample = load(whole).sample
    if {*sample.attributes} - {*trial.pool.attributes}:
        cause = "The survey is now read with other attributes than this run was made with."
        raise CannotMeasureError(Problem(cause, "Make the run again."))
    could_be_used = sample.weights > 0
    has_place = geography.sample_area and sample.areas is not None and trial.pool.areas is not None
    if sample.areas is not None and geography.sample_area:
        could_be_used &= np.isin(sample.areas.codes, geography.areas_in(sample.areas))
    sample = sample.take(np.flatnonzero(could_be_used))
    held = _held(sample, trial.study.preparation.hold_out or 0)
    if min(held.sum(), (~held).sum()) < MIN_HELD_OUT:
        raise CannotMeasureError(Problem(_TOO_SMALL))
    made = replace(trial.pool, weights=trial.copies).take(np.flatnonzero(trial.copies))
    if not len(made):
        raise CannotMeasureError(
            Problem("Nobody lives in this run, so there is nothing to measure.")
        )
    return Exposure(sample, held, made, str(geography.sample_area) if has_place else "")


def _held(sample: Pool, share: float) -> Bools:
    return is_held_out(sample, share) & (sample.weights > 0)
