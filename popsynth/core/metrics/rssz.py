"""The relative sum of squared Z scores: how far a zone is from a table, in units of chance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.core.controls import ControlTable
from popsynth.core.population import Population

SUCCESS_BELOW = 1.0
STATUSES = ("successful", "unsuccessful", "no population")


def cell_factors(targets: Floats) -> Floats:
    """Each cell's factor F, for one table's zones x cells. An unknown (NaN) target gets 0.

    F = 1 / (C * E * (1 - E / N)), or 1 / C where E is 0 or N. E is the target, N the zone's total
    and C the 5% critical value of chi-square with cells - 1 degrees of freedom (at least one).
    """
    from scipy.special import chdtri

    known = ~np.isnan(targets)
    expected = np.where(known, targets, 0.0)
    total = expected.sum(axis=-1, keepdims=True)
    variance = expected * (1 - expected / np.where(total > 0, total, 1))
    critical = chdtri(np.arange(1, targets.shape[-1] + 1), 0.05)
    freedom = np.maximum(known.sum(axis=-1, keepdims=True) - 1, 1)
    factors: Floats = known / (critical[freedom - 1] * np.where(variance > 0, variance, 1))
    return factors


def rssz(targets: Floats, achieved: Floats) -> Floats:
    """One table's share of each zone's RSSZ; a zone's score is the sum over its tables."""
    scores: Floats = np.nansum(cell_factors(targets) * (achieved - targets) ** 2, axis=-1)
    return scores


def absolute_error(targets: Floats, achieved: Floats) -> Floats:
    """Each zone's total absolute error over the cells with a known target."""
    errors: Floats = np.nansum(np.abs(achieved - targets), axis=-1)
    return errors


def is_scored(table: ControlTable) -> bool:
    """Sums have no chi-square scale, and the group-quarters control is popsynth's own addition."""
    return not table.sum_of and not table.group_quarters


def zone_scores(
    population: Population, tables: Sequence[ControlTable], achieved: Sequence[Floats]
) -> pd.DataFrame:
    """Each smallest zone's `rssz`, absolute `error` and `status`, in the tables of its own level.

    A zone that is in none takes the RSSZ of the wider zones that it lies in.
    """
    own, wider, errors, wanted, tables_of_own = np.zeros((5, len(population.geography)))
    for table, totals in zip(tables, achieved, strict=True):
        if is_scored(table):
            rows = table.row_of_zone
            alone = (rows >= 0) & (np.bincount(rows + 1)[rows + 1] == 1)
            tables_of_own += alone
            scores = np.append(rssz(table.targets, totals), 0)[rows]
            own, wider = own + alone * scores, wider + scores
            errors += alone * absolute_error(table.targets, totals)[rows]
            wanted += alone * np.nansum(table.targets, axis=1)[rows]
    scores = np.where(tables_of_own > 0, own, wider)
    living = population.sum_by_zone(np.ones(len(population.pool), np.int32))
    empty = (living == 0) & (wanted == 0)
    status = np.array(STATUSES, object)[np.where(empty, 2, scores >= SUCCESS_BELOW)]
    return population.geography.columns.assign(
        rssz=np.where(empty, np.nan, scores), error=errors, status=status
    )
