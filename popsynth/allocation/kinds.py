"""Kinds: sets of candidates that add the same amounts to every control."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popsynth.arrays import Floats, Ints, group_rows, starts_of, sum_by
from popsynth.controls.table import ControlTable
from popsynth.pool import Pool, codes


@dataclass(frozen=True, eq=False)
class Kinds:
    """Sorted by area, then households before group-quarters residents, then by incidence."""

    incidence: Floats
    """Kinds x the cells of all tables."""
    weights: Floats
    edges: Ints
    """Areas x 3: where an area's kinds begin, where its group quarters begin, and the end."""
    members: Ints
    """Candidates, kind after kind, with like ones side by side."""
    starts: Ints
    """Each kind's first entry in `members`, with the end as a last entry."""

    def sum(self, values: Floats) -> Floats:
        """Add up a value of the candidates by kind."""
        return np.add.reduceat(values[self.members], self.starts[:-1])


def find_kinds(pool: Pool, tables: Sequence[ControlTable], areas: Ints, area_count: int) -> Kinds:
    """Group the candidates of each area; one whose area is -1 is left out."""
    apart = ~pool.is_household & pool.has_households
    segment = np.where((areas >= 0) & (pool.weights > 0), 2 * areas + apart, 2 * area_count)
    groups, first = group_rows([segment, _signatures(pool, tables)], len(pool))
    first = first[segment[first] < 2 * area_count]
    examples = pool.take(first)
    incidence = np.hstack([table.incidence(examples) for table in tables])
    order = np.lexsort((*incidence.T[::-1], segment[first]))

    used = np.flatnonzero(groups < len(first))
    kinds = np.argsort(order)[groups[used]]
    # Side by side, so that a systematic draw is also balanced on the uncontrolled attributes.
    traits = [codes(column)[used] for _, column in pool.households.items()]
    traits += [codes(column)[pool.starts[used]] for _, column in pool.persons.items()]
    traits.sort(key=lambda trait: trait.max(initial=0))
    likeness, _ = group_rows([kinds, *traits[:12]], len(used))
    edges = np.searchsorted(segment[first], 2 * np.arange(area_count)[:, None] + [0, 1, 2])
    return Kinds(
        incidence=incidence[order],
        weights=sum_by(kinds, pool.weights[used], len(first)),
        edges=edges,
        members=used[np.argsort(likeness, kind="stable")],
        starts=starts_of(np.bincount(kinds, minlength=len(first))),
    )


def _signatures(pool: Pool, tables: Sequence[ControlTable]) -> Ints:
    """Equal for candidates of equal incidence, without ever holding candidates x cells.

    Each distinct contribution gets a random 64-bit number, and a candidate the wrapped sum.
    """
    rng = np.random.default_rng(0)
    signatures = np.zeros(len(pool), np.uint64)
    for table in tables:
        groups, amounts = table.amounts(pool)
        distinct, merged = np.unique(amounts, axis=0, return_inverse=True)
        numbers = rng.integers(2**64, size=len(distinct), dtype=np.uint64) * distinct.any(axis=1)
        rows = numbers[merged][groups]
        signatures += np.add.reduceat(rows, pool.starts[:-1]) if table.counts == "persons" else rows
    return pd.factorize(signatures)[0]
