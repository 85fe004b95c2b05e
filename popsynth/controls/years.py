"""Target years: when a table has several, and when several files are one table's years."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from popsynth.arrays import Bools
from popsynth.controls.figures import A_YEAR, Figures, holds_years
from popsynth.errors import Problem
from popsynth.geography import Geography
from popsynth.tables.marginals import Marginals
from popsynth.tables.text import plain

_MOST_YEARS_UNASKED = 12


def year_level(geography: Geography) -> str | None:
    return next(
        (name for name in geography.levels if holds_years(name, geography.zones[name])), None
    )


def zone_levels(geography: Geography) -> list[str]:
    """The levels that are places, which a target year is not."""
    year = year_level(geography)
    return [level for level in geography.levels if level != year]


def zones_by_year(geography: Geography) -> dict[str, Bools]:
    """Each target year's zones, which hold a population of their own. A lone year is called ""."""
    level = year_level(geography)
    if level is None or (years := geography.zones[level]).nunique() == 1:
        return {"": np.ones(len(geography), bool)}
    return {year: (years == year).to_numpy() for year in years.unique()}


def with_target_years(table: Marginals) -> Marginals:
    """A few years in a tidy table are all wanted. Of an office's series, the reader asks."""
    if not table.questions or "column" in table.place(0):
        return table
    few = {
        name
        for name in table.dimensions
        if holds_years(name, table.labels[name]) and len(table.choices[name]) <= _MOST_YEARS_UNASKED
    }
    still_open = (
        question
        for question in table.questions
        if not any(few & {*answer.get("keep", ())} for answer in question.answers.values())
    )
    return replace(table, questions=tuple(still_open))


def with_file_years(tables: Sequence[Figures], problems: list[Problem]) -> list[Figures]:
    """Files of one table for different years, told apart by a year in them or in their names."""
    stated = {year for table in tables for year in table.years}

    def shape(table: Figures) -> tuple[str, ...]:
        name = "" if A_YEAR.search(table.about) else A_YEAR.sub("", table.source.name)
        return (name, plain(table.zone or ""), *sorted(map(plain, table.labels.columns)))

    years = {
        table: found[0]
        for table in tables
        if not table.year and (found := A_YEAR.findall(f"{table.about} {table.source.name}"))
    }
    dated = {
        table: table.in_year(year)
        for table, year in years.items()
        if year in stated or any(shape(table) == shape(o) and year != years[o] for o in years)
    }
    problems += [
        table.source.note(f"It was taken as the table of {years[table]}.") for table in dated
    ]
    return [dated.get(table, table) for table in tables]
