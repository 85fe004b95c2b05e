"""Places: sets of zones that no control tells apart. Nearly always, each is one zone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from popsynth.arrays import Floats, Ints, groups_in_order
from popsynth.controls.conflicts import areas_of
from popsynth.controls.table import ControlTable
from popsynth.geography import Geography
from popsynth.pool import Pool


@dataclass(frozen=True, eq=False)
class Places:
    of_zone: Ints
    first_zone: Ints
    area: Ints
    rows: Ints
    """Tables x places: the place's row in each table, or -1."""
    shares: Floats


def sample_areas(pool: Pool, geography: Geography) -> tuple[Ints, Ints, int]:
    """As `areas_of`, with -1 for a candidate whose area has no zone."""
    candidates, zones, count = areas_of(pool, geography)
    return np.where(np.isin(candidates, zones), candidates, -1), zones, count


def find_places(geography: Geography, tables: Sequence[ControlTable], areas: Ints) -> Places:
    rows = np.array([table.row_of_zone for table in tables])
    of_zone, first = groups_in_order([areas, *(rows + 1)], len(geography))
    shares = np.maximum(np.bincount(of_zone, geography.shares), 1e-12)
    return Places(of_zone, first, areas[first], rows[:, first], shares)
