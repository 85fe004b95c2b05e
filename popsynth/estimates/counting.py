"""Counts and means of a population by zone, from its copies of each candidate."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from popsynth.core import expressions
from popsynth.core.arrays import Floats, group_rows
from popsynth.core.geography import typed_years
from popsynth.core.names import named
from popsynth.core.pool import Pool, codes
from popsynth.core.population import Population
from popsynth.core.schema import NUMERIC, Unit
from popsynth.errors import InputError, Problem, listing

MAX_ROWS = 10_000_000


def tabulate(
    population: Population,
    *,
    count: Unit,
    where: str | None,
    by: Sequence[str],
    mean: str | None,
    level: str | None,
) -> pd.DataFrame:
    """A row for each zone, target year and combination of `by` that the pool has."""
    pool, geography = population.pool, population.geography
    if count not in ("persons", pool.unit):
        raise InputError(Problem(f"The run has no {count} to count.", "Count persons."))
    if places := [name for name in by if named(name, geography.column_names)]:
        remedy = "Give a level as level=. Target years are always kept apart."
        raise InputError(Problem(f"{places[0]} is not an attribute.", remedy))
    if level and (level := named(level, geography.levels) or level) not in geography.levels:
        remedy = f"The levels are {listing(geography.levels) or 'none'}."
        raise InputError(Problem(f'There is no level "{level}".', remedy))
    owners = pool.owners if count == "persons" else np.arange(len(pool))
    counted = np.ones(len(owners), bool) if count == "persons" else pool.is_household.copy()
    if where:
        columns = {name: _column(pool, name, count) for name in expressions.columns(where)}
        frame = pd.DataFrame(columns, range(len(owners)))

        def spellings(column: "pd.Series[str]") -> list["pd.Index[str]"]:
            return pool.spellings(column.rename(pool.attribute(str(column.name)).name))

        counted &= expressions.evaluate(where, frame, spellings)
    keys = [_column(pool, name, count) for name in by]
    cells, first = group_rows((codes(key)[counted] for key in keys), int(counted.sum()))
    width = len(first) if keys else 1
    rows, zones = geography.rows_by([level])
    if len(zones) * width > MAX_ROWS:
        cause = f"That makes {len(zones) * width:,} rows, and the limit is {MAX_ROWS:,}."
        raise InputError(Problem(cause, "Choose a wider level, or fewer attributes."))
    merged = csr_array((np.ones(len(rows)), (rows, np.arange(len(rows))))) @ population.counts

    def total(amounts: Floats) -> Floats:
        adds = csr_array((amounts[counted], (owners[counted], cells)), (len(pool), width))
        return np.asarray((merged @ adds).toarray().ravel())

    if mean:
        values = _values(pool, mean, count)
        known = total(1.0 - np.isnan(values))
        estimate = total(np.nan_to_num(values)) / np.where(known > 0, known, np.nan)
    else:
        estimate = total(np.ones(len(owners))).round().astype(np.int64)
    row, cell = np.divmod(np.arange(len(estimate)), max(width, 1))
    found: dict[str, object] = {level: np.array(zones, object)[row]} if level else {}
    if geography.years is not None:
        years = pd.Series(geography.years_of(rows, len(zones))[row])
        found[str(geography.years.name)] = typed_years(years)
    for key in keys:
        found[str(key.name)] = pool.schema[str(key.name)].typed(key[counted].take(first[cell]))
    return pd.DataFrame(found | {"estimate": estimate})


def _column(pool: Pool, name: str, unit: Unit) -> "pd.Series[str]":
    """An attribute's value for each person, or for each household."""
    attribute = pool.attribute(name)
    if (unit, attribute.unit) == ("households", "persons"):
        cause = f"Households cannot be counted by {attribute.name}, which describes persons."
        raise InputError(Problem(cause, "Count persons, or derive a household attribute."))
    return pool.frame([attribute.name], unit)[attribute.name]


def _values(pool: Pool, name: str, unit: Unit) -> Floats:
    if (attribute := pool.attribute(name)).type not in NUMERIC:
        cause = f"{attribute.name} is not a number, so it has no mean."
        raise InputError(Problem(cause, "Count by it instead."))
    return attribute.numbers[codes(_column(pool, name, unit))]
