"""Codebooks: popsynth's own for the surveys that it recognizes, and one that the planner brings.

A codebook fills in the settings that the planner has left open, and never overrules one.
"""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files as package_files
from typing import Any, get_args

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.arrays import coded, group_rows
from popsynth.core.members import from_numbers, relabelled
from popsynth.core.names import named, normalize_name
from popsynth.core.pool import codes
from popsynth.core.schema import ColumnSettings
from popsynth.core.settings import Section
from popsynth.core.words import Role, Words
from popsynth.errors import InputError, Problem, Remedy, listing
from popsynth.inputs.sample.survey_file import SampleFile
from popsynth.study.sections import SampleSettings
from popsynth.tables.read import read_table

_HEADS = {
    "variable": Words("var(iable)?(_name)? varname column field attribute name"),
    "code": Words("codes? values?"),
    "label": Words("(value_)?labels? meaning description category"),
}
_SHEET = ".*(codebook|dictionary|labels|codes).*"
_YES = ("1", "x", "y", "yes", "true")


class Codebook(Section):
    """A file of codebooks/. It names columns as the survey does."""

    name: str
    recognized_by: list[str]
    """Columns of the person file."""
    attributes: list[str]
    weight: str
    person_weight: str
    household_id: str
    group_quarters: list[str]
    """Conditions, of which the first whose column is there is used."""
    rectangular: bool = False
    """Whether the person file alone holds households."""
    samples: list[str] = []
    """Columns that tell apart the samples of one file, the year first. Ids repeat between them."""
    factors: dict[str, list[str]] = {}
    """A column of price factors, and the amounts that it applies to."""
    price_index: str = ""
    """The factor that is an index, and so counts relative to the last year's."""
    recode: dict[str, dict[str, str]] = {}
    travel: dict[str, str] = {}
    """The column that tells each thing that a travel model asks about and that has no role."""
    columns: dict[str, ColumnSettings] = {}


@cache
def _codebooks() -> list[Codebook]:
    folder = package_files(__package__) / "codebooks"
    texts = (file.read_text("utf-8") for file in sorted(folder.iterdir(), key=str))
    return [Codebook.checked(tomllib.loads(text)) for text in texts]


def columns_of_codebooks() -> set[str]:
    """List the columns that are needed to recognize and adjust a known survey."""
    return {
        name
        for book in _codebooks()
        for name in (
            *book.recognized_by,
            *book.samples,
            *book.factors,
            *(column for text in book.group_quarters for column in expressions.columns(text)),
        )
    }


def travel_columns(settings: SampleSettings) -> dict[str, list[str]]:
    """List the known surveys' columns for each `travel` key, after any renaming."""
    renamed = {normalize_name(old.rpartition(".")[2]): new for old, new in settings.rename.items()}
    found: dict[str, list[str]] = {}
    for key, name in (pair for book in _codebooks() for pair in book.travel.items()):
        found.setdefault(key, []).append(renamed.get(normalize_name(name), name))
    return found


def survey_labels(name: str) -> dict[str, str]:
    """Return the labels of a known survey's column, for a sample that was read without them."""
    described = (book.columns.get(named(name, book.columns) or "") for book in _codebooks())
    return next((own.labels for own in described if own), {})


def with_codebooks(
    settings: SampleSettings, files: Sequence[SampleFile], problems: list[Problem]
) -> SampleSettings:
    """Fill in the settings from the codebooks, and adjust a known survey's `files` in place."""
    if settings.codebook is not None:
        settings = _described(settings, _read_codebook(settings, files, problems), files)
    for book in _codebooks():
        survey = _Survey(book, settings, files)
        if all(survey.name_in(files[-1], name) for name in book.recognized_by):
            public = {"public": settings.public is not False}
            if not settings.recognize:
                return settings.model_copy(update=public)
            problems.append(Problem(f"The sample was recognized as {book.name}.", severity="note"))
            return survey.read(problems).model_copy(update=public)
    return settings


class _Survey:
    def __init__(self, book: Codebook, settings: SampleSettings, files: Sequence[SampleFile]):
        self.book, self.settings, self.files = book, settings, files

    def name_in(self, file: SampleFile, name: str) -> str | None:
        """Return what one of the survey's columns is called in this file, after any renaming."""
        renamed = {
            normalize_name(old.removeprefix(f"{file.unit}.")): new
            for old, new in self.settings.rename.items()
        }
        return file.find(renamed.get(normalize_name(name), name))

    def name(self, name: str) -> str | None:
        return next(filter(None, (self.name_in(file, name) for file in self.files)), None)

    def read(self, problems: list[Problem]) -> SampleSettings:
        book, settings = self.book, self.settings
        for file in self.files:
            for name, new in book.recode.items():
                if own := self.name_in(file, name):
                    column = file.frame[own]
                    labels = [new.get(_unpadded(old).lower(), old) for old in column.cat.categories]
                    file.frame = file.frame.assign(**{own: relabelled(codes(column), labels)})
        self._pool_samples(problems)
        for factor, amounts in book.factors.items():
            self._adjust(factor, amounts, problems)
        changes = self._keys()
        if settings.attributes is None and not settings.every_attribute:
            usual = filter(None, map(self.name, book.attributes))
            changes["attributes"] = list(dict.fromkeys([*usual, *settings.bands, *settings.merge]))
        unset = {key: value for key, value in changes.items() if getattr(settings, key) is None}
        columns = {own: each for name, each in book.columns.items() if (own := self.name(name))}
        return _described(settings.model_copy(update=unset), columns, self.files)

    def _keys(self) -> dict[str, Any]:
        book, settings = self.book, self.settings
        own_weight = self.name_in(self.files[-1], book.person_weight)
        # Whoever weighs a rectangular file by its persons wants persons.
        by_persons = settings.weight and self.name(settings.weight) == own_weight
        is_grouped = book.rectangular and not by_persons and settings.household_id is None
        if len(self.files) == 1 and not (settings.household_id or is_grouped):
            return {"weight": own_weight}
        conditions = (
            expressions.renamed(text, lambda own: own._replace(name=self.name(own.name) or ""))
            for text in book.group_quarters
            if all(self.name_in(self.files[0], name) for name in expressions.columns(text))
        )
        has_both = len(self.files) == 2 or book.rectangular
        return {
            "weight": self.name(book.weight),
            "person_weight": own_weight,
            "household_id": self.name(book.household_id),
            "group_quarters": next(conditions, None) if has_both else None,
        }

    def _read_with(self, name: str) -> set[str]:
        """Return the columns that the planner's formulas and filters combine with this one."""
        own = self.settings
        texts = [*own.compute.items(), ("", own.keep_households), ("", own.keep_persons)]
        groups = [{made, *expressions.columns(text)} - {""} for made, text in texts if text]
        found: set[str] = set()
        for group in groups * len(groups):
            found |= group if group & (found | {self.name(name)}) else set()
        return found

    def _pool_samples(self, problems: list[Problem]) -> None:
        """Give the households of several samples ids of their own, and each sample its share."""
        book, file = self.book, self.files[-1]
        names = [own for name in book.samples if (own := self.name_in(file, name))]
        samples, first = group_rows((codes(file.frame[name]) for name in names), len(file.frame))
        if len(first) < 2 or len(self.files) > 1:
            return
        years = sorted(file.frame[names[0]].cat.categories, reverse=True)
        has_money = any(self.name(name) for name in book.factors[book.price_index])
        is_settled = self.name(book.price_index) or any(map(self._read_with, book.samples))
        if len(years) > 1 and has_money and not is_settled:
            raise InputError(self._which_year(names[0], years))
        serial = str(self.name_in(file, book.household_id))
        homes, rows = group_rows([samples, codes(file.frame[serial])], len(samples))
        parts = file.frame[[*names, serial]].take(rows).astype(str)
        ids = parts[names[0]].str.cat(parts.iloc[:, 1:], sep="-")
        file.frame = file.frame.assign(**{serial: coded(homes, pd.Index(ids))})
        kept, among = len(first), file.frame.take(first)
        for text in filter(None, [self.settings.keep_households, self.settings.keep_persons]):
            if {*expressions.columns(text)} <= {*names}:
                kept = min(kept, int(expressions.evaluate(text, among).sum()))
        if kept > 1:
            for own in filter(None, map(self.name, [book.weight, book.person_weight])):
                file.frame = file.frame.assign(**{own: from_numbers(file.numbers(own) / kept)})
            cause = f"Its {kept} samples are pooled, and the weights divided by {kept}."
            problems.append(Problem(cause, file=file.name, severity="note"))

    def _which_year(self, name: str, years: list[str]) -> Problem:
        key, before = ("sample", "keep_persons"), self.settings.keep_persons
        also = f"({before}) and " if before else ""
        conditions = {f"Only {year}": f"{name} == {year}" for year in years}
        conditions["All of them, in each year's own dollars"] = f"{name} >= {years[-1]}"
        return Problem(
            f"It holds {listing(years[::-1])}, and no {self.book.price_index} to bring their "
            "dollars to one year. Which are to be used?",
            file=self.files[-1].name,
            setting="sample.keep_persons",
            remedies=tuple(Remedy(label, {key: also + own}) for label, own in conditions.items()),
        )

    def _adjust(self, factor: str, amounts: list[str], problems: list[Problem]) -> None:
        """Bring amounts to one year's dollars, but for those that the planner adjusts."""
        adjusted, taken = [], self._read_with(factor)
        for file in self.files:
            if (own := self.name_in(file, factor)) is None:
                continue
            factors = file.numbers(own)
            # The files write 1.015250 as 1015250, and the Census Bureau's API does not.
            factors = np.where(factors > 1000, factors / 1e6, factors)
            if factor == self.book.price_index:
                year = self.name_in(file, self.book.samples[0])
                factors = factors / factors[np.nanargmax(file.numbers(year)) if year else 0]
            for name in filter(None, (self.name_in(file, name) for name in amounts)):
                if name in taken:
                    continue
                values = np.round(file.numbers(name) * np.nan_to_num(factors, nan=1.0))
                file.frame = file.frame.assign(**{name: from_numbers(values)})
                adjusted.append(name)
        if adjusted:
            cause = f"{listing(adjusted)} are in one year's dollars, by {factor}."
            problems.append(Problem(cause, severity="note"))


def _unpadded(code: str) -> str:
    """Drop the leading zeros that only some files give a code."""
    return (code.lstrip("0") or "0") if code.isdecimal() else code


def _described(
    settings: SampleSettings, book: Mapping[str, ColumnSettings], files: Sequence[SampleFile]
) -> SampleSettings:
    """Add a codebook's description of each column to the settings. The planner's own wins."""
    columns = dict(settings.columns)
    taken = {own.role for own in columns.values()}
    for name, described in book.items():
        known = next(file.frame[name] for file in files if name in file.frame).cat.categories
        if name in settings.compute or name in settings.bands:
            described = ColumnSettings(role=described.role, missing=described.missing)
        own = _in_codes_of(described, known, set(settings.merge.get(name, ())))
        own["role"] = None if described.role in taken else described.role
        taken.add(own["role"])
        key = next((key for key in columns if normalize_name(key) == normalize_name(name)), name)
        stated = columns.get(key, ColumnSettings()).model_dump(exclude_defaults=True)
        labels = own["labels"] | stated.get("labels", {})
        columns[key] = ColumnSettings(**own | stated | {"labels": labels})
    return settings.model_copy(update={"columns": columns})


def _in_codes_of(described: ColumnSettings, known: pd.Index, merged: set[str]) -> dict[str, Any]:
    """Spell a column's codes as the file does. A code that names a merge loses its label."""
    own = described.model_dump()
    if not (described.labels or described.missing):
        return own
    spelt = {_unpadded(code): code for code in known}

    def present(codes: Sequence[str]) -> Iterator[str]:
        return (spelt[_unpadded(code)] for code in codes if _unpadded(code) in spelt)

    labels = {code: text for key, text in described.labels.items() for code in present([key])}
    return own | {
        "labels": {code: text for code, text in labels.items() if code not in merged},
        "groups": {} if merged else {n: list(present(c)) for n, c in described.groups.items()},
        "missing": list(present(described.missing)),
    }


def _read_codebook(
    settings: SampleSettings, files: Sequence[SampleFile], problems: list[Problem]
) -> dict[str, ColumnSettings]:
    """Read the planner's table of variable, code and label, with optional `missing` and `role`."""
    assert settings.codebook is not None
    table = read_table(settings.codebook, prefer=_SHEET, encoding=settings.encoding)
    names = list(table.frame.columns)
    heads = [next((name for name in names if words.are(name)), None) for words in _HEADS.values()]
    if None in heads:
        cause = (
            f"A codebook needs the columns variable, code and label, and it has {listing(names)}."
        )
        raise InputError(Problem(cause, "Name them so.", table.name, setting="sample.codebook"))
    rows = table.frame[heads].astype(str).set_axis(list(_HEADS), axis=1)
    for extra in ("missing", "role"):
        rows[extra] = table.frame[head].astype(str) if (head := table.column(extra)) else ""
    # A variable is often named once, beside the first of its codes.
    rows["variable"] = rows["variable"].where(rows["variable"] != "").ffill()
    book, unknown = {}, []
    for variable, own in rows.groupby("variable", sort=False):
        renamed = settings.rename.get(str(variable), str(variable))
        if (name := next(filter(None, (file.find(renamed) for file in files)), None)) is None:
            unknown.append(variable)
            continue
        labelled = own[(own["code"] != "") & (own["label"] != "")]
        labelled = labelled.drop_duplicates(["code", "label"])
        if len(twice := labelled["code"][labelled["code"].duplicated()]):
            cause = f"It gives {variable} {twice.iloc[0]} two labels."
            raise InputError(Problem(cause, "Keep one.", table.name, table.place(twice.index[0])))
        roles = own["role"].str.lower().str.replace(" ", "_")
        book[name] = ColumnSettings(
            labels=dict(zip(labelled["code"], labelled["label"], strict=True)),
            missing=own["code"][own["missing"].str.lower().isin(_YES)].tolist(),
            role=next((role for role in get_args(Role) if (roles == role).any()), None),
        )
    if not book:
        cause = f"None of its variables ({listing(unknown, most=4)}) is a column of the sample."
        raise InputError(Problem(cause, "Check the file.", table.name, setting="sample.codebook"))
    problems.append(Problem(f"It labels {listing(book)}.", file=table.name, severity="note"))
    return book
