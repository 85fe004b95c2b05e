"""Reading the crosswalk."""

import re

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, groups_in_order, sum_by
from popsynth.core.geography import Geography, tidied
from popsynth.core.names import normalize_name
from popsynth.core.pool import codes
from popsynth.core.ranges import label_numbers
from popsynth.core.zone_codes import in_one_spelling
from popsynth.errors import InputError, Problem, listing, raise_errors
from popsynth.study.sections import GeographySettings
from popsynth.tables.limits import LARGEST
from popsynth.tables.read import AnswerKeys, PlainTable, read_table

MAX_ZONES = 1_000_000
_SHARE_NAME = re.compile(
    r"(.*[\W_])?(shares?|afact|fraction|proportion|ratio|weight|factor|percent|pct)", re.IGNORECASE
)
_SHEET_NAME = ".*(crosswalk|xwalk|lookup|correspondence|equivalenc).*"
# A row with no share still has to take the people of a control that names it.
_MIN_SHARE = 1e-9


def read_crosswalk(settings: GeographySettings) -> tuple[Geography, list[Problem]]:
    """Return the crosswalk's distinct rows in its own order, and notes on how it was read."""
    assert settings.crosswalk is not None
    stated = [*(settings.levels or ()), settings.share, settings.sample_area]
    needed = {normalize_name(name) for name in stated if name}
    table = read_table(
        settings.crosswalk,
        prefer=_SHEET_NAME,
        sheet=settings.sheet,
        encoding=settings.encoding,
        fits=needed.issubset if needed else None,
        asking=AnswerKeys("crosswalk", ("geography", "sheet")),
    )
    notes = list(table.problems)
    share = _share_column(table, settings, notes)
    names = settings.levels or [name for name in table.frame.columns if name != share]
    levels = columns_named(table, names)
    if not settings.levels and table.column("count") in levels:
        cause = "It has a column of counts, so it looks like a control table."
        remedy = "If it is a crosswalk, remove that column, or name it as the share."
        raise InputError(Problem(cause, remedy, table.name))
    if not levels or table.frame.empty:
        remedy = "Give one row for each smallest zone and a column a level."
        raise InputError(Problem("The crosswalk has no zones.", remedy, table.name))

    shares = _shares(table, share) if share else np.ones(len(table.frame))
    zones = pd.DataFrame({name: in_one_spelling(table.frame[name]) for name in levels})
    groups, first = groups_in_order([codes(zones[name]) for name in levels], len(zones))
    if len(first) > MAX_ZONES:
        cause = f"The crosswalk has {len(first):,} zones, and the limit is {MAX_ZONES:,}."
        raise InputError(Problem(cause, "Split the region into several studies.", table.name))
    if repeats := len(groups) - len(first):
        outcome = "their shares were added up" if share else "each zone was counted once"
        cause = f"{repeats:,} rows repeat an earlier row; {outcome}."
        notes.append(Problem(cause, file=table.name, severity="note"))
    shares = sum_by(groups, shares) if share else shares[first]
    zones, shares = tidied(zones.take(first)), np.maximum(shares, _MIN_SHARE)
    return Geography(zones, shares), notes


def columns_named(table: PlainTable, names: list[str]) -> list[str]:
    """Return the file's own spelling of columns that the study names."""
    remedy = f"Name one of {listing(table.frame.columns, most=20)}."
    raise_errors(
        Problem(f'There is no column "{name}".', remedy, table.name)
        for name in dict.fromkeys(names)
        if table.column(name) is None
    )
    return [str(table.column(name)) for name in names]


def _share_column(
    table: PlainTable, settings: GeographySettings, notes: list[Problem]
) -> str | None:
    if settings.share is not None:
        return columns_named(table, [settings.share])[0] if settings.share else None
    named = [name for name in table.frame.columns if _SHARE_NAME.fullmatch(name)]
    if not named:
        return None
    cause = f"{named[0]} was taken as each row's share of its zones, not as a level."
    notes.append(Problem(cause, file=table.name, severity="note"))
    return str(named[0])


def _shares(table: PlainTable, column: str) -> Floats:
    if column in table.doubts:  # All are like 33,333, and only their ratios matter.
        marks = table.frame[column].str.replace(",", ".")
        shares: Floats = label_numbers(marks)
    else:
        shares = table.numbers(column)
    if len(wrong := np.flatnonzero(~((shares >= 0) & (shares <= LARGEST)))):
        cause = f'{column} is "{table.frame[column].iloc[wrong[0]]}", which is not a share.'
        places = listing((table.place(row) for row in wrong.tolist()), most=5)
        remedy = f"Give a number from 0 to {LARGEST:,}."
        raise InputError(Problem(cause, remedy, table.name, places))
    return shares
