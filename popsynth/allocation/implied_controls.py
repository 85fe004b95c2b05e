"""Implied controls, which guide the local search where no single swap lowers the error.

Households by size and persons by age together fix the number of people beyond the fifth in
households of "5 or more". No swap among ordinary households changes that number, so a zone that has
it wrong stays a person short however long it is searched. As a control of its own, it is met first.
The same goes for workers, children and any other open-ended class.
"""

import numpy as np

from popsynth.allocation.batch import Batch, numbered
from popsynth.core.arrays import Bools, Floats, Ints, group_rows, sum_by

_MAX_IMPLIED = 3
_MAX_COLUMNS = 300
_RARE = 0.25
_COST = 3.0


def with_implied_controls(batch: Batch, achieved: Floats) -> Batch | None:
    """Add a column for each implied control, or return None if there is none."""
    counts = (batch.incidence == batch.incidence.round()).all(axis=0)
    own, wider_zone, first = _main_level(batch, counts & (batch.constraints >= 0).any(axis=0))
    if not 0 < len(own) <= _MAX_COLUMNS:
        return None
    group_of, examples = batch.alike(np.isin(np.arange(len(counts)), own))
    distinct = batch.incidence[np.ix_(examples, own)]
    combinations = _rare_combinations(distinct, sum_by(group_of, batch.prior))
    if combinations.shape[1] == 0:
        return None
    constraints = batch.constraints[np.ix_(first, own)]
    targets = np.append(batch.targets, 0)[constraints] @ combinations
    # Where the controls contradict each other, what they imply is out of reach too.
    usable = np.abs(np.append(achieved, 0)[constraints] @ combinations - targets) < 0.5
    usable &= (constraints < 0) @ np.abs(combinations) < 1e-9
    return batch._replace(
        incidence=np.hstack([batch.incidence, (distinct @ combinations).round(6)[group_of]]),
        constraints=np.hstack(
            [batch.constraints, numbered(usable, len(batch.targets))[wider_zone]]
        ),
        targets=np.concatenate([batch.targets, targets[usable].round(6)]),
        costs=np.concatenate([batch.costs, np.full(combinations.shape[1], _COST)]),
    )


def _main_level(batch: Batch, usable: Bools) -> tuple[Ints, Ints, Ints]:
    """Return the columns of the level with most, each zone's row, and each row's first zone."""
    sharing = batch.sharing()
    columns = np.flatnonzero(usable & (sharing == np.bincount(sharing, usable).argmax()))
    zones, first = group_rows(batch.constraints[:, columns].T + 1, len(batch.total))
    # Two levels can have zones of one size. Their constraints would be counted twice.
    constraints = batch.constraints[np.ix_(first, columns)]
    once = np.bincount(constraints[constraints >= 0]).max(initial=0) <= 1
    return columns if once else columns[:0], zones, first


def _rare_combinations(incidence: Floats, prior: Floats) -> Floats:
    """Return columns x implied controls: combinations that are 0 except in large, rare groups.

    When the groups are taken from small to large, the last ones to raise the rank reveal these.
    """
    order = np.lexsort((-prior, np.abs(incidence).sum(axis=1)))
    rest, pivots, directions = incidence[order], [], []
    while (outside := np.einsum("ij,ij->i", rest, rest) > 1e-9).any():
        first = int(outside.argmax())
        pivots.append(order[outside][0])
        direction = rest[first] / np.linalg.norm(rest[first])
        directions.append(direction)
        order, rest = order[outside], rest[outside]
        rest -= np.outer(rest @ direction, direction)
    # The last columns of the pivots' pseudo-inverse. `pinv` would set BLAS threads spinning.
    last = np.reshape(directions[-_MAX_IMPLIED:], (-1, incidence.shape[1])).T
    combinations: Floats = last @ np.linalg.inv(incidence[pivots[-_MAX_IMPLIED:]] @ last)
    amounts = np.abs(incidence @ combinations)
    rare = prior @ (amounts > 1e-6) < _RARE * prior.sum()
    is_new = [not np.isclose(np.abs(incidence), a[:, None]).all(axis=0).any() for a in amounts.T]
    return combinations[:, rare & np.array(is_new, bool)]
