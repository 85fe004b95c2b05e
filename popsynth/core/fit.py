"""What a population adds up to in each control."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from popsynth.core.arrays import Floats, Ints, coded, starts_of
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography, typed_years
from popsynth.core.pool import Pool
from popsynth.core.population import Population

# Survey weights come this close to a target that can be met.
MET_WITHIN = 0.2


def achieved(table: ControlTable, pool: Pool, candidates: Ints, starts: Ints) -> Floats:
    """Zones x cells, for `candidates` listed zone after zone as a population's slots are."""
    from popsynth.core.tally import add_up  # Imported late, as numba is slow to load.

    groups, amounts = table.amounts(pool)
    held, cells = np.nonzero(amounts)
    edges = starts_of(np.bincount(held, minlength=len(amounts)))
    firsts = pool.starts if table.counts == "persons" else np.arange(len(pool) + 1)
    totals = np.zeros(table.targets.shape)
    # Copies of one type each, so that the loop is compiled once.
    add_up(
        totals,
        np.array(table.row_of_zone, np.int64),
        (np.array(starts, np.int64), np.require(candidates, np.int32, ["C", "W"])),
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
    return as_text(coded_fit(tables, totals, geography))


def coded_fit(
    tables: Sequence[ControlTable], totals: Sequence[Floats], geography: Geography
) -> pd.DataFrame:
    """`fit_table` with its text as categoricals, which millions of rows are far quicker as."""
    known = [~np.isnan(table.targets) for table in tables]

    def text(labels: Callable[[ControlTable], ArrayLike]) -> pd.Categorical:
        """From each table's labels, which broadcast to its zones x cells."""
        each = [np.array(labels(table), object) for table in tables]
        found, distinct = pd.factorize(np.concatenate([own.ravel() for own in each]))
        parts = np.split(found.astype(np.int32), np.cumsum([own.size for own in each]))
        spread = (
            np.broadcast_to(part.reshape(own.shape), cells.shape)[cells]
            for part, own, cells in zip(parts, each, known, strict=False)
        )
        return coded(np.concatenate(list(spread)), pd.Index(distinct, dtype=object))

    def numbers(values: Sequence[Floats]) -> Floats:
        return np.concatenate([own[cells] for own, cells in zip(values, known, strict=True)])

    columns: dict[str, object] = {
        "level": text(lambda table: table.level),
        "zone": text(lambda table: np.array(table.zones, object)[:, None]),
    }
    if geography.years is not None:
        years = text(lambda table: table.years(geography)[:, None])
        columns["year"] = typed_years(pd.Series(years).astype(object))
    columns |= {
        "control": text(lambda table: [cell.label for cell in table.cells]),
        "target": numbers([table.targets for table in tables]),
        "achieved": numbers(totals),
        "table": text(lambda table: table.name),
    }
    return pd.DataFrame(columns, copy=False)


def as_text(fit: pd.DataFrame) -> pd.DataFrame:
    """Some rows of `coded_fit`, as `fit_table` has them."""
    return fit.astype(dict.fromkeys(("level", "zone", "control", "table"), object))
