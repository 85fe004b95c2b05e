"""Tying a table of counts to the schema and the geography.

A study's controls take these steps together, since they settle the geography between them. A
lever's table and a top-up's take them alone, through `bind_table`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.errors import InputError, Problem, collecting, listing, raise_errors
from popsynth.inputs.controls.adjust import adjusted
from popsynth.inputs.controls.coverage import check_coverage
from popsynth.inputs.controls.label_column import LabelColumn
from popsynth.inputs.controls.matching import match_dimension
from popsynth.inputs.controls.misspelt import check_left_out
from popsynth.inputs.controls.raw import (
    RawControl,
    from_columns,
    from_marginals,
    questions,
    with_target_years,
)
from popsynth.inputs.controls.source import Source, sources_of
from popsynth.inputs.controls.targets import Control, make_controls
from popsynth.inputs.zoning import place_table
from popsynth.study.sections import ControlSettings
from popsynth.tables.frames import Frame
from popsynth.tables.marginals import Known, Marginals, read_marginals
from popsynth.tables.read import AnswerKeys, PlainTable, read_table


def _read_marginals(*given: Any, **hints: Any) -> Marginals:
    return with_target_years(read_marginals(*given, **hints))


def read_control(
    source: Source,
    known: Known,
    problems: list[Problem],
    *,
    marginals: Callable[..., Marginals] = _read_marginals,
    plain_table: Callable[..., PlainTable] = read_table,
) -> RawControl | None:
    """Read a table's numbers, or return None if it has a question. The readers may be caches."""
    settings = source.settings
    if settings.cells:
        own = settings.layout
        keys = (("controls", source.number, "layout", key) for key in ("sheet", "decimal"))
        table = plain_table(
            settings.file,
            sheet=own.sheet,
            encoding=own.encoding,
            decimal=own.decimal,
            asking=AnswerKeys("table", *keys),
        )
        problems += table.problems
        labels = {name: table.frame[name].cat.categories for name in table.frame.columns}
        problems += check_left_out(source, labels)
        return from_columns(source, table, problems)
    layout = settings.layout.updated({} if settings.zone is None else {"zone": settings.zone})
    if matched := [name for name, attribute in settings.attributes.items() if attribute]:
        known = replace(known, columns=[*known.columns, *matched])
    found = marginals(settings.file, layout, known=known)
    problems += [*found.problems, *questions(source, found)]
    problems += check_left_out(source, found.choices)
    return None if found.questions else from_marginals(source, found, problems)


def match_dimensions(raw: RawControl, pool: Pool, problems: list[Problem]) -> list[LabelColumn]:
    names = [] if raw.source.settings.cells else list(raw.labels.columns)
    return [match_dimension(raw, name, pool, problems) for name in names]


def coverage_of(controls: Sequence[Control], pool: Pool, *, has_total: bool) -> list[Problem]:
    return [
        problem
        for own in controls
        for dimension in own.dimensions
        for problem in check_coverage(own.source, own.table, dimension, pool, has_total=has_total)
    ]


def read_alone(
    settings: ControlSettings, pool: Pool, geography: Geography, problems: list[Problem]
) -> RawControl:
    """Read a table that is not one of a study's controls, or raise an `InputError`."""
    (source,) = sources_of([settings])
    with collecting(problems):
        raw = read_control(source, Known(pool.schema, geography.zones), problems)
    _refuse(problems)
    assert raw is not None
    return raw


def bind_table(
    settings: ControlSettings, pool: Pool, geography: Geography, year: int | None = None
) -> tuple[list[ControlTable], list[Problem]]:
    """Tie one table to a pool and a run's geography. Return it with its warnings, or raise.

    `year` picks one of the file's years, whose numbers then hold in every year of the geography.
    A second table comes back where the file has suppressed cells and states their totals.
    """
    problems: list[Problem] = []
    raw = _in_year(read_alone(settings, pool, geography, problems), year)
    placement = place_table(raw, geography, problems)
    dimensions = match_dimensions(raw, pool, problems)
    _refuse(problems)
    assert placement is not None
    with collecting(problems):
        controls = make_controls(raw, dimensions, placement, pool, problems)
        problems += coverage_of(controls, pool, has_total=True)
        controls = adjusted(controls, pool, problems)
    _refuse(problems)
    warnings = [_outside_study(problem) for problem in problems if problem.severity == "warning"]
    return [control.table for control in controls], warnings


def top_up_table(marginals: Path | Frame | None, sample: Pool) -> ControlTable:
    """Read the outside table that a top-up adds generated rows to meet."""
    if marginals is None:
        cause = "Topping up needs a table of outside marginals."
        raise InputError(Problem(cause, "Give one.", setting="training.marginals"))
    if sample.has_households:
        cause = "Topping up adds persons, and this sample is of households."
        raise InputError(Problem(cause, "Balance by weights, or synthesize persons only."))
    (table, *others), _ = bind_table(
        ControlSettings(file=marginals, zone=""), sample, Geography.whole()
    )
    if others or not (table.is_complete(sample) and np.sum(table.targets) > 0):
        cause = "A top-up needs one table, with a known count for the cell of every sample row."
        remedy = "Add the missing categories or counts, and keep its attributes in the sample."
        raise InputError(Problem(cause, remedy, marginals.name))
    return table


def _in_year(raw: RawControl, year: int | None) -> RawControl:
    years = sorted(raw.years)
    if str(year) in years or (year is None and len(years) == 1):
        return raw.only_year(years[0] if year is None else str(year))
    if years:
        cause = f"It has the years {listing(years, most=12)}."
        raise InputError(Problem(cause, "Choose one of them.", raw.source.settings.file.name))
    return raw


def _refuse(problems: list[Problem]) -> None:
    raise_errors(map(_outside_study, problems))


def _outside_study(problem: Problem) -> Problem:
    """Drop the remedies, which would change the study's controls and not this table."""
    setting = "" if problem.setting.startswith("controls") else problem.setting
    return replace(problem, setting=setting, remedies=())
