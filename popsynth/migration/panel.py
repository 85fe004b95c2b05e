"""The panel of places and years, and guesses at the role of each column."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats
from popsynth.core.names import normalize_name
from popsynth.core.zone_codes import in_one_spelling
from popsynth.errors import InputError, Problem
from popsynth.migration.settings import Settings
from popsynth.tables.read import AnswerKeys, PlainTable, read_table

_BLANK = re.compile(r"(?i)|n/?a|#n/a|nan|null|none|x|\(x\)|[.…:–—-]+")
# For each role, patterns of column names, the most telling first.
_NAMES = {
    "place": "fips geoid place town city settlement municipality county zone .*code id name",
    "year": "year jahr année año anno jaar год",
    "target": ".*(migr|saldo).*next.* .*next.*(migr|saldo).* target .*(migr|saldo).*",
    "population": "(total)?pop(ulation|size)? inhabitants residents",
}
# A migration column is of its row's own year, unless its name points to a later one.
_OF_OWN_YEAR = re.compile(r"(?!.*(next|follow|coming|ahead|lead|future|target|\+1)).*migr.*")


@dataclass(frozen=True, eq=False)
class Panel:
    """Three frames with the same rows, sorted by place and year."""

    settings: Settings
    """With every guess filled in, and columns named as the table spells them."""
    rows: pd.DataFrame
    """place, label, year, population, current, target, auxiliary, upcoming and observed.

    An upcoming row comes after its place's last known target. `observed` is the year that the
    row's indicators are from, which is earlier than `year` where they were carried forward.
    """
    indicators: pd.DataFrame
    """Numbers, the population among them."""
    groups: pd.DataFrame
    """Text that several places share, such as their state."""
    varying: tuple[str, ...]
    """The indicators that change from year to year."""
    problems: tuple[Problem, ...] = ()

    @cached_property
    def scored(self) -> Bools:
        """A mask of the rows that can be scored: those of the main table that have a target."""
        return np.asarray(self.rows["target"].notna() & ~self.rows["auxiliary"])

    def take(self, kept: Bools) -> "Panel":
        return replace(
            self, rows=self.rows[kept], indicators=self.indicators[kept], groups=self.groups[kept]
        )

    def changed(self, row: int, values: Mapping[str, float]) -> "Panel":
        """Return a copy with other indicator values in one row."""
        rows, indicators = self.rows.copy(), self.indicators.copy()
        for name, value in values.items():
            indicators.loc[row, name] = value
            if name == self.settings.population:
                rows.loc[row, "population"] = value
        return replace(self, rows=rows, indicators=indicators)


def guess_column(table: PlainTable, role: str) -> str | None:
    """Return the column whose name suggests `place`, `year`, `target` or `population`."""
    patterns = _NAMES[role].split()
    found = (
        name for p in patterns for name in table.frame if re.fullmatch(p, normalize_name(str(name)))
    )
    return next(map(str, found), None)


def unreadable(table: PlainTable, column: str) -> list[int]:
    """Return the rows whose cell is neither a number nor a mark for a missing value."""
    text = table.frame[column].cat
    blank = np.array([bool(_BLANK.fullmatch(label)) for label in text.categories])
    rows: list[int] = np.flatnonzero(np.isnan(table.numbers(column)) & ~blank[text.codes]).tolist()
    return rows


def is_numeric(table: PlainTable, column: str) -> bool:
    return bool(np.isfinite(table.numbers(column)).sum() > len(unreadable(table, column)))


def year_numbers(table: PlainTable, column: str) -> Floats:
    """Read the year from text such as 2018, 2018/19 or 31.12.2018, or NaN if there is none."""
    text = table.frame[column].cat
    found = text.categories.str.extract(r"(?<!\d)([12]\d{3})(?!\d)", expand=False)
    return np.asarray(found.astype(float)[text.codes.to_numpy()])


def place_labels(table: PlainTable, column: str) -> "pd.Series[str]":
    """Give each place one spelling, so that it cannot fall on both sides of a split."""
    return in_one_spelling(table.frame[column]).astype(str)


def of_other_year(rows: pd.DataFrame, column: str, later: int) -> Floats:
    """Look up each row's `column` in the same place `later` years on, or NaN."""
    moved = rows.assign(year=rows["year"] - later).drop_duplicates(["place", "year"])
    return rows[["place", "year"]].merge(moved, how="left")[column].to_numpy(float)


def guess_current(table: PlainTable, rows: pd.DataFrame, candidates: list[str]) -> str | None:
    """Return the column that repeats the previous year's target in most rows."""
    before = of_other_year(rows, "target", -1)
    telling = np.isfinite(before) & (before != 0)
    for name in candidates:
        if np.isclose(table.numbers(name), before)[telling].sum() > max(telling.sum() / 2, 2):
            return name
    return None


def table_of(settings: Settings, *, auxiliary: bool = False) -> PlainTable:
    """Read the main or auxiliary table, from the sheet that has a place, year and target."""
    key = "auxiliary_sheet" if auxiliary else "sheet"
    target = (settings.auxiliary_target if auxiliary else None) or settings.target
    named = {"place": settings.place, "year": settings.year, "target": target}
    patterns = [
        re.escape(normalize_name(name)) or "|".join(_NAMES[role].split())
        for role, name in named.items()
    ]
    return read_table(
        settings.files["auxiliary" if auxiliary else "table"],
        sheet=getattr(settings, key),
        encoding=settings.encoding,
        decimal=settings.decimal,
        fits=lambda heads: all(any(re.fullmatch(p, head) for head in heads) for p in patterns),
        asking=AnswerKeys("larger places" if auxiliary else "table", (key,), ("decimal",)),
    )


def guess_settings(path: Path, **reading: str | None) -> Settings:
    """Guess the columns of a table from their names, leaving "" where no name fits.

    `reading` may give the `sheet`, `encoding` and `decimal`. No column is guessed until the sheet
    is known.
    """
    blank = Settings.model_validate(dict.fromkeys(_NAMES, "") | reading | {"table": path})
    try:
        table = table_of(blank)
    except InputError as error:
        if error.problems[0].remedies:
            return blank
        raise
    roles = {role: guess_column(table, role) or "" for role in _NAMES}
    if _OF_OWN_YEAR.fullmatch(normalize_name(roles["target"])):
        roles["current"] = roles["target"]
    sheet = table.sheet if table.sheet in table.sheets and table.sheet else None
    return blank.model_copy(update=roles | {"sheet": sheet})
