"""Lending records to sample areas that have none, or too few for a cell."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from popsynth.arrays import Bools, Ints, coded
from popsynth.controls.conflicts import THIN_BELOW, areas_of, records_behind
from popsynth.controls.table import ControlTable
from popsynth.errors import InputError, Problem, listing
from popsynth.geography import Geography
from popsynth.geography.levels import level_named
from popsynth.pool import Pool, codes

_MOST_LENT_TO_A_CELL = 50
_MOST_LENT_TO_AN_AREA = 5000


def with_borrowed(
    pool: Pool,
    geography: Geography,
    tables: Sequence[ControlTable],
    wider: str | None,
    problems: list[Problem],
) -> Pool:
    """Lend records to areas with no sample and, if `wider` is set, to cells with too little."""
    if pool.areas is None or geography.sample_area is None:
        return pool
    if wider and level_named(geography.zones, wider) is None:
        cause = f'Sample is to be borrowed from "{wider}", which is not a level.'
        raise InputError(Problem(cause, f"The levels are {listing(geography.levels)}."))
    names = geography.zones[geography.sample_area].cat.categories
    bare = names.difference(pool.areas.categories[np.unique(pool.areas.codes)])
    if wider is None and bare.empty:
        return pool
    categories = pool.areas.categories.append(bare.difference(pool.areas.categories))
    pool = replace(pool, areas=pool.areas.set_categories(categories))
    parts = [pool]
    for area, part in _loans(pool, geography, tables if wider is not None else [], wider):
        parts.append(replace(part, areas=coded(np.full(len(part), area), categories)))
    source = f"the same {wider}" if wider else "the whole sample"
    if len(bare):
        cause = f"The sample has nobody in {geography.sample_area} {listing(bare)}, whose zones"
        problems.append(Problem(f"{cause} draw on {source}.", severity="warning"))
    if wider is not None:
        cause = f"As the study asks, {len(parts) - 1:,} sample areas with empty or thin cells "
        cause += f"borrowed {sum(map(len, parts[1:])):,} records from {source}."
        problems.append(Problem(cause, severity="note"))
    return Pool.concat(parts)


def _loans(
    pool: Pool, geography: Geography, tables: Sequence[ControlTable], wider: str | None
) -> Iterator[tuple[int, Pool]]:
    """Each area that needs records, with those that it gets."""
    own, zone_areas, count = areas_of(pool, geography)
    level = level_named(geography.zones, wider) if wider else None
    regions = codes(geography.zones[level]) if level else None
    needs: dict[int, list[Bools]] = {int(area): [] for area in np.setdiff1d(zone_areas, own)}
    for table in tables:
        wanted = np.zeros((count, len(table.cells)), bool)
        inside = table.row_of_zone >= 0
        np.logical_or.at(wanted, zone_areas[inside], table.targets[table.row_of_zone[inside]] > 0)
        lacking = np.argwhere(wanted & (records_behind(table, pool, own, count) < THIN_BELOW))
        if len(lacking):
            members = table.incidence(pool).T != 0
            for area, cell in lacking.tolist():
                needs.setdefault(area, []).append(members[cell])
    rng = np.random.default_rng(0)
    for area, cells in sorted(needs.items()):
        residents = own == area
        lenders = ~residents
        if regions is not None:
            lenders &= np.isin(own, zone_areas[np.isin(regions, regions[zone_areas == area])])
        if not residents.any():
            yield area, _for_area(pool, lenders if lenders.any() else ~residents, own, rng)
        elif len(loan := _for_cells(pool, residents, lenders, cells, rng)):
            yield area, loan


def _some(candidates: Bools, most: int, rng: np.random.Generator) -> Ints:
    return np.sort(rng.permutation(np.flatnonzero(candidates))[:most])


def _for_cells(
    pool: Pool, own: Bools, lenders: Bools, needs: list[Bools], rng: np.random.Generator
) -> Pool:
    """Each cell's loan weighs as one of the area's records, so the area's shares hardly move."""
    weights = np.zeros(len(pool))
    usual = pool.weights[own].mean()
    for members in needs:
        lent = _some(members & lenders, _MOST_LENT_TO_A_CELL, rng)
        weights[lent] += usual * pool.weights[lent] / pool.weights[lent].sum()
    return replace(pool, weights=weights).take(np.flatnonzero(weights))


def _for_area(pool: Pool, lenders: Bools, areas: Ints, rng: np.random.Generator) -> Pool:
    """The loan weighs as much as a usual area's sample."""
    lent = pool.take(_some(lenders, _MOST_LENT_TO_AN_AREA, rng))
    usual = pool.weights.sum() / len(np.unique(areas))
    return replace(lent, weights=lent.weights * usual / lent.weights.sum())
