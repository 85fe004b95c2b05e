"""Measures of forecast error, and a test of whether one forecast really beats another."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.migration.names import NAIVE, is_classifier

COVERAGE = 0.8
SIZE_POWER = 0.7
"""Errors grow as size to this power: 1/2 for independent movers, 1 for place-wide shocks."""
MIN_GAIN = 0.02
"""A model has skill only if it takes this share off the naive error."""


class Difference(NamedTuple):
    """One mean absolute error less another, with its confidence interval."""

    mean: float
    low: float
    high: float


def difference(gaps: Floats, places: "pd.Series[str]", *, confidence: float = 0.95) -> Difference:
    """Estimate the mean gap with a t interval, clustered by place because its years correlate."""
    from scipy.special import stdtrit

    mean = float(gaps.mean())
    sums = np.bincount(pd.factorize(places)[0], gaps - mean)
    if (count := len(sums)) < 2:
        return Difference(mean, np.nan, np.nan)
    error = np.sqrt(count / (count - 1) * (sums**2).sum()) / len(gaps)
    margin = float(stdtrit(count - 1, (1 + confidence) / 2) * error)
    return Difference(mean, mean - margin, mean + margin)


def beats(gap: Difference, naive_error: float) -> bool:
    return gap.high < 0 and -gap.mean >= MIN_GAIN * naive_error


def conformal(errors: Floats) -> float:
    """Return the conformal quantile: the size that `COVERAGE` of new errors stay within."""
    rank = min(math.ceil((errors.size + 1) * COVERAGE), errors.size)
    return float(np.partition(errors, rank - 1, axis=None)[rank - 1])


def sign_auc(actual: Floats, forecast: Floats) -> float:
    """Return the chance that a row with an inflow has a higher forecast than a row without."""
    inflow = actual > 0
    ins, outs = int(inflow.sum()), int((~inflow).sum())
    ranks = pd.Series(forecast).rank().to_numpy()
    return (ranks[inflow].sum() - ins * (ins + 1) / 2) / (ins * outs) if ins and outs else np.nan


def sign_f1(actual: Floats, forecast: Floats) -> float:
    inflow, called = actual > 0, forecast > 0
    return float(2 * (inflow & called).sum() / max(inflow.sum() + called.sum(), 1))


def score(held_out: pd.DataFrame) -> pd.DataFrame:
    """Score each model on one split's held-out forecasts, averaging over repeats.

    `difference` compares with the naive forecast that did best on these same rows, which favours
    the naive side.
    """
    errors = (held_out["forecast"] - held_out["actual"]).abs()
    by_row = errors.groupby([held_out["row"], held_out["model"]], observed=True).mean().unstack()
    places = held_out.groupby("row")["place"].first()
    naive = by_row[list(NAIVE)].mean().idxmin()
    records = []
    for model, rows in held_out.groupby("model", observed=True):
        repeats = pd.DataFrame([_measures(one) for _, one in rows.groupby("repeat")])
        record = {"model": model, **repeats.mean()}
        if is_classifier(str(model)):
            records.append({key: record[key] for key in ("model", "auc", "f1")})
            continue
        gaps = (by_row[model] - by_row[naive]).dropna()
        gap = difference(gaps.to_numpy(), places[gaps.index])
        record |= {"mae_sd": repeats["mae"].std(), "rows": len(gaps), "best_naive": naive}
        record |= dict(zip(("difference", "difference_low", "difference_high"), gap, strict=True))
        # A naive forecast for each size of place may beat any one of them, and is still naive.
        learnt = not rows["made_by"].isin(NAIVE).all()
        records.append(record | {"skill": learnt and beats(gap, by_row[naive].mean())})
    table = pd.DataFrame(records).sort_values("mae", kind="stable", ignore_index=True)
    return table.assign(skill=table["skill"].eq(True), rows=table["rows"].astype("Int64"))


def _measures(rows: pd.DataFrame) -> dict[str, float]:
    actual, forecast = rows["actual"].to_numpy(), rows["forecast"].to_numpy()
    errors, population = np.abs(forecast - actual), rows["population"].to_numpy()
    return {
        "mae": errors.mean(),
        "auc": sign_auc(actual, forecast),
        "f1": sign_f1(actual, forecast),
        "coverage": (errors <= rows["reach"]).mean(),
        "mse": (errors**2).mean(),
        "weighted_mae": np.average(errors, weights=population),
        "weighted_mse": np.average(errors**2, weights=population),
    }
