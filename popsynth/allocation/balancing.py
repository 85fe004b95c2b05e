"""Entropy balancing: the weights nearest the prior, in relative entropy, that meet the controls.

With controls on single attributes, these are the weights that IPF (raking) converges to.
A group's weight in a zone is `scale * prior * exp(incidence @ multipliers)`. Each zone's own
multipliers are solved exactly for given shared ones, and Newton's method moves the shared ones.
Only multipliers are kept, never zones x groups.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from popsynth.allocation.batch import Batch, numbered, sparse
from popsynth.allocation.newton import (
    LONGEST_STEP,
    RIDGE,
    Constraints,
    Side,
    penalty,
    solve_block,
    solve_dense,
)
from popsynth.core.arrays import Floats, Ints, split_by

_MULTIPLIER_BOUND = 10.0
_WEIGHTS_A_CALL = 100_000
_OF_THE_NOISE = 0.4
_MOST_STEPS, _HOUSEHOLDS_A_STEP, _FREE_WEIGHTS = 40, 8, 500_000
_MOST_DENSE = 600


class Balanced(NamedTuple):
    prior: Floats
    """The batch's, after pooling and after holding groups to their bounds."""
    multipliers: Floats
    """Zones x columns."""
    used: Floats
    """Each group's weight, summed over zones."""
    achieved: Floats
    """By constraint."""


def balance(
    batch: Batch, check: Callable[[], None], *, tolerance: float = 1.0, to_round: bool = False
) -> Balanced:
    """`tolerance` 1 is close enough for whole households; survey weights need far less.

    For weights that are `to_round`, the zones of an area are made to add up to the sample
    balanced to their sum, and wider controls are only met to well within the noise of rounding.
    """
    solver = _Solver(batch, check, tolerance, to_round=to_round)
    unbounded = batch.prior
    if to_round and len(batch.zones_by_area()) < len(batch.total):
        unbounded = unbounded * _pooling(batch, solver.evaluate(unbounded, curved=False)[1], check)
    prior, used = _within_bounds(solver, unbounded)
    targets, bounds, multipliers = solver.aims
    # At the optimum, what a penalty pulls is what is missed.
    achieved = -penalty(multipliers, targets, bounds, RIDGE * tolerance)[1]
    return Balanced(prior, np.append(multipliers, 0.0)[batch.constraints], used, achieved)


def _within_bounds(solver: "_Solver", unbounded: Floats) -> tuple[Floats, Floats]:
    """The prior that holds each group's use to its bounds, and that use.

    Controls and bounds are met in turn. Momentum carries the turns through the long way that
    multipliers have to go when the bounds put a control out of reach.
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


def _pooling(batch: Batch, used: Floats, check: Callable[[], None]) -> Floats:
    """By group, the weight in each area taken as one zone, over the weight summed zone by zone.

    Balancing zone by zone counts a tie between two controlled attributes twice: it is in the
    sample, and again in how zones differ. This is the two-stage fit of Beckman, Baggerly and
    McKay (1996).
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
        self.slack = _OF_THE_NOISE * to_round
        self.most_steps = _steps_before_rounding(batch) if to_round else _MOST_STEPS
        column, is_shared = batch.column_of_constraint(), batch.sharing() > 1
        self.free = np.flatnonzero(is_shared[column])
        bounds = _MULTIPLIER_BOUND * batch.costs[column]
        self.aims = Constraints(
            batch.targets, bounds, np.clip(_first_step(batch, column), -bounds, bounds)
        )

        own = batch.incidence[:, ~is_shared]
        self.local_group, examples = batch.alike(~is_shared)
        self.local = Side(sparse(own[examples]), batch.constraints[:, ~is_shared].copy())
        self.shared = sparse(batch.incidence[:, is_shared])
        shared = batch.constraints[:, is_shared]
        self.blocks: list[Ints] = []
        for zones in split_by(batch.blocks(is_shared)):
            if groups := batch.edges[zones[0], 2] - batch.edges[zones[0], 0]:
                count = max(_WEIGHTS_A_CALL // groups, 8)
                self.blocks += [zones[at : at + count] for at in range(0, len(zones), count)]
        self.block_constraints = shared[[zones[0] for zones in self.blocks]]

    def solve(self, prior: Floats) -> Floats:
        """Move the multipliers to their optimum, and return each group's total weight."""
        multipliers, free = self.aims.multipliers, self.free
        sizes = np.abs(self.aims.targets[free])
        allowed = self.tolerance * (0.1 + 1e-4 * sizes) + self.slack * (2 + np.sqrt(sizes))
        best, length, at, step = np.inf, 0.0, multipliers[free], np.zeros_like(multipliers[free])
        for left in reversed(range(self.most_steps)):
            multipliers[free] = at - length * step
            dual, used, slope, curvature, hessians = self.evaluate(prior, curved=left > 0)
            stalled = abs(dual - best) < 0.01 * self.tolerance * len(free)
            if not left or stalled or (np.abs(slope) < allowed).all():
                break
            if dual > best + 1e-13 * abs(best):
                length /= 3
                continue
            best, at = dual, multipliers[free]
            step = self._newton_step(slope, curvature, hessians)
            length = LONGEST_STEP / max(LONGEST_STEP, np.abs(step).max())
        return used

    def evaluate(
        self, prior: Floats, *, curved: bool = True
    ) -> tuple[float, Floats, Floats, Floats, Floats]:
        """Solve the zones: the dual, each group's use, and the dual's slope and curvature."""
        blocks, width = self.block_constraints.shape
        slopes, hessians = np.zeros((blocks, width)), np.zeros((blocks, width * curved, width))
        multipliers = np.append(self.aims.multipliers, 0.0)[self.block_constraints]
        used, dual = np.zeros(len(prior)), 0.0
        for block, zones in enumerate(self.blocks):
            self.check()
            first, _, end = self.batch.edges[zones[0]]
            lowest = self.local_group[first:end].min()
            dual += solve_block(
                self.local,
                self.shared,
                multipliers[block].copy(),
                zones,
                self.batch.scale,
                first,
                prior[first:end],
                self.local_group[first:end] - lowest,
                lowest,
                self.aims,
                self.tolerance,
                used[first:end],
                slopes[block],
                hessians[block],
            )
        targets, bounds, shared = (values[self.free] for values in self.aims)
        values, pulls, curvature = penalty(shared, targets, bounds, RIDGE * self.tolerance)
        constraints = self.block_constraints.ravel() + 1
        slope = np.bincount(constraints, slopes.ravel(), len(self.aims.targets) + 1)[self.free + 1]
        return dual + values.sum(), used, slope + pulls, curvature, hessians

    def _newton_step(self, slope: Floats, curvature: Floats, upper: Floats) -> Floats:
        known = self.block_constraints >= 0
        hessians = (
            (upper + np.triu(upper, 1).transpose(0, 2, 1)) * known[:, None] * known[..., None]
        )
        block, row, column = np.nonzero(hessians)
        index = np.searchsorted(self.free, self.block_constraints)
        values, places = hessians[block, row, column], (index[block, row], index[block, column])
        # Tables of the same people leave flat directions, in which noise would take long steps.
        diagonal = curvature + np.abs(slope) / 30 + self.tolerance
        if len(slope) <= _MOST_DENSE:
            # Loading SciPy's sparse solver takes longer than a small run's whole balancing.
            dense = np.diag(np.append(diagonal, 0.0))
            np.add.at(dense, places, values)
            return solve_dense(dense, slope)
        from scipy.sparse import coo_array, diags_array
        from scipy.sparse.linalg import spsolve

        system = coo_array((values, places), shape=(len(slope),) * 2) + diags_array(diagonal)
        return np.atleast_1d(spsolve(system.tocsc(), slope, permc_spec="MMD_AT_PLUS_A"))


def _steps_before_rounding(batch: Batch) -> int:
    """Many small zones whose controls conflict would take long over what rounding then undoes."""
    spans = batch.edges[:, ::2]
    samples = np.diff(np.append(0, np.cumsum(batch.prior))[spans]).ravel()
    for_size = np.mean(samples * batch.scale) / _HOUSEHOLDS_A_STEP
    return int(np.clip(max(for_size, _FREE_WEIGHTS / (np.diff(spans).sum() + 1)), 3, _MOST_STEPS))


def _first_step(batch: Batch, column: Ints) -> Floats:
    """One step of iterative scaling, which is the whole answer when there is one table."""
    offered = np.zeros(len(batch.targets) + 1)
    for zones in batch.zones_by_area():
        first, _, end = batch.edges[zones[0]]
        sample = batch.prior[first:end] @ batch.incidence[first:end]
        np.add.at(offered, batch.constraints[zones], np.outer(batch.scale[zones], sample))
    scalable = (offered[:-1] > 0) & (batch.incidence.min(axis=0, initial=0) >= 0)[column]
    ratio = np.where(scalable, batch.targets, 1) / np.where(scalable, offered[:-1], 1)
    # The kept total is a column too, but the scale has met it already.
    overlap = max(np.abs(batch.incidence).sum(axis=1).max(initial=0) - 1, 1)
    return np.where(ratio > 0, np.log(np.where(ratio > 0, ratio, 1)) / overlap, -_MULTIPLIER_BOUND)
