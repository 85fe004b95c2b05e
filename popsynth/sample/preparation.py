"""The EU-SILC paper's steps before training: missing values, and the region to synthesize."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from popsynth.errors import InputError, Problem, listing, raise_errors
from popsynth.pool import MISSING, Pool
from popsynth.study import Study


def prepare(pool: Pool, study: Study, needed: Collection[str] = ()) -> tuple[Pool, list[Problem]]:
    """Drop and impute as the study says, with a note for each. `needed` attributes are kept."""
    settings, notes = study.preparation, []
    if settings.drop_above is None and settings.missing == "keep":
        return pool, []
    shares = missing_shares(pool)
    if settings.drop_above is not None:
        kept = [*needed, *settings.region]
        dropped = shares.index[(shares > settings.drop_above) & ~shares.index.isin(kept)]
        if len(dropped):
            pool, shares = _without(pool, list(dropped)), shares.drop(dropped)
            cause = (
                f"Left out for being over {settings.drop_above:.0%} missing: {listing(dropped)}."
            )
            notes.append(Problem(cause, severity="note"))
    if settings.missing != "keep" and len(gappy := shares.index[(shares > 0) & (shares < 1)]):
        from popsynth.sample.imputation import imputed

        pool = imputed(pool, settings.missing)
        cause = f"Missing values were imputed ({settings.missing}) in {listing(gappy)}."
        notes.append(Problem(cause, severity="note"))
    return pool, notes


def missing_shares(pool: Pool) -> "pd.Series[float]":
    """The share of rows without a value, for each attribute."""
    frames = pool.persons, pool.households[pool.is_household]
    shares = {name: (frame[name] == MISSING).mean() for frame in frames for name in frame.columns}
    return pd.Series(shares, dtype=float)


def region_conditions(study: Study) -> dict[str, frozenset[str]]:
    """What every draw from a model of the whole sample has to meet to lie in the region."""
    return {name: frozenset(labels) for name, labels in study.preparation.region.items()}


def in_region(pool: Pool, study: Study) -> Pool:
    """The candidates of the study's region; of a household, one member there is enough."""
    if not (conditions := region_conditions(study)):
        return pool
    raise_errors(_region_problems(pool, conditions))
    frame = pool.frame(list(conditions), "persons")
    meets = np.all([frame[name].isin(labels) for name, labels in conditions.items()], axis=0)
    if not meets.any():
        raise InputError(_region_problem("Nobody in the sample is in this region.", "Widen it."))
    return pool.take(np.unique(pool.owners[meets]))


def _region_problems(pool: Pool, conditions: dict[str, frozenset[str]]) -> list[Problem]:
    problems = []
    for name, labels in conditions.items():
        if name not in pool.attributes:
            remedy = f"The attributes are {listing(pool.attributes)}."
            problems.append(_region_problem(f'The sample has no attribute "{name}".', remedy))
        elif unknown := sorted(labels - set(pool.categories(name))):
            remedy = f"It has {listing(pool.categories(name), most=12)}."
            problems.append(_region_problem(f"{name} has no {listing(unknown)}.", remedy))
    return problems


def _region_problem(cause: str, remedy: str) -> Problem:
    return Problem(cause, remedy, place="preparation.region")


def _without(pool: Pool, names: list[str]) -> Pool:
    if len(names) == len(pool.attributes):
        cause = "Every attribute has more missing values than the limit."
        raise InputError(Problem(cause, "Raise the limit.", place="preparation.drop_above"))
    return replace(
        pool,
        persons=pool.persons.drop(columns=names, errors="ignore"),
        households=pool.households.drop(columns=names, errors="ignore"),
    )
