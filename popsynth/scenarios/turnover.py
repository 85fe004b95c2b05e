"""Chooses who leaves and who arrives. The search covers only them, so all others stay put."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from popsynth.allocation.batch import Batch
from popsynth.allocation.integerization import homes_of, keep_within, systematic
from popsynth.allocation.local_search import local_search, tally_of
from popsynth.allocation.swaps import NEGLIGIBLE, Homes
from popsynth.core.arrays import Floats, Ints, sum_by
from popsynth.scenarios.baseline import zone_of_entry

_TURNS = 6
_EFFORT = 0.1
# Between the costs of missing a zone's size and of missing a set number, in households.py.
_ASKED_ABOVE = 3.5
# How readily a household leaves, for the sake of a control, that the levers would have kept.
_RELUCTANCE = 0.002


def turnover(
    batch: Batch, present: csr_array, expected: csr_array, check: Callable[[], None]
) -> tuple[list[Ints], list[Ints]]:
    """Round the preview to whole movers, then search arrivals and leavers in turn for the targets.

    `present` (the base) and `expected` (the preview) are zones x the batch's groups, and
    `batch.most` is how many of each group may arrive. Returns the leavers and the arrivals: for
    each zone, the group of each household that moves.
    """
    rng = np.random.default_rng(batch.seed)
    stock = _stock(batch, present, expected)
    going, coming = _rounded(batch, present, expected, rng)
    constraints = batch.constraints.ravel() + 1
    gap = batch.targets - sum_by(constraints, (present @ batch.incidence).ravel())[1:]
    is_asked = batch.costs[batch.column_of_constraint()] > _ASKED_ABOVE * batch.costs.min()
    # The last column is the number of households, which no exchange alters.
    is_asked &= ~np.isin(np.arange(len(gap)), batch.constraints[:, -1])

    for turn in range(_TURNS):
        leavers, arrivals = _homes(stock, going), _homes(batch, coming)
        if turn == 0:
            keep_within(batch, arrivals, rng)
        _search(batch, arrivals, gap + _sums(stock, leavers), turn, rng, check)
        _search(stock, leavers, _sums(batch, arrivals) - gap, turn, rng, check)
        going, coming = _runs(leavers), _runs(arrivals)
        misses = np.abs(gap + _sums(stock, leavers) - _sums(batch, arrivals))
        stubborn = misses * is_asked * (misses > 10 * NEGLIGIBLE)
        if turn == _TURNS - 1 or not stubborn.any():
            break
        _exchange_more(batch, stock, present, stubborn, going, coming, rng)
    groups = [present.indices[entries] for entries in leavers.groups_by_zone()]
    return groups, arrivals.groups_by_zone()


def _stock(batch: Batch, present: csr_array, expected: csr_array) -> Batch:
    """Make the batch from which leavers are drawn, with a group for each entry of `present`."""
    zone, width = zone_of_entry(present), present.shape[1]
    edges = np.arange(len(batch.total))[:, None] * width + batch.edges
    staying = expected[zone, present.indices] if present.nnz else present.data
    return batch._replace(
        incidence=batch.incidence[present.indices],
        prior=np.maximum(present.data - staying, 0) + _RELUCTANCE * present.data,
        least=np.zeros(present.nnz),
        most=present.data,
        edges=np.searchsorted(zone * width + present.indices, edges),
    )


def _rounded(
    batch: Batch, present: csr_array, expected: csr_array, rng: np.random.Generator
) -> tuple[list[Ints], list[Ints]]:
    """Round to leavers and arrivals, in two runs a zone as in `Homes`. Growing groups lose none."""
    going, coming = [], []
    for zone, edges in enumerate(batch.edges):
        had, wanted = (_dense(matrix, zone) for matrix in (present, expected))
        entries = np.arange(present.indptr[zone], present.indptr[zone + 1])
        for run, total in enumerate((batch.total[zone], -1)):
            groups = np.arange(edges[run], edges[run + 1])
            total = total if total >= 0 else int(wanted[groups].sum() + rng.random())
            counts = np.minimum(had[groups], np.floor(wanted[groups] + 1e-6)).astype(np.int64)
            if len(groups) and total > counts.sum():
                rest = np.maximum(wanted[groups] - counts, 1e-12)
                counts += systematic(rest, total - counts.sum(), rng)
            change = np.zeros(len(had), np.int64)
            change[groups] = counts - had[groups]
            going.append(np.repeat(entries, np.maximum(-change, 0)[present.indices[entries]]))
            coming.append(np.repeat(groups, np.maximum(change[groups], 0)))
    return going, coming


def _exchange_more(
    batch: Batch,
    stock: Batch,
    present: csr_array,
    misses: Floats,
    going: list[Ints],
    coming: list[Ints],
    rng: np.random.Generator,
) -> None:
    """Where a number that the planner set is missed, let more households leave and be replaced."""
    sharing = np.bincount(batch.constraints.ravel() + 1, minlength=len(misses) + 1)[1:]
    stakes = np.append(misses / np.maximum(sharing, 1), 0)[batch.constraints].sum(axis=1)
    for zone in np.flatnonzero(counts := (stakes + rng.random(len(stakes))).astype(int)):
        first, end, _ = stock.edges[zone]
        left = np.bincount(going[2 * zone] - first, minlength=end - first)
        staying = np.repeat(np.arange(first, end), (stock.most[first:end] - left).astype(int))
        more = rng.permutation(staying)[: counts[zone]]
        going[2 * zone] = np.append(going[2 * zone], more)
        coming[2 * zone] = np.append(coming[2 * zone], present.indices[more])


def _search(
    batch: Batch,
    homes: Homes,
    targets: Floats,
    turn: int,
    rng: np.random.Generator,
    check: Callable[[], None],
) -> None:
    if len(homes.slots):
        aimed, effort = batch._replace(targets=targets), _EFFORT * (1 + turn)
        local_search(aimed, batch.prior, homes, rng, check, effort=effort)


def _homes(batch: Batch, runs: list[Ints]) -> Homes:
    no_spare = np.full((len(batch.total), 2), -np.inf)
    return homes_of(batch, runs, no_spare, np.zeros(batch.constraints.shape))


def _runs(homes: Homes) -> list[Ints]:
    return np.split(homes.slots, homes.starts[:, :2].ravel()[1:])


def _sums(batch: Batch, homes: Homes) -> Floats:
    return batch.targets - tally_of(batch, homes).misses


def _dense(matrix: csr_array, row: int) -> Floats:
    entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return sum_by(matrix.indices[entries], matrix.data[entries], matrix.shape[1])
