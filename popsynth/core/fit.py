"""What a population adds up to in each control."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, Ints, ranges
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography, typed_years
from popsynth.core.pool import Pool
from popsynth.core.population import Population

# Survey weights come this close to a target that can be met.
MET_WITHIN = 0.2
_BATCH = 500_000


def achieved(table: ControlTable, pool: Pool, candidates: Ints, starts: Ints) -> Floats:
    """Zones x cells, for `candidates` listed zone after zone as a population's slots are."""
    groups, amounts = table.amounts(pool)
    amounts, merged = np.unique(amounts, axis=0, return_inverse=True)
    groups = merged[groups]
    totals = np.zeros(table.targets.shape)
    for start in range(0, len(candidates), _BATCH):
        positions = np.arange(start, min(start + _BATCH, len(candidates)))
        edges: Ints = np.clip(starts, start, positions[-1] + 1)
        rows = np.repeat(table.row_of_zone, np.diff(edges))
        counted = (rows >= 0) & (candidates[positions] >= 0)
        units, rows = candidates[positions[counted]], rows[counted]
        if table.counts == "persons":
            sizes = pool.sizes[units]
            units, rows = ranges(pool.starts[units], sizes), np.repeat(rows, sizes)
        pair, pairs = pd.factorize(rows * len(amounts) + groups[units])
        copies = np.bincount(pair)
        row, group = np.divmod(pairs, len(amounts))
        for cell, column in enumerate(amounts.T):
            totals[:, cell] += np.bincount(row, copies * column[group], len(totals))
    return totals


def achieved_in(
    population: Population, tables: Sequence[ControlTable], check: Callable[[], None]
) -> list[Floats]:
    totals = []
    for table in tables:
        check()
        totals.append(achieved(table, population.pool, population.slots, population.starts))
    return totals


def fit_table(
    tables: Sequence[ControlTable], totals: Sequence[Floats], geography: Geography
) -> pd.DataFrame:
    """One row a known target: level, zone, any year, control, target, achieved and table."""
    frames = []
    for table, total in zip(tables, totals, strict=True):
        rows, cells = np.nonzero(~np.isnan(table.targets))
        columns = {
            "level": table.level,
            "zone": np.array(table.zones, object)[rows],
            **({} if geography.years is None else {"year": table.years(geography)[rows]}),
            "control": np.array([cell.label for cell in table.cells], object)[cells],
            "target": table.targets[rows, cells],
            "achieved": total[rows, cells],
            "table": table.name,
        }
        frames.append(pd.DataFrame(columns))
    fit = pd.concat(frames, ignore_index=True)
    return fit.assign(year=typed_years(fit["year"])) if "year" in fit else fit
