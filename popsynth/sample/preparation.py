"""The EU-SILC paper's steps before training: missing values, and the region to synthesize."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from popsynth.errors import InputError, Problem, listing, raise_errors
from popsynth.pool import MISSING, Pool
from popsynth.sample.shaping import without
from popsynth.study import Study

_REGION = "preparation.region"


def prepare(pool: Pool, study: Study, needed: Collection[str] = ()) -> tuple[Pool, list[Problem]]:
    """Drop and impute as the study says, with a note for each. `needed` attributes are kept."""
    settings, notes = study.preparation, []
    if settings.drop_above is None and settings.missing == "keep":
        return pool, []
    shares = missing_shares(pool)
    if settings.drop_above is not None:
        dropped = shares.index[(shares > settings.drop_above) & ~shares.index.isin(needed)]
        if len(dropped) == len(shares):
            cause = "Every attribute has more missing values than the limit."
            raise InputError(Problem(cause, "Raise the limit.", place="preparation.drop_above"))
        if len(dropped):
            pool, shares = without(pool, dropped), shares.drop(dropped)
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


def in_region(pool: Pool, region: Mapping[str, frozenset[str]]) -> Pool:
    """The candidates who have these categories; of a household, one member is enough."""
    if not region:
        return pool
    raise_errors(Problem(*words, place=_REGION) for words in _unknown(pool, region))
    frame = pool.frame(list(region), "persons")
    meets = np.all([frame[name].isin(labels) for name, labels in region.items()], axis=0)
    if not meets.any():
        raise InputError(
            Problem("Nobody in the sample is in this region.", "Widen it.", place=_REGION)
        )
    return pool.take(np.unique(pool.owners[meets]))


def _unknown(pool: Pool, region: Mapping[str, frozenset[str]]) -> Iterator[tuple[str, str]]:
    for name, labels in region.items():
        if name not in pool.attributes:
            yield f'The sample has no attribute "{name}".', f"It has {listing(pool.attributes)}."
        elif unknown := sorted(labels - set(known := pool.categories(name))):
            yield f"{name} has no {listing(unknown)}.", f"It has {listing(known, most=12)}."
