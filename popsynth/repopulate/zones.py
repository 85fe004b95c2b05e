"""Placing a study's zones among those of its base run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from popsynth.arrays import Bools, Ints
from popsynth.controls.table import ControlTable
from popsynth.controls.years import year_level
from popsynth.errors import InputError, Problem, listing
from popsynth.geography import Geography
from popsynth.geography.codes import match_codes
from popsynth.geography.crosswalk import tidied
from popsynth.pool import codes


def joined(base: Geography, new: Geography) -> tuple[Geography, Ints]:
    """The base's zones followed by any new ones, and the number of each of `new`'s among them."""
    if (year_level(base) is None) != (year_level(new) is None):
        cause = f"Only the {'base run' if year_level(base) else 'study'} has target years."
        raise InputError(Problem(cause, "Give both their controls by year, or neither."))
    if not base.levels and not new.levels:
        return base, np.zeros(1, np.int64)
    respelt = pd.DataFrame(
        {
            level: _spelt_as(base.zones[level], new.zones[level])
            for level in base.levels
            if level in new.zones
        }
    )
    # A smallest zone is known by its own code, unless the crosswalk splits such zones.
    keys = base.levels[:1] if base.levels and base.zones[base.levels[0]].is_unique else base.levels
    _require(keys or ["no level"], respelt, base)
    if respelt.duplicated(keys).any():
        cause = f"This study divides the base run's zones ({listing(keys)}) further."
        raise InputError(Problem(cause, "Use the base run's crosswalk."))
    known = pd.MultiIndex.from_frame(base.zones[keys].astype(str))
    numbers = known.get_indexer(pd.MultiIndex.from_frame(respelt[keys]))
    added = numbers < 0
    if not added.any():
        return base, numbers
    _require(base.levels, respelt, base)
    numbers[added] = len(base) + np.arange(added.sum())
    zones = pd.concat([base.zones.astype(str), respelt[added]], ignore_index=True)
    shares = np.concatenate([base.shares, new.shares[added]])
    return replace(base, zones=tidied(zones.astype("category")), shares=shares), numbers


def rows_of(table: ControlTable, zones: Ints | Bools) -> ControlTable:
    """The table with only the rows that these smallest zones are in."""
    rows = np.setdiff1d(table.row_of_zone[zones], [-1])
    return replace(
        table,
        zones=tuple(table.zones[row] for row in rows),
        targets=table.targets[rows],
        row_of_zone=pd.Index(rows).get_indexer(pd.Index(table.row_of_zone)),
    )


def _require(levels: Sequence[str], zones: pd.DataFrame, base: Geography) -> None:
    if absent := [level for level in levels if level not in zones]:
        cause = (
            f"The study's zones cannot be placed among the base run's without {listing(absent)}."
        )
        remedy = f"Give a crosswalk with the base run's levels: {listing(base.levels) or 'none'}."
        raise InputError(Problem(cause, remedy))


def _spelt_as(base: "pd.Series[str]", new: "pd.Series[str]") -> pd.Index:
    own, known = new.cat.categories, base.cat.categories
    found = match_codes(list(own), list(known)).positions
    return own.where(found < 0, known[found])[codes(new)]
