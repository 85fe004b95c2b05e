"""Survey weighting's weights by zone, and how far it has stretched the weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, split_by, starts_of
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.metrics.ratios import effective_size
from popsynth.core.pool import Pool
from popsynth.errors import Problem
from popsynth.run.rows import RowWriter
from popsynth.study.sections import AllocationSettings

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from popsynth.allocation.weighting import Weighting

ZONE_WEIGHTS = "zone_weights"
MAX_ZONE_WEIGHTS = 50_000_000
"""Zones x the records of each one's sample area."""
_ROWS_A_BATCH = 1_000_000


def zone_weights_of(weighting: "Weighting", zones: int) -> "csr_array":
    """Zones x records: how many of each zone's households or persons each record stands for."""
    from scipy.sparse import csr_array

    found = {zone: (own[w > 0], w[w > 0]) for zone, own, w in weighting.by_zone()}
    records, weights = zip(*(found[zone] for zone in range(zones)), strict=True)
    starts = starts_of(np.array([len(own) for own in records]))
    parts = np.concatenate(weights), np.concatenate(records), starts
    return csr_array(parts, shape=(zones, len(weighting.weights))).sorted_indices()


def zone_weights_again(
    sample: Pool,
    geography: Geography,
    controls: Sequence[ControlTable],
    settings: AllocationSettings,
    weights: Floats,
) -> "csr_array":
    """`zone_weights_of` for a run that kept only `weights`, their sums over the zones."""
    from popsynth.allocation.weighting import Weighting

    weighting = Weighting(sample, geography, controls, settings=settings)
    found = zone_weights_of(weighting, len(geography))
    found.data *= (weights / np.maximum(weighting.weights, 1e-300))[found.indices]
    return found


def too_many_zone_weights(sample: Pool, geography: Geography) -> Problem | None:
    """A warning, if the weights by zone would not fit in memory."""
    from popsynth.core.conflicts import areas_of

    records, zones, count = areas_of(sample, geography)
    if (size := int(np.bincount(records, minlength=count)[zones].sum())) <= MAX_ZONE_WEIGHTS:
        return None
    cause = f"There are no weights by zone: they would be {size:,} numbers."
    remedy = f"The limit is {MAX_ZONE_WEIGHTS:,}. Use wider zones, or make a population."
    return Problem(cause, remedy, severity="warning")


def write_zone_weights(
    weights: "csr_array", sample: Pool, geography: Geography, path: Path
) -> None:
    """A row for each zone and each record that has weight in it."""
    assert sample.donors is not None
    with RowWriter(path) as writer:
        for start in range(0, max(weights.nnz, 1), _ROWS_A_BATCH):
            at = np.arange(start, min(start + _ROWS_A_BATCH, weights.nnz))
            zones = geography.zones.take(np.searchsorted(weights.indptr, at, "right") - 1)
            records = sample.donors[weights.indices[at]]
            writer.write(zones.assign(sample_id=records, weight=weights.data[at]))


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
