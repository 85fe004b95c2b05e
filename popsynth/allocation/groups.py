"""Grouping the candidates and zones that the controls treat alike, to shrink the problem.

An incidence group is the candidates that add the same amounts to every control. A zone group is the
zones that lie in the same row of every table, which is nearly always one zone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, Ints, group_rows, groups_in_order, starts_of, sum_by
from popsynth.core.conflicts import areas_of
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool, codes
from popsynth.core.totals import reconcile


@dataclass(frozen=True, eq=False)
class IncidenceGroups:
    """Sorted by area, then households before group-quarters residents, then by incidence."""

    incidence: Floats
    """Groups x the cells of all tables."""
    weights: Floats
    edges: Ints
    """Areas x 3: where an area's groups begin, where its group quarters begin, and the end."""
    members: Ints
    """The candidates, group after group, with similar ones side by side."""
    starts: Ints
    """Each group's first entry in `members`, with the end as a last entry."""

    def sum(self, values: Floats) -> Floats:
        """Add up a value of the candidates by group."""
        return np.add.reduceat(values[self.members], self.starts[:-1])


def group_candidates(
    pool: Pool, tables: Sequence[ControlTable], areas: Ints, area_count: int
) -> IncidenceGroups:
    """Group the candidates of each area; one whose area is -1 is left out."""
    apart = ~pool.is_household & pool.has_households
    segment = np.where((areas >= 0) & (pool.weights > 0), 2 * areas + apart, 2 * area_count)
    alike, first = group_rows([segment, _signatures(pool, tables)], len(pool))
    first = first[segment[first] < 2 * area_count]
    examples = pool.take(first)
    incidence = np.hstack([table.incidence(examples) for table in tables])
    order = np.lexsort((*incidence.T[::-1], segment[first]))

    used = np.flatnonzero(alike < len(first))
    groups = np.argsort(order)[alike[used]]
    # Sorting by attributes makes a systematic draw balanced on the uncontrolled ones too.
    traits = [codes(column)[used] for _, column in pool.households.items()]
    traits += [codes(column)[pool.starts[used]] for _, column in pool.persons.items()]
    traits.sort(key=lambda trait: trait.max(initial=0))
    likeness, _ = group_rows([groups, *traits[:12]], len(used))
    edges = np.searchsorted(segment[first], 2 * np.arange(area_count)[:, None] + [0, 1, 2])
    return IncidenceGroups(
        incidence=incidence[order],
        weights=sum_by(groups, pool.weights[used], len(first)),
        edges=edges,
        members=used[np.argsort(likeness, kind="stable")],
        starts=starts_of(np.bincount(groups, minlength=len(first))),
    )


def _signatures(pool: Pool, tables: Sequence[ControlTable]) -> Ints:
    """Label the candidates of equal incidence, without ever holding candidates x cells.

    Each distinct contribution gets a random 64-bit number, and a candidate gets the sum of its own.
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


@dataclass(frozen=True, eq=False)
class ZoneGroups:
    of_zone: Ints
    first_zone: Ints
    area: Ints
    rows: Ints
    """Tables x zones: the zone's row in each table, or -1."""
    shares: Floats


def sample_areas(pool: Pool, geography: Geography) -> tuple[Ints, Ints, int]:
    """Like `areas_of`, but with -1 for a candidate whose area has no zone."""
    candidates, zones, count = areas_of(pool, geography)
    return np.where(np.isin(candidates, zones), candidates, -1), zones, count


def group_zones(geography: Geography, tables: Sequence[ControlTable], areas: Ints) -> ZoneGroups:
    rows = np.array([table.row_of_zone for table in tables])
    of_zone, first = groups_in_order([areas, *(rows + 1)], len(geography))
    shares = np.maximum(np.bincount(of_zone, geography.shares), 1e-12)
    return ZoneGroups(of_zone, first, areas[first], rows[:, first], shares)


def with_blocks_joined(
    pool: Pool, geography: Geography, controls: Sequence[ControlTable]
) -> tuple[Geography, Sequence[ControlTable]]:
    """Join the zones, such as census blocks, of which the controls give only the total.

    Zones that no other table separates are fitted as one, whose households are then shared out by
    those totals. Return the geography with the totals as shares, and the controls with them summed.
    """

    def is_a_total(table: ControlTable) -> bool:
        return len(table.cells) == 1 and table.counts == pool.unit and table.is_complete(pool)

    if not any(map(is_a_total, controls)):
        return geography, controls
    reconciled = reconcile(controls, pool)
    total = reconciled.totals.get(pool.unit)
    if total is None or len(total.zones) < len(geography):
        return geography, controls
    others = [t for t in reconciled.tables if not (is_a_total(t) and t.level == total.level)]
    areas = sample_areas(pool, geography)[1]
    rows, first = group_rows([areas, *(table.row_of_zone + 1 for table in others)], len(geography))
    if len(first) == len(geography):
        return geography, controls
    shares = total.targets[total.row_of_zone, 0]
    joined = replace(
        total,
        zones=tuple(total.zones[row] for row in total.row_of_zone[first]),
        targets=sum_by(rows, shares)[:, None],
        row_of_zone=rows,
    )
    return replace(geography, shares=shares), [joined, *others]
