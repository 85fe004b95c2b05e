"""Reads one table of people by zone, year, age and sex, in any layout."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, Ints, sum_by
from popsynth.core.names import named, normalize_label
from popsynth.core.pool import codes
from popsynth.core.ranges import parse_ranges, span_a_life
from popsynth.core.words import AGE, SEX, TIME, sex_of, sexes
from popsynth.errors import InputError, Problem, Remedy, blaming, listing, raise_errors
from popsynth.projection import ages
from popsynth.projection.settings import ProjectionSettings
from popsynth.study.document import require_files
from popsynth.tables.frames import Frame
from popsynth.tables.layout import Layout
from popsynth.tables.marginals import Marginals, read_marginals
from popsynth.tables.words import A_YEAR, holds_years

MAX_CELLS = 60_000_000
_MAX_ANSWERS = 6


@dataclass(frozen=True, eq=False)
class Census:
    """One year of a table. A table without zones, sexes or ages has one of each."""

    file: str
    year: int
    zones: pd.Index
    """Empty if the table is of the whole region."""
    sexes: list[str]
    """Empty if the table is not by sex."""
    starts: Ints
    """Each band's first age."""
    counts: Floats
    """Zones x sexes x bands, and NaN where the table has no figure."""


def sex_key(label: str) -> str:
    """Return a key that is the same for `F` in one file and `Women` in another."""
    return sex_of(label) or normalize_label(label)


def read_censuses(
    file: Path | Frame, settings: ProjectionSettings, problems: list[Problem], *, of_region: bool
) -> list[Census]:
    """Read each year of a table, or raise an `InputError` with the questions about it.

    A table `of_region` has one zone at most, and needs no ages.
    """
    require_files([file] if isinstance(file, Path) else [])
    table = read_marginals(file, settings.layouts.get(file.name, Layout()))
    with blaming(table.name):
        year = _dimension(table, "year")
        # A history uses every year, so skip the reader's question of which one to keep.
        asked = (q for q in table.questions if ("keep", year) not in q.remedies[0].edits)
        raise_errors([*table.problems, *(_in_settings(question, table) for question in asked)])
        if table.is_percent:
            raise InputError(Problem("It holds percentages.", "Give numbers of people."))
        problems += table.problems
        age, sex = _dimension(table, "age"), _dimension(table, "sex")
        if of_region:
            _ask_one_zone(table)
        elif age is None:
            cause = f"It has no ages: it is by {listing(table.dimensions) or 'nothing'}."
            raise InputError(Problem(cause, "Give a table that has a row or column for each age."))
        _ask_others(table, {year, age, sex}, settings)
        counted = np.flatnonzero(~table.is_total)
        if year:
            years = _years(table, year, counted)
        else:
            years = np.full(len(counted), _only_year(table, settings))
        found = [_census(table, int(y), counted[years == y], age, sex) for y in np.unique(years)]
    if table.zone:
        listed = pd.Index(table.labels[table.zone].take(counted).unique().tolist())
        if len(lost := listed.difference(np.concatenate([own.zones for own in found]).tolist())):
            cause = f"It has no figure at all for {listing(lost, most=3)}, so they are left out."
            problems.append(Problem(cause, file=table.name, severity="warning"))
    return found


def _counted_labels(table: Marginals, name: str) -> list[str]:
    """List a dimension's labels, except those that only totals have."""
    return list(table.labels[name][~table.is_total].unique())


def _dimension(table: Marginals, role: str) -> str | None:
    def has_role(name: str) -> bool:
        labels = _counted_labels(table, name)
        if role == "year":
            is_dated = all(A_YEAR.search(label) for label in labels)
            return holds_years(name, table.labels[name]) or (TIME.within(name) and is_dated)
        if role == "sex":
            return SEX.within(name) or bool(sexes(labels))
        # Ages may stand beside "Not stated" or another count, which is then a question.
        bands = list(parse_ranges(labels))
        return AGE.within(name) or (2 * len(bands) > len(labels) and span_a_life(bands))

    return next(filter(has_role, table.dimensions), None)


def _in_settings(question: Problem, table: Marginals) -> Problem:
    answers = tuple(answer.under("layouts", table.name) for answer in question.remedies)
    return replace(question, setting="", remedies=answers)


def _keeping(table: Marginals, name: str, label: str, kept: list[str]) -> Remedy:
    return Remedy(label, {("layouts", table.name, "keep", name): kept})


def _ask_others(table: Marginals, used: set[str | None], settings: ProjectionSettings) -> None:
    """Ask about any further dimension: citizenship can be added up, but variants cannot."""
    for name in table.dimensions:
        labels = _counted_labels(table, name)
        if name not in used and len(labels) > 1 and not named(name, settings.add_up):
            answers = [Remedy("Add them up", {("add_up",): [*settings.add_up, name]})]
            answers += [_keeping(table, name, f"Only {n}", [n]) for n in labels[:_MAX_ANSWERS]]
            cause = f"It is also by {name} ({listing(labels, most=3)}). Which are to be counted?"
            raise InputError(Problem(cause, remedies=tuple(answers)))


def _ask_one_zone(table: Marginals) -> None:
    """Ask which of several zones is the region. They may be variants of one projection."""
    if table.zone and len(labels := _counted_labels(table, table.zone)) > 1:
        answers = (_keeping(table, table.zone, f"Only {n}", [n]) for n in labels[:_MAX_ANSWERS])
        cause = f"It has figures for {listing(labels, most=3)}. Which are those of the region?"
        remedy = "If they are its parts, give their sum."
        raise InputError(Problem(cause, remedy, remedies=tuple(answers)))


def _only_year(table: Marginals, settings: ProjectionSettings) -> int:
    """Find a table's year from its stated date, or else from its file name and heading.

    Either of those may hold the year of the download, so ask if they differ.
    """
    if table.name in settings.year_of:
        return settings.year_of[table.name]
    dates = [label for name, label in table.fixed.items() if TIME.within(name)]
    dates += [line for line in table.title.splitlines() if TIME.are(A_YEAR.sub("", line))]
    heading = " ".join([*table.fixed.values(), table.title])
    dated, in_name, in_heading = (
        set(map(int, A_YEAR.findall(text))) for text in (" ".join(dates), table.name, heading)
    )
    years = sorted(dated or in_name & in_heading or in_name | in_heading)
    if len(years) == 1:
        return years[0]
    if not years:
        remedy = "Add a column of years, or put the year in the file's name."
        raise InputError(Problem("It does not say which year it is of.", remedy))
    answers = tuple(Remedy(str(year), {("year_of", table.name): year}) for year in years)
    cause = f"Its name and heading have {listing(years)}. Which year are its figures of?"
    raise InputError(Problem(cause, remedies=answers))


def _years(table: Marginals, name: str, cells: Ints) -> Ints:
    own, labels = codes(table.labels[name])[cells], table.labels[name].cat.categories
    years, dates = np.zeros(len(labels), int), dict[int, str]()
    for at in np.unique(own):
        years[at] = year = int(A_YEAR.findall(labels[at])[0])
        if dates.setdefault(year, labels[at]) != labels[at]:
            cause = f"It has two dates in {year}: {dates[year]} and {labels[at]}."
            raise InputError(Problem(cause, "Keep one date a year."))
    return years[own]


def _census(table: Marginals, year: int, cells: Ints, age: str | None, sex: str | None) -> Census:
    def axis(name: str | None) -> tuple[Ints, pd.Index]:
        if name is None:
            return np.zeros(len(cells), int), pd.Index([], dtype=object)
        own, used = pd.factorize(codes(table.labels[name])[cells])
        return own, table.labels[name].cat.categories[used]

    (zone, zones), (of_sex, sex_labels), (band, bands) = map(axis, (table.zone, sex, age))
    starts = _starts(table, age, bands.tolist()) if age else np.zeros(1, int)
    shape = max(len(zones), 1), max(len(sex_labels), 1), len(starts)
    if (size := int(np.prod(shape))) > MAX_CELLS:
        cause = f"Its zones, sexes and ages make {size:,} cells, and the limit is {MAX_CELLS:,}."
        raise InputError(Problem(cause, "Use five-year bands, or fewer zones."))
    at = np.ravel_multi_index((zone, of_sex, np.argsort(np.argsort(starts))[band]), shape)
    counts = sum_by(at, table.values[cells], size)
    counts[np.bincount(at, minlength=size) == 0] = np.nan
    counts = counts.reshape(shape)
    # Offices list a district that was merged away in every year, with no figures.
    if len(zones) and len(known := np.flatnonzero(~np.isnan(counts).all(axis=(1, 2)))):
        zones, counts = zones[known], counts[known]
    return Census(table.name, year, zones, list(sex_labels), np.sort(starts), counts)


def _starts(table: Marginals, name: str, labels: list[str]) -> Ints:
    """Return each label's first age. Together the labels must cover every age once."""
    spans = parse_ranges(labels)
    if others := [label for label in labels if label not in spans]:
        kept = [label for label in table.choices[name] if label not in others]
        cause = f'Among its ages is "{others[0]}", which is not an age.'
        answer = _keeping(table, name, f"Leave out {listing(others, most=3)}", kept)
        raise InputError(Problem(cause, "Correct it, or leave it out.", remedies=(answer,)))
    ordered = sorted(labels, key=spans.__getitem__)
    remedy = "Give every age from 0, each in one band."
    if ages.first_age(spans[ordered[0]]) > 0:
        raise InputError(Problem(f"Its ages start at {ordered[0]}.", remedy))
    if pair := ages.misfit([spans[label] for label in ordered]):
        one, other = (ordered[at] for at in pair)
        raise InputError(Problem(f'Its ages "{one}" are followed by "{other}".', remedy))
    return np.array([ages.first_age(spans[label]) for label in labels])
