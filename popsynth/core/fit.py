"""What a population adds up to in each control."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, Ints, starts_of
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography, typed_years
from popsynth.core.pool import Pool
from popsynth.core.population import Population

# Survey weights come this close to a target that can be met.
MET_WITHIN = 0.2


def achieved(table: ControlTable, pool: Pool, candidates: Ints, starts: Ints) -> Floats:
    """Zones x cells, for `candidates` listed zone after zone as a population's slots are."""
    from popsynth.core.tally import add_up  # Only those who count wait for numba.

    groups, amounts = table.amounts(pool)
    held, cells = np.nonzero(amounts)
    edges = starts_of(np.bincount(held, minlength=len(amounts)))
    firsts = pool.starts if table.counts == "persons" else np.arange(len(pool) + 1)
    totals = np.zeros(table.targets.shape)
    # Copies of one type each, so that the loop is compiled once.
    add_up(
        totals,
        np.array(table.row_of_zone, np.int64),
        (np.array(starts, np.int64), np.require(candidates, np.int32, "CW")),
        (firsts, np.array(groups, np.int32)),
        (edges, cells.copy(), amounts[held, cells].astype(float)),
    )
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
