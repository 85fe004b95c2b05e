"""The disclosure risk of a run, as it is or as it would be shared."""

from collections.abc import Callable, Mapping, Sequence

from popsynth.errors import InputError, Problem
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.sharing.coarsening import Coarsening
from popsynth.validation.disclosure import Measures, Risk, assess, exposure_of, trial_of
from popsynth.validation.disclosure.exposure import CannotMeasureError
from popsynth.validation.disclosure.risk import is_copied


def measure_risk(
    run: Run,
    *,
    sensitive: str | None = None,
    known: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    bands: Mapping[str, Sequence[float]] = {},
    merge: Mapping[str, Mapping[str, Sequence[str]]] = {},
    trial: Run | None = None,
    progress: Progress | None = None,
) -> Risk:
    """Measure what a population gives away about the respondents, beside what chance gives.

    The run is made again without a fifth of the survey, so a trained method trains again.

    Parameters
    ----------
    run
        The run, saved or not.
    sensitive, known
        The attribute that someone would want to infer, and those that they know beside the place.
        The defaults are income, and age and sex.
    drop, bands, merge
        As for `share`.
    trial
        The run without those respondents, from `trial_of`, if it has been made already.
    progress
        For watching or cancelling from another thread.

    Returns
    -------
    Risk
        Its `finding` is "none", "some", "high" or "full", and `table()` lists the measures.

    Examples
    --------
    >>> measure_risk(run).finding
    'full'
    """
    coarsening = checked_choices(run, sensitive, known, drop=drop, bands=bands, merge=merge)
    return risk_of(run, measures_of(run, trial, coarsening, progress), sensitive, known)


def checked_choices(
    run: Run, sensitive: str | None, known: Sequence[str] | None, **asked: object
) -> Coarsening:
    """Return the coarsening that is asked for. A wrong name is refused before any long work."""
    asked["drop"] = [drop] if isinstance(drop := asked["drop"], str) else drop
    coarsening = Coarsening.checked(asked).fitted_to(run)
    names = [run.pool.attribute(own).name for own in filter(None, [sensitive, *(known or ())])]
    for name in names:
        if name in coarsening.drop:
            cause = f"{name} is left out, so it can be neither known nor inferred."
            raise InputError(Problem(cause, "Name another attribute."))
    if sensitive and names[0] in names[1:]:
        raise InputError(Problem(f"{names[0]} cannot be both known and sensitive."))
    return coarsening


def measures_of(
    run: Run, trial: Run | None, coarsening: Coarsening, progress: Progress | None = None
) -> Measures:
    trial = trial or trial_of(run, progress or Progress())
    return Measures(coarsening.of_exposure(exposure_of(run, trial), trial.geography))


def risk_of(
    run: Run, measures: Measures, sensitive: str | None = None, known: Sequence[str] | None = None
) -> Risk:
    return assess(measures, sensitive, known, copies=is_copied(run))


def risk_or_reason(measure: Callable[[], Risk]) -> Risk | Problem:
    """Return the risk or, so that a report can still be written, why it cannot be measured."""
    try:
        return measure()
    except CannotMeasureError as error:
        return error.problems[0]
    except InputError:
        # Its words may quote the sample.
        return Problem("The population cannot be made again without a fifth of the survey.")
