"""From tables to a projection."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from popsynth.errors import Problem, collecting, raise_errors, warn_of
from popsynth.progress import Progress
from popsynth.projection.backtest import backtest, region_misses
from popsynth.projection.cohorts import Cohorts, Model
from popsynth.projection.history import Counts, History, read_history
from popsynth.projection.plans import Plans, read_plans
from popsynth.projection.region import Region, read_region
from popsynth.projection.result import Projection, check_years
from popsynth.projection.settings import MAX_YEARS_AHEAD, ProjectionSettings
from popsynth.projection.uncertainty import Uncertainty

_MAX_ZONES_TESTED = 3000


def project(
    history: Any, years: int | Sequence[int] = (), *, progress: Progress | None = None, **more: Any
) -> Projection:
    """Project each zone's people by age and sex, and test the method on the same history.

    Parameters
    ----------
    history
        Age by sex by zone in past years: a path or a DataFrame, or a list with one a year.
    years
        Up to 30 after the history's last. The default is every fifth.
    progress
        For watching or cancelling from another thread.
    **more
        The tables `regional`, `capacity` and `migration`, and other keys of projection.toml.

    Returns
    -------
    Projection
        With its `table`, `controls()`, `backtest.scores` and `summary()`.

    Examples
    --------
    >>> from popsynth.demo.history import simulated_history
    >>> projection = popsynth.project(simulated_history(), 2040)
    >>> projection.table.columns.tolist()
    ['zone', 'year', 'age', 'sex', 'count', 'low', 'high']
    """
    tables = list(history) if isinstance(history, list | tuple) else [history]
    settings = more | {"history": tables, "years": np.atleast_1d(years).tolist()}
    made = make_projection(ProjectionSettings.checked(settings), progress)
    warn_of(made.problems)
    return made


def make_projection(settings: ProjectionSettings, progress: Progress | None = None) -> Projection:
    """Every question about the tables is raised before any of the work."""
    progress = progress or Progress()
    with progress.stage("read", "Reading the tables"):
        history = read_history(settings)
        launch, problems = history.launch, list(history.problems)
        last = launch + MAX_YEARS_AHEAD
        years = sorted({*settings.years}) or list(range(launch + 5, last + 1, 5))
        cohorts = Cohorts(history.step, tuple(history.mothers))
        with collecting(problems):
            check_years(years, launch, last)
        with collecting(problems):
            region = read_region(history, cohorts, settings, problems)
        with collecting(problems):
            plans = read_plans(history, settings, problems)
        raise_errors(problems)
        region = _until_full(region, plans, history, years[-1], problems)

    with progress.stage("train", "Testing on the history"):
        has_trend, shape = launch - history.step in history.counts, history.counts[launch].shape
        standard = Uncertainty.standard(*shape[1:], has_trend=has_trend)
        learner = Model(cohorts, _sampled(history, problems))
        tested = backtest(learner, standard, progress.update)
        uncertainty = standard.fitted(tested.misses) if tested.misses else standard
        coefficients = learner.coefficients(launch)

    with progress.stage("generate", "Projecting"):
        ends, steps = range(launch, years[-1] + history.step, history.step)[1:], {}
        regions = [region.people[year - launch] for year in ends]
        made = Model(cohorts, history.counts).project(launch, regions, coefficients, plans.adjusted)
        for year, people in zip(ends, made, strict=True):
            steps[year] = people
            progress.update(len(steps) / len(ends))
    return Projection(
        history,
        years,
        {launch: history.counts[launch]} | steps,
        region,
        plans,
        uncertainty.in_region(region, list(region_misses(history.counts, cohorts))),
        tested,
        list(dict.fromkeys([*_warnings(history, region, years, has_trend=has_trend), *problems])),
        settings.files,
    )


def _until_full(
    region: Region, plans: Plans, history: History, last: int, problems: list[Problem]
) -> Region:
    """The region's own trend stops where its zones are full. Given figures are never changed."""
    most = plans.ceilings[history.counts[history.launch].any(axis=(1, 2))].sum()
    factors = np.minimum(most / region.people.sum(axis=(1, 2)), 1)
    factors[: region.given_until + 1] = 1
    if (full := factors[: last - history.launch + 1] < 1).any():
        cause = f"Every zone is full from {history.launch + full.argmax()}, so growth stops there."
        problems.append(Problem(cause, file=plans.file, severity="warning"))
    return replace(region, people=region.people * factors[:, None, None])


def _sampled(history: History, problems: list[Problem]) -> Counts:
    """More zones would take longer and teach no more. They are taken evenly, in order of size."""
    if len(history.zones) <= _MAX_ZONES_TESTED:
        return history.counts
    order = np.argsort(history.counts[history.launch].sum(axis=(1, 2)), kind="stable")
    zones = order[
        ((np.arange(_MAX_ZONES_TESTED) + 0.5) * len(order) / _MAX_ZONES_TESTED).astype(int)
    ]
    cause = f"The method learnt from {len(zones):,} zones of all sizes, and was tested on those."
    problems.append(Problem(cause, severity="note"))
    return {year: own[zones] for year, own in history.counts.items()}


def _warnings(
    history: History, region: Region, years: list[int], *, has_trend: bool
) -> list[Problem]:
    found, until = [], history.launch + region.given_until
    if not has_trend:
        cause = (
            f"There is no year five or more before {history.launch}, so every zone ages at the "
            "region's rates. That leaves out all moves between zones: a student quarter grows old, "
            "and a growing suburb stops."
        )
        found.append(Problem(cause, "Add an earlier census.", severity="warning"))
    if region.given_until and years[-1] > until:
        cause = f"The regional figures end in {until}. After that the region follows its own trend."
        found.append(Problem(cause, severity="note"))
    return found
