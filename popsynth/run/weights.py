"""How far survey weighting has stretched the weights."""

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, split_by
from popsynth.core.metrics.ratios import effective_size
from popsynth.core.pool import Pool
from popsynth.errors import Problem


def weight_spread(pool: Pool, weights: Floats) -> pd.DataFrame:
    """A row for all sample areas that have zones, then one for each."""
    areas = {} if pool.areas is None else {pool.areas[r[0]]: r for r in split_by(pool.areas.codes)}
    used = {area: rows for area, rows in areas.items() if weights[rows].any()}
    whole = np.concatenate([*used.values()]) if used else np.arange(len(pool))
    groups = [("all", whole), *(used.items() if len(used) > 1 else [])]
    return pd.DataFrame(
        {"area": area} | _spread(pool.weights[rows], weights[rows]) for area, rows in groups
    )


def _spread(initial: Floats, weights: Floats) -> dict[str, float]:
    low, median, high = np.quantile(weights, [0, 0.5, 1])
    ratios = weights / initial
    return {
        "records": len(weights),
        "total": weights.sum(),
        "min": low,
        "median": median,
        "max": high,
        "cv": weights.std() / max(weights.mean(), 1e-300),
        "min_ratio": ratios.min(),
        "max_ratio": ratios.max(),
        "initial_effective_size": effective_size(initial),
        "effective_size": effective_size(weights),
    }


def spread_note(spread: pd.DataFrame) -> Problem:
    whole = spread.iloc[0]
    return Problem(
        f"The weights run from {whole['min']:,.2f} to {whole['max']:,.2f}, with a coefficient of "
        f"variation of {whole.cv:.2f}. The effective sample size is {whole.effective_size:,.0f} of "
        f"{whole.records:,} records; it was {whole.initial_effective_size:,.0f} before weighting.",
        severity="note",
    )
