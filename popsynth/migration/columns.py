"""What each column of a table is for."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from popsynth.arrays import Floats
from popsynth.geography.codes import in_one_spelling
from popsynth.migration.settings import Settings
from popsynth.tables.read import Table, read_table
from popsynth.tables.text import plain

_BLANK = re.compile(r"(?i)|n/?a|#n/a|nan|null|none|x|\(x\)|[.…:–—-]+")
# For each role, patterns of column names, the most telling first.
_NAMES = {
    "place": "fips geoid place town city settlement municipality county zone .*code id name",
    "year": "year jahr année año anno jaar год",
    "target": ".*(migr|saldo).*next.* .*next.*(migr|saldo).* target .*(migr|saldo).*",
    "population": "(total)?pop(ulation|size)? inhabitants residents",
}
# Migration whose name does not place it in a later year is that of its own row.
_OF_OWN_YEAR = re.compile(r"(?!.*(next|follow|coming|ahead|lead|future|target|\+1)).*migr.*")


def guess_column(table: Table, role: str) -> str | None:
    """The column whose name suggests `place`, `year`, `target` or `population`."""
    patterns = _NAMES[role].split()
    found = (name for p in patterns for name in table.frame if re.fullmatch(p, plain(str(name))))
    return next(map(str, found), None)


def unreadable(table: Table, column: str) -> list[int]:
    """The rows whose cell is neither a number nor a mark for a missing one."""
    text = table.frame[column].cat
    blank = np.array([bool(_BLANK.fullmatch(label)) for label in text.categories])
    rows: list[int] = np.flatnonzero(np.isnan(table.numbers(column)) & ~blank[text.codes]).tolist()
    return rows


def is_numeric(table: Table, column: str) -> bool:
    return bool(np.isfinite(table.numbers(column)).sum() > len(unreadable(table, column)))


def years(table: Table, column: str) -> Floats:
    """The year in 2018, 2018/19 or 31.12.2018, and NaN where there is none."""
    text = table.frame[column].cat
    found = text.categories.str.extract(r"(?<!\d)([12]\d{3})(?!\d)", expand=False)
    return np.asarray(found.astype(float)[text.codes.to_numpy()])


def places(table: Table, column: str) -> "pd.Series[str]":
    """One spelling for each place: two spellings could fall on both sides of a split."""
    return in_one_spelling(table.frame[column]).astype(str)


def of_other_year(rows: pd.DataFrame, column: str, later: int) -> Floats:
    """For each row, a column's value in the same place that many years later, or NaN."""
    moved = rows.assign(year=rows["year"] - later).drop_duplicates(["place", "year"])
    return rows[["place", "year"]].merge(moved, how="left")[column].to_numpy(float)


def guess_current(table: Table, rows: pd.DataFrame, candidates: list[str]) -> str | None:
    """The column that repeats the target of the year before, in most rows."""
    before = of_other_year(rows, "target", -1)
    telling = np.isfinite(before) & (before != 0)
    for name in candidates:
        if np.isclose(table.numbers(name), before)[telling].sum() > max(telling.sum() / 2, 2):
            return name
    return None


def guess_settings(path: Path) -> Settings:
    """Settings to start from, with "" for each column that no name suggests."""
    table = read_table(path)
    roles = {role: guess_column(table, role) or "" for role in _NAMES}
    if _OF_OWN_YEAR.fullmatch(plain(roles["target"])):
        roles["current"] = roles["target"]
    return Settings.model_validate(roles | {"table": path})
