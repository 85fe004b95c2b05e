"""Entropy balancing: the weights nearest the prior, in relative entropy, that meet the controls.

With controls on single attributes, these are the weights that IPF (raking) converges to.
A group's weight in a zone is `scale * prior * exp(incidence @ multipliers)`. Each zone's own
multipliers are solved exactly for given shared ones, and Newton's method moves the shared ones.
Only multipliers are kept, never zones x groups.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from popsynth.allocation import newton
from popsynth.allocation.batch import Batch, numbered, sparse
from popsynth.allocation.newton import RIDGE, STEP_LIMIT, Constraints, LocalPart, penalty
from popsynth.core.arrays import Floats, Ints, split_by

_MULTIPLIER_BOUND = 10.0
_WEIGHTS_PER_CALL = 100_000
_SHARE_OF_ROUNDING_ERROR = 0.4
_MAX_STEPS, _HOUSEHOLDS_PER_STEP, _FREE_WEIGHTS = 40, 8, 500_000
_MAX_DENSE = 600


class Balanced(NamedTuple):
    prior: Floats
    """The batch's prior, corrected by area and scaled to keep the groups within their bounds."""
    multipliers: Floats
    """Zones x columns."""
    used: Floats
    """Each group's weight, summed over zones."""
    achieved: Floats
    """By constraint."""


def balance(
    batch: Batch, check: Callable[[], None], *, tolerance: float = 1.0, to_round: bool = False
) -> Balanced:
    """Balance a batch. A `tolerance` of 1 suits whole households; survey weights need far less.

    If the weights are `to_round`, an area's zones are made to add up to the sample balanced to
    their sum, and wider controls are met only to well within the error of integerization.
    """
    solver = _Solver(batch, check, tolerance, to_round=to_round)
    unbounded = batch.prior
    if to_round and len(batch.zones_by_area()) < len(batch.total):
        used = solver.evaluate(unbounded, with_hessians=False)[1]
        unbounded = unbounded * _area_correction(batch, used, check)
    prior, used = _within_bounds(solver, unbounded)
    targets, bounds, multipliers = solver.duals
    # At the optimum, each weighted total equals minus the slope of its penalty.
    achieved = -penalty(multipliers, targets, bounds, RIDGE * tolerance)[1]
    return Balanced(prior, np.append(multipliers, 0.0)[batch.constraints], used, achieved)


def _within_bounds(solver: "_Solver", unbounded: Floats) -> tuple[Floats, Floats]:
    """Return the prior that keeps each group's use within its bounds, and that use.

    Controls and bounds are met in turn. Momentum speeds this up where the bounds put a control out
    of reach, so that its multiplier has far to go.
    """
    batch, tolerance = solver.batch, solver.tolerance
    shift = last = np.zeros_like(unbounded)
    streak = 0
    for _ in range(4 if tolerance == 1 else 1000):
        prior = unbounded * np.exp(shift)
        used = solver.solve(prior)
        free = np.maximum(used * np.exp(-shift), 1e-200)
        bounded = np.clip(free, batch.least, batch.most)
        if np.abs(bounded - used).sum() < tolerance * max(1, 1e-3 * used.sum()):
            break
        wanted = np.log(bounded / free)
        streak = streak + 1 if (bounded - used) @ (wanted - last) > 0 else 1
        shift, last = wanted + (streak - 1) / (streak + 2) * (wanted - last), wanted
    return prior, used


def _area_correction(batch: Batch, used: Floats, check: Callable[[], None]) -> Floats:
    """Return each group's weight with its area balanced as one zone, over its sum by zone.

    Balancing zone by zone counts an association between two controlled attributes twice: once in
    the sample, and again in how zones differ. This correction is the two-stage fit of Beckman,
    Baggerly and McKay (1996).
    """
    areas = batch.zones_by_area()
    edges = batch.edges[[zones[0] for zones in areas]]
    sums = np.array([used[a:b] @ batch.incidence[a:b] for a, _, b in edges])
    known = np.array([(batch.constraints[zones] >= 0).any(axis=0) for zones in areas])
    whole = batch._replace(
        edges=edges,
        scale=np.array([batch.scale[zones].sum() for zones in areas]),
        total=np.full(len(areas), -1),
        constraints=numbered(known),
        targets=sums[known],
    )
    together = _Solver(whole, check, 1.0).solve(batch.prior)
    return np.clip((together + 1e-9) / (used + 1e-9), 1 / 5, 5)


class _Solver:
    def __init__(
        self, batch: Batch, check: Callable[[], None], tolerance: float, *, to_round: bool = False
    ) -> None:
        self.batch, self.check, self.tolerance = batch, check, tolerance
        self.slack = _SHARE_OF_ROUNDING_ERROR * to_round
        self.max_steps = _steps_before_rounding(batch) if to_round else _MAX_STEPS
        column, is_shared = batch.column_of_constraint(), batch.sharing() > 1
        self.free = np.flatnonzero(is_shared[column])
        bounds = _MULTIPLIER_BOUND * batch.costs[column]
        self.duals = Constraints(
            batch.targets, bounds, np.clip(_first_step(batch, column), -bounds, bounds)
        )

        own = batch.incidence[:, ~is_shared]
        self.local_group, examples = batch.alike(~is_shared)
        self.local = LocalPart(sparse(own[examples]), batch.constraints[:, ~is_shared].copy())
        self.shared = sparse(batch.incidence[:, is_shared])
        shared = batch.constraints[:, is_shared]
        self.blocks: list[Ints] = []
        for zones in split_by(batch.blocks(is_shared)):
            if groups := batch.edges[zones[0], 2] - batch.edges[zones[0], 0]:
                count = max(_WEIGHTS_PER_CALL // groups, 8)
                self.blocks += [zones[at : at + count] for at in range(0, len(zones), count)]
        self.block_constraints = shared[[zones[0] for zones in self.blocks]]

    def solve(self, prior: Floats) -> Floats:
        """Move the multipliers to their optimum, and return each group's total weight."""
        multipliers, free = self.duals.multipliers, self.free
        sizes = np.abs(self.duals.targets[free])
        allowed = self.tolerance * (0.1 + 1e-4 * sizes) + self.slack * (2 + np.sqrt(sizes))
        best, length, at, step = np.inf, 0.0, multipliers[free], np.zeros_like(multipliers[free])
        for left in reversed(range(self.max_steps)):
            multipliers[free] = at - length * step
            dual, used, slope, curvature, hessians = self.evaluate(prior, with_hessians=left > 0)
            stalled = abs(dual - best) < 0.01 * self.tolerance * len(free)
            if not left or stalled or (np.abs(slope) < allowed).all():
                break
            if dual > best + 1e-13 * abs(best):
                length /= 3
                continue
            best, at = dual, multipliers[free]
            step = self._newton_step(slope, curvature, hessians)
            length = STEP_LIMIT / max(STEP_LIMIT, np.abs(step).max())
        return used

    def evaluate(
        self, prior: Floats, *, with_hessians: bool = True
    ) -> tuple[float, Floats, Floats, Floats, Floats]:
        """Solve the zones, and return the dual, the groups' use, and the dual's derivatives."""
        count, width = self.block_constraints.shape
        slopes, hessians = np.zeros((count, width)), np.zeros((count, width * with_hessians, width))
        multipliers = np.append(self.duals.multipliers, 0.0)[self.block_constraints]
        used, dual = np.zeros(len(prior)), 0.0
        for block, zones in enumerate(self.blocks):
            self.check()
            first, _, end = self.batch.edges[zones[0]]
            lowest = self.local_group[first:end].min()
            dual += newton.solve_block(
                self.local,
                self.shared,
                multipliers[block].copy(),
                zones,
                self.batch.scale,
                first,
                prior[first:end],
                self.local_group[first:end] - lowest,
                lowest,
                self.duals,
                self.tolerance,
                used[first:end],
                slopes[block],
                hessians[block],
            )
        targets, bounds, shared = (values[self.free] for values in self.duals)
        values, own_slope, curvature = penalty(shared, targets, bounds, RIDGE * self.tolerance)
        constraints = self.block_constraints.ravel() + 1
        slope = np.bincount(constraints, slopes.ravel(), len(self.duals.targets) + 1)[self.free + 1]
        return dual + values.sum(), used, slope + own_slope, curvature, hessians

    def _newton_step(self, slope: Floats, curvature: Floats, upper: Floats) -> Floats:
        known = self.block_constraints >= 0
        hessians = upper + np.triu(upper, 1).transpose(0, 2, 1)
        hessians *= known[:, None] & known[..., None]
        block, row, column = np.nonzero(hessians)
        index = np.searchsorted(self.free, self.block_constraints)
        values, places = hessians[block, row, column], (index[block, row], index[block, column])
        # Tables of the same people leave flat directions, in which noise would take long steps.
        diagonal = curvature + np.abs(slope) / 30 + self.tolerance
        if len(slope) <= _MAX_DENSE:
            # Loading SciPy's sparse solver takes longer than a small run's whole balancing.
            dense = np.diag(np.append(diagonal, 0.0))
            np.add.at(dense, places, values)
            return newton.solve_dense(dense, slope)
        from scipy.sparse import coo_array, diags_array
        from scipy.sparse.linalg import spsolve

        system = coo_array((values, places), shape=(len(slope),) * 2) + diags_array(diagonal)
        return np.atleast_1d(spsolve(system.tocsc(), slope, permc_spec="MMD_AT_PLUS_A"))


def _steps_before_rounding(batch: Batch) -> int:
    """Return the limit on Newton steps: few for small zones, as rounding would undo the rest."""
    spans = batch.edges[:, ::2]
    samples = np.diff(np.append(0, np.cumsum(batch.prior))[spans]).ravel()
    for_size = np.mean(samples * batch.scale) / _HOUSEHOLDS_PER_STEP
    return int(np.clip(max(for_size, _FREE_WEIGHTS / (np.diff(spans).sum() + 1)), 3, _MAX_STEPS))


def _first_step(batch: Batch, column: Ints) -> Floats:
    """Return the multipliers after one step of iterative scaling, which solves a single table."""
    offered = np.zeros(len(batch.targets) + 1)
    for zones in batch.zones_by_area():
        first, _, end = batch.edges[zones[0]]
        sample = batch.prior[first:end] @ batch.incidence[first:end]
        np.add.at(offered, batch.constraints[zones], np.outer(batch.scale[zones], sample))
    scalable = (offered[:-1] > 0) & (batch.incidence.min(axis=0, initial=0) >= 0)[column]
    ratio = np.where(scalable, batch.targets, 1) / np.where(scalable, offered[:-1], 1)
    # The total is a column too, but the scale already meets it.
    overlap = max(np.abs(batch.incidence).sum(axis=1).max(initial=0) - 1, 1)
    return np.where(ratio > 0, np.log(np.where(ratio > 0, ratio, 1)) / overlap, -_MULTIPLIER_BOUND)
