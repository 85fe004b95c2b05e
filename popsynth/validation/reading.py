"""Reading a survey or a zonal table as a reference for a run."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from popsynth import expressions
from popsynth.arrays import Floats
from popsynth.controls.dimensions import attribute_named, match_dimension
from popsynth.controls.figures import Figures, from_marginals
from popsynth.controls.shares import SEEMS_SHARES, add_up_as_shares
from popsynth.controls.source import Source
from popsynth.errors import InputError, Problem, listing, raise_errors
from popsynth.files import digest
from popsynth.inputs.areas import stem
from popsynth.pool import Pool
from popsynth.run import Run
from popsynth.sample.links import looks_like_id
from popsynth.sample.read import open_sources, read_sample
from popsynth.sample.weights import looks_like_weight
from popsynth.study.controls import ControlSettings
from popsynth.study.references import ReferenceSettings
from popsynth.study.sample import SampleSettings
from popsynth.tables.marginals import Marginals, read_marginals
from popsynth.tables.read import read_table
from popsynth.tables.text import plain
from popsynth.validation.merging import in_sample_bands, with_merges
from popsynth.validation.placing import placed
from popsynth.validation.reference import Reference

Places = dict[str, "pd.Series[str]"]
"""For each column of zones or years, where each of a reference's rows lies."""


def read_reference(settings: ReferenceSettings, run: Run) -> Reference:
    """Errors in matching categories stay in `problems`, so that the planner can mend them."""
    kind = kind_of(settings, run)
    problems: list[Problem] = []
    if settings.kind is None:
        cause = f"It was read as a {'survey' if kind == 'survey' else 'table of counts'}."
        problems.append(Problem(cause, file=settings.file.name, severity="note"))
    pool, places = (_survey if kind == "survey" else _table)(settings, run, problems)
    if _is_input(settings, run):
        cause = "This run was made from the same file, so agreeing with it proves little."
        problems.append(
            Problem(cause, "Use data that was held back.", settings.file.name, "", "warning")
        )
    if not pool.attributes:
        cause = "None of its columns is an attribute of the sample."
        remedy = f"Name them as the sample does: {listing(run.sample.attributes)}."
        raise InputError(Problem(cause, remedy, settings.file.name))
    reference = Reference(settings.name, kind, pool, problems=tuple(problems))
    return with_merges(placed(reference, places, settings, run.geography), settings, run)


def _is_input(settings: ReferenceSettings, run: Run) -> bool:
    sample, size = run.study.sample, settings.file.stat().st_size
    used = [sample.persons, sample.households, *(each.file for each in run.study.controls)]
    alike = [file for file in used if file and file.stat().st_size == size]
    return any(digest(file) == digest(settings.file) for file in alike)


def kind_of(settings: ReferenceSettings, run: Run) -> Literal["survey", "table"]:
    """A table has a column of figures, and each combination of its labels only once."""
    if settings.kind or settings.households or settings.weight is not None:
        return settings.kind or "survey"
    try:
        table = read_table(settings.file)
    except InputError:
        return "table"
    frame = table.frame.rename(columns=run.study.sample.rename)
    attributes = [name for name in frame.columns if attribute_named(run.sample, name)]
    others = [name for name in frame.columns.difference(attributes) if not _level(name, run)]
    if not attributes or "count" in map(plain, others):
        return "table"
    figures = [
        name
        for name in others
        if name in table.frame and np.isfinite(table.numbers(name)).mean() > 0.5
    ]
    counts = [
        name for name in figures if not looks_like_weight(name) and not looks_like_id(frame[name])
    ]
    if not counts or any(map(looks_like_weight, figures)):
        return "survey"
    # The first of several figures may be the zone, under a name that the run does not use.
    keys = frame.columns.difference(counts[1:] or counts)
    return "survey" if frame.duplicated(list(keys)).any() else "table"


def marginals_of(settings: ReferenceSettings, run: Run) -> Marginals:
    hints: dict[str, Any] = {"attributes": run.sample.attributes, "levels": run.geography.levels}
    return read_marginals(settings.file, settings.layout, **hints)


def _table(settings: ReferenceSettings, run: Run, problems: list[Problem]) -> tuple[Pool, Places]:
    table = marginals_of(settings, run)
    problems += [*table.problems, *(question.problem(table.name) for question in table.questions)]
    raise_errors(problems)
    figures = from_marginals(Source(0, table.name, ControlSettings(file=settings.file)), table, [])
    if not settings.layout.scale and _holds_shares(figures):
        remedy = "Use a table of counts, or set layout = { scale = 1 } if these are counts."
        raise InputError(Problem(SEEMS_SHARES, remedy, table.name))
    columns = {}
    for name, column in figures.labels.items():
        attribute = match_dimension(
            figures, str(name), run.sample, run.study.categories, []
        ).attribute
        if attribute and attribute not in columns:
            columns[attribute] = in_sample_bands(column, run.sample.categories(attribute))
        if attribute != name:
            cause = f"Its {name} was matched to the sample's {attribute}."
            cause = cause if attribute else f"It is added up over {name}, which the sample lacks."
            problems.append(Problem(cause, file=table.name, severity="note"))
    places = {
        key: figures.rows[key].take(figures.row) for key in (figures.zone, figures.year) if key
    }
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(figures.values)))
    return _of_rows(frame, figures.values, run), places


def _holds_shares(figures: Figures) -> bool:
    """Shares would make every zone weigh the same. Those of a single area do no harm."""
    is_whole = add_up_as_shares(figures.row, np.nan_to_num(figures.values))
    return len(figures.rows) > 1 and (figures.is_percent or is_whole)


def _survey(settings: ReferenceSettings, run: Run, problems: list[Problem]) -> tuple[Pool, Places]:
    levels = [*run.geography.levels, run.study.geography.sample_column or ""]
    try:
        survey = read_sample(_read_as_sample(settings, run), [*run.sample.attributes, *levels])
    except InputError as error:
        raise InputError(*map(_readdressed, error.problems)) from None
    problems += [_readdressed(found) for found in survey.problems if found.file]
    pool, places = survey.pool, {}
    for name in pool.attributes:
        if level := _level(name, run):
            column = pool.frame([name], "persons")[name]
            places[level] = column.take(pool.starts[:-1])

    def shared(frame: pd.DataFrame) -> pd.DataFrame:
        names = {attribute_named(run.sample, name): name for name in frame.columns}
        columns = {
            ours: in_sample_bands(frame[name], run.sample.categories(ours))
            for ours, name in names.items()
            if ours
        }
        return pd.DataFrame(columns, index=frame.index, copy=False)

    pool = replace(pool, households=shared(pool.households), persons=shared(pool.persons))
    if not pool.has_households:
        pool = replace(_of_rows(pool.persons, pool.weights, run), donors=pool.donors)
    return pool, places


def _readdressed(problem: Problem) -> Problem:
    """A problem of reading a sample, pointing at the page on which a reference is mended."""
    return replace(problem, remedy=problem.remedy.replace("Sample page", "Validate page"))


def _read_as_sample(settings: ReferenceSettings, run: Run) -> SampleSettings:
    """The sample's own settings, as far as the survey has the columns that they name."""
    own = run.study.sample
    files = SampleSettings(persons=settings.file, households=settings.households, rename=own.rename)
    sources = [source for source in open_sources(files, []) if source]
    columns = {name: source.frame[name] for source in sources for name in source.frame.columns}

    def kept(name: str | None) -> str | None:
        return name if name in columns else None

    def met(expression: str | None) -> str | None:
        return (
            expression
            if expression and set(expressions.columns(expression)) <= {*columns}
            else None
        )

    housed = bool(settings.households or (kept(own.household_id) and not own.households))
    changes: dict[str, Any] = {
        "weight": kept(own.weight) if settings.weight is None else settings.weight,
        "keep_persons": met(own.keep_persons),
        "bands": {
            name: starts
            for name, starts in own.bands.items()
            if any(name in s.frame and np.isfinite(s.numbers(name)).mean() > 0.5 for s in sources)
        },
        "merge": {
            name: {
                new: list(columns[name].cat.categories.intersection(olds))
                for new, olds in merges.items()
            }
            for name, merges in own.merge.items()
            if name in columns and name not in own.bands
        },
    }
    if housed:
        changes |= {
            "household_id": kept(own.household_id),
            "person_weight": kept(own.person_weight),
            "persons_only": own.persons_only,
            "keep_households": met(own.keep_households),
            "group_quarters": met(own.group_quarters),
            "derive": {
                name: rule
                for name, rule in own.derive.items()
                if kept(rule.of) == rule.of and met(rule.where) == rule.where and not kept(name)
            },
        }
    return files.model_copy(update=changes)


def _level(column: str, run: Run) -> str | None:
    """The level that a column is named for."""
    if plain(column) == plain(run.study.geography.sample_column or ""):
        return run.geography.sample_area
    return next((level for level in run.geography.levels if stem(level) == stem(column)), None)


def _of_rows(frame: pd.DataFrame, weights: Floats, run: Run) -> Pool:
    """Rows with household attributes alone are households, though they list no members."""
    if run.sample.unit_of(list(frame.columns)) == "persons":
        return Pool.of_persons(frame, weights)
    return Pool(
        frame, pd.DataFrame(), np.zeros(len(frame), int), weights, np.ones(len(frame), bool)
    )
