"""Reads the tables, tests the method and makes the projection."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from popsynth.errors import Problem, collecting, raise_errors, warn_of
from popsynth.progress import Progress
from popsynth.projection.backtest import backtest, region_hindcasts
from popsynth.projection.cohorts import CohortModel
from popsynth.projection.history import ZoneHistory, read_history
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
    """Make a projection. Any question about the tables is raised before the work starts."""
    progress = progress or Progress()
    with progress.stage("read", "Reading the tables"):
        history = read_history(settings)
        launch, problems = history.launch, list(history.problems)
        last = launch + MAX_YEARS_AHEAD
        years = sorted({*settings.years}) or list(range(launch + 5, last + 1, 5))
        with collecting(problems):
            check_years(years, launch, last)
        with collecting(problems):
            region = read_region(history, settings, problems)
        with collecting(problems):
            plans = read_plans(history, settings, problems)
        raise_errors(problems)
        region = _capped_region(region, plans, history, years[-1], problems)

    with progress.stage("train", "Testing on the history"):
        _, sexes, bands = history.counts[launch].shape
        standard = Uncertainty.standard(sexes, bands, has_trend=history.has_trend)
        learner = CohortModel(_sampled(history, problems))
        tested = backtest(learner, standard, progress.update)
        uncertainty = standard.fitted(tested.hindcasts) if tested.hindcasts else standard
        coefficients = learner.coefficients(launch)

    with progress.stage("generate", "Projecting"):
        ends, steps = range(launch, years[-1] + history.step, history.step)[1:], {}
        regions = [region.people[year - launch] for year in ends]
        made = CohortModel(history).project(launch, regions, coefficients, plans.adjusted)
        for year, people in zip(ends, made, strict=True):
            steps[year] = people
            progress.update(len(steps) / len(ends))
    return Projection(
        history,
        years,
        {launch: history.counts[launch]} | steps,
        region,
        plans,
        uncertainty.in_region(region, list(region_hindcasts(history))),
        tested,
        list(dict.fromkeys([*_warnings(history, region, years), *problems])),
        settings.files,
    )


def _capped_region(
    region: Region, plans: Plans, history: ZoneHistory, last: int, problems: list[Problem]
) -> Region:
    """Stop the region's own trend once its zones are full. Given figures never change."""
    most = plans.ceilings[history.counts[history.launch].any(axis=(1, 2))].sum()
    factors = np.minimum(most / region.people.sum(axis=(1, 2)), 1)
    factors[: region.given_until + 1] = 1
    if (full := factors[: last - history.launch + 1] < 1).any():
        cause = f"Every zone is full from {history.launch + full.argmax()}, so growth stops there."
        problems.append(Problem(cause, file=plans.file, severity="warning"))
    return replace(region, people=region.people * factors[:, None, None])


def _sampled(history: ZoneHistory, problems: list[Problem]) -> ZoneHistory:
    """Thin a large history to an even sample of zones by size, since more teach no more."""
    if len(history.zones) <= _MAX_ZONES_TESTED:
        return history
    order = np.argsort(history.counts[history.launch].sum(axis=(1, 2)), kind="stable")
    zones = order[
        ((np.arange(_MAX_ZONES_TESTED) + 0.5) * len(order) / _MAX_ZONES_TESTED).astype(int)
    ]
    cause = f"The method learnt from {len(zones):,} zones of all sizes, and was tested on those."
    problems.append(Problem(cause, severity="note"))
    counts = {year: own[zones] for year, own in history.counts.items()}
    return replace(history, zones=history.zones[zones], counts=counts)


def _warnings(history: ZoneHistory, region: Region, years: list[int]) -> list[Problem]:
    found, until = [], history.launch + region.given_until
    if not history.has_trend:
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
