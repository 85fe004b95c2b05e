"""Finding controls that no population could meet, to warn before a run and explain misses after."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from popsynth.core.arrays import Bools, Floats, Ints, group_rows, linked, sum_by
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.core.totals import Reconciled, reconcile

THIN_BELOW = 5
_COPIES_OF_THIN = 20

Kind = Literal[
    "totals", "margins", "no households", "too few people", "too many people", "empty", "thin"
]
# A table counts by household size if its cells leave under this share of the variance in size.
_UNEXPLAINED = 0.25
# In standard deviations: how far a class's mean size differs between places, and by chance.
_BY_PLACE, _BY_CHANCE = 0.75, 4.0
# A few odd zones may be true. Past this share of the households, the tables are at fault.
_ODD_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Conflict:
    kind: Kind
    table: ControlTable
    marked: Bools
    """Zones x cells of `table`."""
    given: float
    """What the table asks for there."""
    possible: float = 0.0
    """What `other` allows there."""
    size: float = 0.0
    """The differences, zone by zone, added up."""
    other: ControlTable | None = None
    attribute: str = ""
    """The attribute on which the two disagree."""
    year: str = ""

    @property
    def rows(self) -> Ints:
        return np.flatnonzero(self.marked.any(axis=1))

    @property
    def zones(self) -> list[str]:
        return [self.table.zones[row] for row in self.rows]


class Overlay(NamedTuple):
    """Two tables' rows, grouped into the smallest areas made of whole rows of both."""

    areas: tuple[Ints, Ints]
    """Each table's area for each of its rows."""
    covered: Bools
    """The areas that both tables cover in full."""

    @classmethod
    def of(cls, one: ControlTable, other: ControlTable) -> "Overlay":
        labels = linked([one.row_of_zone, other.row_of_zone])
        covered = np.bincount(labels, minlength=len(labels) + 1) > 0
        covered[labels[(one.row_of_zone < 0) | (other.row_of_zone < 0)]] = False
        first, second = (np.full(len(table.zones) + 1, len(labels)) for table in (one, other))
        first[one.row_of_zone], second[other.row_of_zone] = labels, labels
        return cls((first[:-1], second[:-1]), covered)

    def sums(self, side: int, values: Floats) -> Floats:
        """Add up a value for each row of one table by area. An area that either lacks gets NaN."""
        return np.where(
            self.covered, np.bincount(self.areas[side], values, len(self.covered)), np.nan
        )


def find_conflicts(
    tables: Sequence[ControlTable], pool: Pool, geography: Geography, *, bounded: bool = False
) -> tuple[list[Conflict], list["SizeGap"]]:
    """Return each year's conflicts, and its size tables that contradict the person controls.

    Size tables are not looked at if the use of donors is `bounded`. The tables in the results hold
    only their year's targets.
    """
    conflicts: list[Conflict] = []
    gaps: list[SizeGap] = []
    for year, inside in geography.by_year().items():
        own = [_only(table, inside) for table in tables if len(table.rows_in(inside))]
        complete = [table for table in own if table.is_complete(pool)]
        reconciled = reconcile(complete, pool, whole=False)
        found = _between(complete, reconciled, pool)
        found += (conflict for table in own for conflict in sparse_cells(table, pool, geography))
        conflicts += (replace(conflict, year=year) for conflict in found)
        if not bounded and len(reconciled.totals) == 2:
            sizes = _size_gaps(complete, reconciled, _unhoused(own, pool), pool)
            gaps += (replace(gap, year=year) for gap in sizes)
    return conflicts, gaps


def _only(table: ControlTable, zones: Bools) -> ControlTable:
    """Return the table with its targets made unknown outside these zones."""
    if zones.all():
        return table
    inside = np.isin(np.arange(len(table.zones)), table.rows_in(zones))
    return replace(table, targets=np.where(inside[:, None], table.targets, np.nan))


def _between(complete: list[ControlTable], reconciled: Reconciled, pool: Pool) -> list[Conflict]:
    kept = reconciled.totals
    found = [c for table in complete for c in _totals(table, kept[table.counts], complete)]
    pairs = combinations(zip(complete, reconciled.tables, strict=True), 2)
    for (other, theirs), (table, own) in pairs:
        found += (replace(c, table=table, other=other) for c in _margins(own, theirs))
    if len(kept) == 2:
        housing = [table for table in reconciled.tables if table.counts == "households"]
        found += _housing(kept["persons"], kept["households"], housing, pool)
    return found


def _where(
    kind: Kind, table: ControlTable, other: ControlTable, overlay: Overlay, limit: Floats
) -> Iterator[Conflict]:
    """Yield a conflict where the table's total differs from `limit`, skipping areas with NaN."""
    given = overlay.sums(0, table.targets.sum(axis=1))
    if (wrong := np.abs(given - limit) >= 0.5).any():
        marked = np.broadcast_to(wrong[overlay.areas[0], None], table.targets.shape)
        size = np.abs(given - limit)[wrong].sum()
        yield Conflict(kind, table, marked, given[wrong].sum(), limit[wrong].sum(), size, other)


def _totals(
    table: ControlTable, kept: ControlTable, tables: Sequence[ControlTable]
) -> Iterator[Conflict]:
    """Yield a conflict with each table whose kept totals differ from this table's."""
    overlay = Overlay.of(table, kept)
    totals = overlay.sums(1, kept.targets[:, 0])
    totals[~(np.abs(overlay.sums(0, table.targets.sum(axis=1)) - totals) >= 0.5)] = np.nan
    others = [other for other in tables if other.counts == table.counts and other is not table]
    for other in sorted(others, key=lambda other: (other.name != kept.name, -len(other.zones))):
        if np.isnan(totals).all():
            return
        theirs = Overlay.of(kept, other)
        gaps = theirs.sums(0, kept.targets[:, 0]) - theirs.sums(1, other.targets.sum(axis=1))
        is_source = np.zeros(len(totals), bool)
        is_source[overlay.areas[1][np.abs(gaps[theirs.areas[0]]) < 0.5]] = True
        yield from _where("totals", table, other, overlay, np.where(is_source, totals, np.nan))
        totals[is_source] = np.nan


def _margins(table: ControlTable, other: ControlTable) -> Iterator[Conflict]:
    """Compare two tables on each attribute that both have, since equal totals are not enough."""
    shared = [name for name in table.cells[0].values if name in other.cells[0].values]
    for name in shared if table.counts == other.counts else []:
        overlay = Overlay.of(table, other)
        own, theirs = ([cell.values[name] for cell in one.cells] for one in (table, other))
        marked, totals = np.zeros(table.targets.shape, bool), np.zeros(3)
        for values in filter(None, set(own) & set(theirs)):
            cells, alike = ([each == values for each in sets] for sets in (own, theirs))
            given = overlay.sums(0, table.targets[:, cells].sum(axis=1))
            possible = overlay.sums(1, other.targets[:, alike].sum(axis=1))
            wrong = (gaps := np.abs(given - possible)) >= 1
            marked |= np.outer(wrong[overlay.areas[0]], cells)
            totals += given[wrong].sum(), possible[wrong].sum(), gaps[wrong].sum()
        if marked.any():
            yield Conflict("margins", table, marked, totals[0], totals[1], totals[2], other, name)


def _housing(
    people: ControlTable, households: ControlTable, tables: list[ControlTable], pool: Pool
) -> Iterator[Conflict]:
    """Compare person totals with the fewest and the most people that the households can hold."""
    overlay = Overlay.of(people, households)
    count = overlay.sums(1, households.targets[:, 0])
    yield from _where("no households", people, households, overlay, np.where(count, np.nan, 0))
    found: dict[Kind, list[Conflict]] = {"too few people": [], "too many people": []}
    for table in tables:
        overlay = Overlay.of(people, table)
        given = overlay.sums(0, people.targets[:, 0])
        least, most = (overlay.sums(1, table.targets @ sizes) for sizes in _sizes(table, pool))
        limits = [np.where(given < least, least, np.nan)]
        if pool.is_household.all():  # Group quarters can take any surplus.
            limits.append(np.where((given > most) & (most > 0), most, np.nan))
        for kind, limit in zip(found, limits, strict=False):
            found[kind] += _where(kind, people, table, overlay, limit)
    yield from (max(same, key=lambda conflict: conflict.size) for same in found.values() if same)


def _sizes(table: ControlTable, pool: Pool) -> tuple[Floats, Floats]:
    """Return the smallest and largest household of each cell. An empty cell allows any size."""
    groups, amounts = table.amounts(pool)
    cells = amounts.argmax(axis=1)[groups[pool.is_household]]
    sizes = pool.sizes[pool.is_household]
    least, most = np.full(len(table.cells), sizes.max()), np.full(len(table.cells), sizes.min())
    np.minimum.at(least, cells, sizes)
    np.maximum.at(most, cells, sizes)
    return np.minimum(least, most).astype(float), np.maximum(least, most).astype(float)


def areas_of(pool: Pool, geography: Geography) -> tuple[Ints, Ints, int]:
    """Return each candidate's sample area, each zone's, and the number of areas."""
    if pool.areas is None or geography.sample_area is None:
        return np.zeros(len(pool), np.int64), np.zeros(len(geography), np.int64), 1
    # Zones whose area has no sample share one more area, which is empty.
    count = len(pool.areas.categories) + 1
    return pool.areas.codes.astype(np.int64), geography.areas_in(pool.areas) % count, count


def records_behind(table: ControlTable, pool: Pool, areas: Ints, count: int) -> Floats:
    """Count, by area and cell, the pool's households or persons that add to the cell."""
    groups, amounts = table.amounts(pool)
    areas = areas[pool.owners] if table.counts == "persons" else areas
    pairs, first = group_rows([areas, groups], len(groups))
    records, area, group = np.bincount(pairs), areas[first], groups[first]
    return np.column_stack(
        [np.bincount(area, records * adds[group], count) for adds in amounts.T != 0]
    )


def sparse_cells(table: ControlTable, pool: Pool, geography: Geography) -> Iterator[Conflict]:
    """Yield the targets that have no record in their sample area, and those that have very few."""
    candidate_areas, zone_areas, count = areas_of(pool, geography)
    by_area = records_behind(table, pool, candidate_areas, count)
    if by_area[np.unique(zone_areas)].min() >= THIN_BELOW:
        return
    _, first = group_rows([table.row_of_zone + 1, zone_areas], len(geography))
    first = first[table.row_of_zone[first] >= 0]
    rows, areas = table.row_of_zone[first], zone_areas[first]
    wanted = np.nan_to_num(np.abs(table.targets))
    records, demand = np.zeros(wanted.shape), np.zeros(by_area.shape)
    np.add.at(records, rows, by_area[areas])
    main_area = np.zeros(len(wanted), np.int64)
    main_area[rows] = areas
    np.add.at(demand, main_area, wanted)
    copied = (demand[main_area] >= _COPIES_OF_THIN * records) & (not table.sum_of)
    marks: dict[Kind, Bools] = {
        "empty": records == 0,
        "thin": (records > 0) & (records < THIN_BELOW) & copied,
    }
    for kind, marked in marks.items():
        if (marked := marked & (wanted > 0)).any():
            yield Conflict(kind, table, marked, wanted[marked].sum(), size=wanted[marked].sum())


@dataclass(frozen=True, eq=False)
class SizeGap:
    """A table of household size that implies another number of people than the person controls.

    Offices estimate the two separately, so they often differ by a few percent. Met as given, the
    whole difference lands in the open-ended class: on Utah, "7 or more" would average 9.6 people,
    not 7.6.
    """

    table: ControlTable
    people: ControlTable
    """The person table that it disagrees with."""
    mean_sizes: Floats
    """For each cell of `table`, in the sample."""
    rows: Ints
    """The rows that are implausible by themselves. There may be none, where only their sum is."""
    held: float
    """The people in the table's households, at `mean_sizes`."""
    wanted: float
    """The people in households, by the person table."""
    year: str = ""


def _size_gaps(
    complete: list[ControlTable], reconciled: Reconciled, unhoused: float, pool: Pool
) -> list[SizeGap]:
    """Check each size table, except one that is more important than the person controls."""
    most = max(table.importance for table in complete if table.counts == "persons")
    found = (
        _gap(table, scaled.targets, reconciled.totals["persons"], unhoused, pool)
        for table, scaled in zip(complete, reconciled.tables, strict=True)
        if table.counts == "households" and table.importance <= most
    )
    return [gap for gap in found if gap]


def _unhoused(tables: Sequence[ControlTable], pool: Pool) -> float:
    """Return the number of people in group quarters, or NaN if no table counts just them."""
    if pool.is_household.all():
        return 0.0
    return next((float(np.nansum(t.targets)) for t in tables if t.group_quarters), np.nan)


def _gap(
    table: ControlTable, targets: Floats, people: ControlTable, unhoused: float, pool: Pool
) -> SizeGap | None:
    groups, amounts = table.amounts(pool)
    cells, weights = amounts.argmax(axis=1)[groups], pool.weights * pool.is_household
    shares = np.maximum(sum_by(cells, weights, len(table.cells)), 1e-12)
    overall = np.average(pool.sizes, weights=weights)
    means = np.where(shares > 1e-12, sum_by(cells, weights * pool.sizes, len(shares)), 0) / shares
    variances = sum_by(cells, weights * (pool.sizes - means[cells]) ** 2, len(shares)) / shares
    if shares @ variances >= _UNEXPLAINED * (weights @ (pool.sizes - overall) ** 2):
        return None

    overlay = Overlay.of(table, people)
    # A cell with no sample behind it has no size to go by.
    targets = np.where((means == 0) & (targets > 0), np.nan, targets)
    per_household = np.ones(len(means)), means, np.sqrt(variances), variances
    by_area = np.array(
        [
            overlay.sums(1, people.targets[:, 0]),
            *(overlay.sums(0, targets @ each) for each in per_household),
        ]
    )
    known = ~np.isnan(by_area).any(axis=0)
    given, households, held, deviation, variance = np.where(known, by_area, 0)
    # Group quarters may be anywhere, so a surplus in one area proves nothing if there are any.
    excess = held - given if unhoused != 0 else np.abs(held - given)
    odd = excess > _allowed(deviation, variance)
    wanted = given.sum() * (1 - unhoused / max(float(np.nansum(people.targets)), 1))
    if households[odd].sum() <= _ODD_SHARE * households.sum() and not (
        abs(wanted - held.sum()) > _allowed(deviation.sum(), variance.sum())
    ):
        return None
    rows = np.flatnonzero(odd[overlay.areas[0]])
    return SizeGap(
        table, people, means, rows, held.sum(), given.sum() if np.isnan(wanted) else wanted
    )


def _allowed(deviation: Floats, variance: Floats) -> Floats:
    return _BY_PLACE * deviation + _BY_CHANCE * np.sqrt(variance) + 1
