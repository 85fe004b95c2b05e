"""Balancing's compiled core: Newton's method on the multipliers of one zone at a time."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from popsynth.allocation.batch import Sparse
from popsynth.core.arrays import Floats, Ints
from popsynth.core.kernels import inner, kernel

RIDGE = 1e-3
STEP_LIMIT = 3.0
_MIN_WEIGHT = 1e-4


class LocalPart(NamedTuple):
    """The constraints that belong to single zones."""

    rows: Sparse
    constraints: Ints
    """Zones x the columns of `rows`."""


class Constraints(NamedTuple):
    """Each constraint's target, and its multiplier with the bound on that."""

    targets: Floats
    bounds: Floats
    """A multiplier costs little up to its bound, which makes the cost of a miss linear."""
    multipliers: Floats


@register_jitable
def penalty(multiplier: Any, target: Any, bound: Any, ridge: float) -> tuple[Any, Any, Any]:
    """Return the constraints' own terms in the dual objective, their slopes and curvatures."""
    beyond = multiplier - np.minimum(np.maximum(multiplier, -bound), bound)
    stiffness = np.maximum(np.abs(target), 1.0) * (beyond != 0)
    value = (ridge * multiplier**2 + stiffness * beyond**2) / 2 - target * multiplier
    return value, ridge * multiplier + stiffness * beyond - target, ridge + stiffness


@inner
def balanced_weights(
    rows: Sparse, first: int, prior: Floats, multipliers: Floats, out: Floats
) -> float:
    total = 0.0
    for group in range(len(prior)):
        exponent = 0.0
        for entry in range(rows.starts[first + group], rows.starts[first + group + 1]):
            exponent += rows.values[entry] * multipliers[rows.columns[entry]]
        out[group] = prior[group] * np.exp(min(exponent, 500.0))
        total += out[group]
    return total


@inner
def _add_sums(rows: Sparse, first: int, weights: Floats, sums: Floats) -> None:
    for group in range(len(weights)):
        for entry in range(rows.starts[first + group], rows.starts[first + group + 1]):
            sums[rows.columns[entry]] += weights[group] * rows.values[entry]


@inner
def _add_products(
    rows: Sparse, first: int, weights: Floats, min_weight: float, upper: Floats
) -> None:
    """Add to the upper Hessian. Tiny weights, which are most in a small zone, are skipped."""
    for group in range(len(weights)):
        if weights[group] < min_weight:
            continue
        end = rows.starts[first + group + 1]
        for entry in range(rows.starts[first + group], end):
            amount, column = weights[group] * rows.values[entry], rows.columns[entry]
            for other in range(entry, end):
                upper[column, rows.columns[other]] += amount * rows.values[other]


@inner
def _eliminate(system: Floats, count: int) -> None:
    """Run Cholesky on the first `count` rows of an upper triangle, leaving the Schur complement.

    It skips zeros, so one table of a thousand cells costs its square and not its cube.
    """
    for pivot in range(count):
        row = system[pivot, pivot:]
        root = np.sqrt(max(row[0], 1e-12))
        for column in range(len(row)):
            row[column] /= root
        for offset in range(1, len(row)):
            if abs(row[offset]) > 1e-12:
                factor, rest = row[offset], row[offset:]
                below = system[pivot + offset, pivot + offset :]
                for column in range(len(rest)):
                    below[column] -= factor * rest[column]


@inner
def _solve_zone(
    rows: Sparse,
    first: int,
    prior: Floats,
    constraints: Ints,
    duals: Constraints,
    tolerance: float,
    weights: Floats,
    scratch: Floats,
    system: Floats,
) -> float:
    """Set the zone's multipliers, weights and, in `scratch[0]`, curvature; return the dual."""
    count = len(constraints)
    curvature, at, trial, step, slope = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for column in range(count):
        at[column] = duals.multipliers[constraints[column]] if constraints[column] >= 0 else 0.0
        step[column] = 0.0
    best, length, steps = np.inf, 0.0, 0
    while True:
        value = 0.0
        for column in range(count):
            trial[column] = at[column] - length * step[column]
            index = constraints[column]
            if index >= 0:
                term, slope[column], curvature[column] = penalty(
                    trial[column], duals.targets[index], duals.bounds[index], RIDGE * tolerance
                )
                value += term
            else:
                slope[column] = 0.0
                curvature[column] = 1e30  # holds the multiplier of an unknown target at 0
        value += balanced_weights(rows, first, prior, trial, weights)
        if value > best + 1e-13 * abs(best) and length > 1e-12:
            length /= 3
            continue
        _add_sums(rows, first, weights, slope)
        best, steps, worst = value, steps + 1, 0.0
        for column in range(count):
            at[column] = trial[column]
            if constraints[column] >= 0:
                duals.multipliers[constraints[column]] = trial[column]
                worst = max(worst, abs(slope[column]))
        # Only a zone whose controls conflict takes many steps, and rounding would undo the last.
        if worst < 0.05 * tolerance or steps > (18 if tolerance >= 1 else 60):
            return value
        _start_system(rows, first, weights, _MIN_WEIGHT * tolerance, curvature, system)
        for column in range(count):
            # Damping by the slope limits the step in directions that no group affects.
            system[column, column] += abs(slope[column]) / 30
        length = STEP_LIMIT / max(STEP_LIMIT, _solve(system, slope, step))


@inner
def _start_system(
    rows: Sparse, first: int, weights: Floats, min_weight: float, curvature: Floats, system: Floats
) -> None:
    """Fill the first rows of `system` with a zone's upper Hessian, and zeros to the right."""
    for row in range(len(curvature)):
        for column in range(system.shape[1]):
            system[row, column] = 0.0
        system[row, row] = curvature[row]
    _add_products(rows, first, weights, min_weight, system)


@inner
def _solve(system: Floats, right: Floats, answer: Floats) -> float:
    """Fill `answer` and return its largest size. `system` is upper triangular, plus one column."""
    count, largest = len(answer), 0.0
    for row in range(count):
        system[row, count] = right[row]
    _eliminate(system, count)
    for row in range(count - 1, -1, -1):
        rest = system[row, count]
        for later in range(row + 1, count):
            rest -= system[row, later] * answer[later]
        answer[row] = rest / system[row, row]
        largest = max(largest, abs(answer[row]))
    return largest


@kernel()
def solve_dense(system: Floats, right: Floats) -> Floats:
    """Solve as `_solve` does. LAPACK's last digits would vary with the number of cores."""
    answer = np.zeros(len(right))
    _solve(system, right, answer)
    return answer


@kernel()
def solve_block(
    local: LocalPart,
    shared: Sparse,
    shared_multipliers: Floats,
    zones: Ints,
    scale: Floats,
    first_group: int,
    prior: Floats,
    local_group: Ints,
    first_local: int,
    duals: Constraints,
    tolerance: float,
    used: Floats,
    slope: Floats,
    hessian: Floats,
) -> float:
    """Solve zones that have one area and the same shared constraints, whose multipliers are fixed.

    Groups that differ only in shared columns act as one local group. Add each group's use to
    `used`, and return the dual. Also fill the slope and the upper Hessian of the dual in the shared
    multipliers, with the local ones at their optimum. An empty `hessian` is not computed.
    """
    own, wide, merged = local.constraints.shape[1], len(slope), local_group.max() + 1
    part, merged_prior = np.empty(len(prior)), np.full(merged, 1e-300)
    balanced_weights(shared, first_group, prior, shared_multipliers, part)
    for group in range(len(prior)):
        merged_prior[local_group[group]] += part[group]
    means = np.zeros((merged, wide))
    for group in range(len(prior)):
        part[group] /= merged_prior[local_group[group]]
        _add_sums(shared, first_group + group, part[group : group + 1], means[local_group[group]])

    weights, scaled, merged_use = np.empty(merged), np.empty(merged), np.zeros(merged)
    scratch, own_system, dual = np.empty((5, own)), np.zeros((own + 1, own + 1)), 0.0
    min_weight = _MIN_WEIGHT * tolerance
    system = np.zeros((own + wide, own + wide) if len(hessian) else (0, 0))
    for zone in zones:
        for group in range(merged):
            scaled[group] = merged_prior[group] * scale[zone]
        constraints = local.constraints[zone]
        dual += _solve_zone(
            local.rows,
            first_local,
            scaled,
            constraints,
            duals,
            tolerance,
            weights,
            scratch,
            own_system,
        )
        for group in range(merged):
            merged_use[group] += weights[group]
        if len(hessian):
            _start_system(local.rows, first_local, weights, min_weight, scratch[0], system)
            _eliminate_zone(local.rows, first_local, weights, min_weight, means, system)

    for group in range(len(prior)):
        part[group] *= merged_use[local_group[group]]
        used[group] += part[group]
    _add_sums(shared, first_group, part, slope)
    for row in range(len(hessian)):
        for column in range(row, wide):
            hessian[row, column] = system[own + row, own + column]
    if len(hessian):
        _add_products(shared, first_group, part, 0.0, hessian)
    return dual


@inner
def _eliminate_zone(
    rows: Sparse, first: int, weights: Floats, min_weight: float, means: Floats, system: Floats
) -> None:
    """Eliminate this zone's own multipliers from the shared corner of `system`."""
    own = len(system) - means.shape[1]
    for group in range(len(weights)):
        if weights[group] < min_weight:
            continue
        mean = means[group]
        for entry in range(rows.starts[first + group], rows.starts[first + group + 1]):
            amount, row = weights[group] * rows.values[entry], system[rows.columns[entry], own:]
            for other in range(len(mean)):
                row[other] += amount * mean[other]
    _eliminate(system, own)
