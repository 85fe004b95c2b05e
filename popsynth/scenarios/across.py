"""Infers what no lever sets from how the controls vary together across zones.

Balancing knows only what holds within households: the old work less. Zones with many old people
also differ in their other households, and that part is regressed across the base's zones.

The regression says how zones differ from each other, not how a whole region changes: older zones
have fewer rented homes, but no rented home is sold because everyone ages. So it acts only on how
far a zone moves beyond all zones together.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from popsynth.core.arrays import Floats
from popsynth.core.controls import ControlTable
from popsynth.scenarios.baseline import Baseline, Weights, ratio, reweighted, scaled, zone_of_entry
from popsynth.scenarios.goals import Goal

MIN_ZONES = 20
_MAX_COLUMNS = 400
_RIDGES = np.logspace(-4, 1, 11)
_DAMPING = 0.01
# No household becomes more than seven times as common through the regression alone.
_MAX_SHIFT = 2.0


def follow_zones(
    baseline: Baseline, goals: Sequence[Goal], before: Weights, after: Weights
) -> Weights | None:
    """Reweight `after` toward the base's zones with such shares. Return None if it cannot be done.

    `before` and `after` are the weights of the levers' zones, on either side of balancing.
    """
    goals = [goal for goal in goals if goal.leads]
    sizes = baseline.weights.sum(axis=1)
    informative = [table for table in baseline.controls if _is_informative(table)]
    # An attribute that no zonal control sets varies across zones only through those that are set.
    seen = {name for table in informative for name in table.attributes}
    usable = [goal for goal in goals if {*goal.table.attributes} <= seen and not goal.table.sum_of]
    causes = [
        (baseline.adds(goal.table)[:, ~np.isnan(goal.table.targets).all(axis=0)], goal.table.counts)
        for goal in usable
        if not goal.is_total
    ]
    effects = [(baseline.adds(table), table.counts) for table in informative]
    width = sum(adds.shape[1] for adds, _ in causes + effects)
    if not causes or width > _MAX_COLUMNS or (sizes > 0).sum() < MIN_ZONES:
        return None
    if baseline.pool.has_households:
        size = csr_array(baseline.each("persons")[:, None]), baseline.unit
        counted = {goal.table.counts for goal in goals if not goal.as_shares}
        (causes if len(counted) == 2 else effects).append(size)

    adds = hstack([adds for adds, _ in causes + effects], "csr")
    wholes = np.column_stack([baseline.each("households"), baseline.each("persons")])
    unit = np.concatenate([[int(u == "persons")] * a.shape[1] for a, u in causes + effects])
    set_count = sum(adds.shape[1] for adds, _ in causes)

    def shares(weights: Weights) -> Floats:
        return ratio((weights @ adds).toarray(), (weights @ wholes)[:, unit])

    # A candidate's influence on each share, `columns @ recipe`, has unit variance.
    mix = baseline.population.copies / baseline.population.copies.sum()
    columns, means = hstack([adds, csr_array(wholes)], "csr"), (mix @ wholes)[unit]
    usual = ratio(mix @ adds, means)
    recipe = np.vstack([np.eye(len(unit)), -usual * (unit == [[0], [1]])]) / means
    covariance = recipe.T @ (columns.T @ diags_array(mix) @ columns).toarray() @ recipe
    spread = np.sqrt(np.maximum(np.diag(covariance), 1e-12))
    recipe, covariance = recipe / spread, covariance / np.outer(spread, spread)

    beyond = _beyond_balancing(shares(baseline.weights) / spread, sizes, covariance, set_count)
    pulls = np.linalg.solve(covariance + _DAMPING * np.eye(len(unit)), beyond.T)
    moved = ((shares(after) - shares(before)) / spread)[:, :set_count]
    moved -= np.average(moved, axis=0, weights=np.maximum(sizes, after.sum(axis=1)))
    leanings, zone = columns @ (recipe @ pulls), zone_of_entry(after)
    shifts = sum(leanings[after.indices, cause] * moved[zone, cause] for cause in range(set_count))
    leant = reweighted(after, np.exp(np.clip(shifts, -_MAX_SHIFT, _MAX_SHIFT)))
    return scaled(leant, ratio(after.sum(axis=1), leant.sum(axis=1)))


def _is_informative(table: ControlTable) -> bool:
    return not table.sum_of and (np.nansum(table.targets, axis=1) > 0).sum() >= MIN_ZONES


def _beyond_balancing(shares: Floats, sizes: Floats, covariance: Floats, set_count: int) -> Floats:
    """Return set shares x all shares: the slopes across zones, less those that balancing gives.

    The ridge is chosen by leaving out one zone at a time. It shrinks toward balancing, so zones
    that say little change little.
    """
    lived_in = sizes > 0
    shares, sizes = shares[lived_in], sizes[lived_in]
    # Small zones are noisy, but a large one is still a single example.
    trust = sizes / (sizes + np.median(sizes))
    centred = (shares - np.average(shares, axis=0, weights=trust)) * np.sqrt(trust)[:, None]
    causes = centred[:, :set_count]
    within = np.linalg.pinv(covariance[:set_count, :set_count], 1e-9) @ covariance[:set_count]
    rest = centred - causes @ within
    left, strengths, right = np.linalg.svd(causes, full_matrices=False)
    projected = left.T @ rest

    def held_out_error(ridge: float) -> float:
        kept = strengths**2 / (strengths**2 + ridge)
        leverage = left**2 @ kept + trust / trust.sum()
        return float((((rest - left * kept @ projected) / (1 - leverage)[:, None]) ** 2).sum())

    ridge = min(_RIDGES * max(strengths[0] ** 2, 1e-12), key=held_out_error)
    slopes: Floats = right.T * (strengths / (strengths**2 + ridge)) @ projected
    return slopes
