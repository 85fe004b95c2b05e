"""Screening: taking out of a run what would give its confidential sample away.

The download, the exports, the report and a shared folder are all made from `screened(run)`.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, Ints, coded
from popsynth.core.controls import ControlTable
from popsynth.core.members import spelt_number
from popsynth.core.pool import Pool, codes
from popsynth.core.population import RETIRED, Population
from popsynth.core.ranges import label_numbers
from popsynth.core.respondents import MAX_COUNT_SPAN, MIN_RESPONDENTS, count_respondents, size_limit
from popsynth.core.schema import MISSING, Attribute
from popsynth.errors import Problem, listing
from popsynth.generators.cells import conditions_of
from popsynth.run import Run
from popsynth.run.record import RunRecord
from popsynth.study.scenario import LEVER_TABLE
from popsynth.study.sections import DONOR

WITHHELD = "(withheld)"
_NEARLY_ALWAYS = 0.9
COPIES = Problem(
    "These rows are copies of confidential survey records, though without their ids.",
    "To pass a population on, make it with a generative method, such as autoregressive.",
    severity="warning",
)
_IMPORTED = Problem(
    "An imported population may hold copies of confidential survey records.",
    "Ask whoever made it before you pass it on.",
    severity="warning",
)
_PASSED_SETTINGS = (
    *("name", "simulated", "method", "seed", "size", "output_format"),
    *("controls", "geography", "training", "allocation", "repopulate"),
)
_BETWEEN_LABELS = re.compile(r"( to | \+ )")
_BAND = re.compile(r"-?\d+(?:\.\d+)? to -?\d+(?:\.\d+)?")
_QUOTED_OR_FIGURE = re.compile(r'"[^"]*"|“[^”]*”|[^\s,;:()]*\d(?:[\d,]*\d)?[^\s,;:()]*(?<!\.)')
Spared = Mapping[str, Collection[str]]
"""For an attribute, the categories that are about to be merged or left out anyway."""
_NONE: Spared = {}
_SCREENS: "WeakKeyDictionary[Pool, Screen]" = WeakKeyDictionary()


class Screen:
    """Knows which of a sample's values are rare: those of under `MIN_RESPONDENTS` households."""

    def __init__(self, sample: Pool) -> None:
        # Nothing here refers to the pool itself, which is this screen's key in a weak cache.
        self._schema = sample.schema
        self._counts = {name: count_respondents(sample, name) for name in sample.attributes}

    @classmethod
    def of(cls, run: Run) -> "Screen":
        if run.sample not in _SCREENS:
            _SCREENS[run.sample] = cls(run.whole_sample)
        return _SCREENS[run.sample]

    def respondents(self, attribute: str, categories: "pd.Index[str]") -> Ints:
        """Count the survey's households that have each of these categories."""
        at = self._schema[attribute].categories.get_indexer(categories)
        return np.append(self._counts[attribute], 0)[at]

    def rare_words(self, attribute: str) -> "pd.Index[str]":
        """Return the rare categories that are words or codes, and not quantities."""
        own, counts = self._schema[attribute], self._counts[attribute]
        is_word = (np.isnan(own.numbers) | own.is_code) & ~own.is_missing
        return own.categories[is_word & (counts > 0) & (counts < MIN_RESPONDENTS)]

    def above_top_code(self, attribute: str) -> dict[str, str]:
        """Map each number over the survey's third highest to that third highest."""
        own, values = self._schema[attribute], np.sort(self._numbers[attribute])
        if len(values) < MIN_RESPONDENTS:
            return {}
        top, numbers = values[-MIN_RESPONDENTS], np.where(own.is_missing, np.nan, own.numbers)
        tops = own.categories[numbers == top]
        return dict.fromkeys(own.categories[numbers > top], tops[0]) if len(tops) else {}

    def label(self, attribute: str, label: str) -> str:
        """Return a category's label, or a band's such as `120 to 98765`, without rare values."""
        rare = self.rare_words(attribute)
        parts = [label] if label in rare else _BETWEEN_LABELS.split(label)
        return "".join(WITHHELD if own in rare else self._number(attribute, own) for own in parts)

    def rows(self, rows: pd.DataFrame, attribute: str, category: str) -> pd.DataFrame:
        """Screen a table's `category` column, whose attributes are in its `attribute` column."""
        pairs = zip(rows[attribute], rows[category], strict=True)
        labels = [self.label(name, own) if name in self._schema else own for name, own in pairs]
        return rows.assign(**{category: labels})

    def control(self, table: ControlTable) -> ControlTable:
        """Screen the labels of a lever's table, which come from the survey. A control is public."""
        if not _is_from_lever(table):
            return table
        cells, seen = [], Counter[str]()
        for cell in table.cells:
            titles = {
                n: self.label(n, own) for n, own in cell.categories.items() if n in self._schema
            }
            label = cell.label
            for name, title in titles.items():
                label = label.replace(f"{name}={cell.categories[name]}", f"{name}={title}")
            seen[label] += 1
            label += f" ({seen[label]})" * (seen[label] > 1)
            cells.append(replace(cell, label=label, categories={**cell.categories, **titles}))
        return replace(table, cells=tuple(cells))

    def lever(self, text: str) -> str:
        """Screen a lever's description. Its own figures stay, and rare values go."""
        for name in (name for name in self._schema if name in text):
            text = _BAND.sub(partial(self._band, name), text)
        return self._without_words(text, WITHHELD)

    def text(self, text: str) -> str:
        """Put dots in place of every figure, quotation and rare category in free text."""
        text, names = self._without_words(text, "…"), self._schema.keys()
        return _QUOTED_OR_FIGURE.sub(lambda it: it[0] if it[0].strip('"') in names else "…", text)

    def problems(self, problems: Iterable[Problem]) -> list[Problem]:
        """Keep warnings without their figures and quotations, and drop notes that have any."""
        kept, changed = [], 0
        for own in problems:
            cause, remedy, place = map(self.text, (own.cause, own.remedy, own.place))
            plain = replace(own, cause=cause, remedy=remedy, place=place)
            changed += plain != own
            kept += [plain] if plain == own or own.severity != "note" else []
        cause = "Figures and quotations in these notes are withheld, as the survey is confidential."
        said = [Problem(cause, "Its owner has them in full.", severity="note")] if changed else []
        return [*dict.fromkeys(kept), *said]

    def _band(self, attribute: str, band: re.Match[str]) -> str:
        return self.label(attribute, band[0])

    def _without_words(self, text: str, instead: str) -> str:
        for word in (own for own in self._words if own in text):
            text = re.sub(rf"(?<!\w){re.escape(word)}(?!\w)", instead, text)
        return text

    def _number(self, attribute: str, text: str) -> str:
        value, values = label_numbers(pd.Index([text]))[0], self._numbers[attribute]
        if np.isnan(value) or not len(values) or (values == value).sum() >= MIN_RESPONDENTS:
            return text
        if (values <= value).sum() < MIN_RESPONDENTS:
            return "lowest"
        if (values >= value).sum() < MIN_RESPONDENTS:
            return "highest"
        return f"about {spelt_number(float(f'{value:.2g}'))}"

    @cached_property
    def _numbers(self) -> dict[str, Floats]:
        """Each attribute's numbers, one a respondent. Codes have none."""
        return {
            name: np.repeat(
                own.numbers, self._counts[name] * np.isfinite(own.numbers) * ~np.bool_(own.is_code)
            )
            for name, own in self._schema.items()
        }

    @cached_property
    def _words(self) -> list[str]:
        """The rare words and their labels, the longest first."""
        words = {
            spelling
            for name, own in self._schema.items()
            for word in self.rare_words(name)
            for spelling in (word, own.label_of(word))
        }
        return sorted(words, key=len, reverse=True)


def screened(run: Run, spared: Spared = _NONE) -> Run:
    """Return a copy of the run that is safe to write out. Write its rows `without_ids`.

    With a confidential sample, the record quotes nothing, the pool lists no unused rare value,
    and a trained method's rare values are replaced.
    """
    passed = copy(run)
    passed.record = screened_record(run, spared)
    if run.is_confidential and run.has_population:
        for name in ("schema", "zone_weights", "_rows", "fit"):
            vars(passed).pop(name, None)
        vars(passed)["_fitted"] = tuple(map(Screen.of(run).control, run.controls)), run.achieved
        passed.population = _screened_population(run, spared)
        passed.pool = passed.population.pool
    return passed


def screened_record(run: Run, spared: Spared = _NONE) -> RunRecord:
    record = without_references(run)
    if not run.is_confidential:
        return record
    changes: dict[str, Any] = {
        "settings": {k: own for k, own in run.record.settings.items() if k in _PASSED_SETTINGS},
        "problems": [*screening_notes(run, spared), *Screen.of(run).problems(run.record.problems)],
    }
    return record.model_copy(update=changes)


def without_references(run: Run) -> RunRecord:
    """Return the record without the references' settings and file names, which may be secret."""
    files = {file for own in run.study.references for file in (own.file, own.households)}
    theirs = {name for file, name in run.study.input_names().items() if file in files}
    record = run.record
    inputs = {name: digest for name, digest in record.inputs.items() if name not in theirs}
    settings = {key: own for key, own in record.settings.items() if key != "references"}
    return record.model_copy(update={"inputs": inputs, "settings": settings})


def screening_notes(run: Run, spared: Spared = _NONE) -> list[Problem]:
    """Return the warnings and notes for whoever passes the run's files on."""
    if run.copies_records:
        return [_IMPORTED if run.study.rests_on_import else COPIES]
    used = {n: own for n, own in _replacements(run, spared).items() if _has_any(run, n, own)}
    notes, why = [], "as the survey is confidential."
    if blanked := [name for name, own in used.items() if MISSING in own.values()]:
        cause = f"Values of {listing(blanked)} that under {MIN_RESPONDENTS} respondents have"
        notes.append(Problem(f"{cause} are written as missing values, {why}", severity="warning"))
    if capped := [name for name in used if name not in blanked]:
        cause = f"In {listing(capped)}, values over the survey's third highest are written as that"
        notes.append(Problem(f"{cause} one, {why}", severity="note"))
    if run.is_confidential and run.copies @ (run.pool.sizes > size_limit(run.whole_sample)):
        cause = "Some households are larger than the survey's third largest, and may be recognized."
        remedy = "Make the run again, with no control that needs them."
        notes.append(Problem(cause, remedy, severity="warning"))
    return notes


def without_ids(population: Population) -> Population:
    return replace(population, pool=replace(population.pool, donors=None))


def screened_rows(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """Screen rows that a confidential run wrote beside its population, such as a scenario's."""
    rows, replacements = rows.drop(columns=DONOR, errors="ignore"), _replacements(run, _NONE)
    for name, column in rows.items():
        own = replacements.get(str(name), {})
        if isinstance(column.dtype, pd.CategoricalDtype):
            new = column.astype(object).replace(dict(own))
            rows[name] = new.mask(column.isin([*own]) & (new == MISSING)).astype("category")
        elif own and pd.api.types.is_numeric_dtype(column):
            numbers = {int(float(old)): int(float(to)) for old, to in own.items() if to}
            is_blank = column.isin([float(old) for old, to in own.items() if to == MISSING])
            rows[name] = column.replace(numbers).mask(is_blank)
    return rows


def _replacements(run: Run, spared: Spared) -> dict[str, dict[str, str]]:
    """Map each rare value that a model may repeat to what is written in its place.

    A category becomes a missing value, and the highest ages and counts are top-coded. Amounts
    already got stand-ins in training.
    """
    if run.copies_records or not run.is_confidential:
        return {}
    screen, found = Screen.of(run), dict[str, dict[str, str]]()
    for name, own in run.pool.schema.items():
        new = {} if own.role in ("age", "sex") else dict.fromkeys(screen.rare_words(name), MISSING)
        if name not in found and _is_age_or_count(own, run.pool):
            new = screen.above_top_code(name)
            # Without such evidence it may hold codes, and the next lower code would be false.
            is_controlled = any(name in table.attributes for table in run.controls)
            if not (is_controlled or own.role in ("age", "vehicles", "household_size")):
                new = dict.fromkeys(new, MISSING)
        new = _keeping_controls(run, name, new)
        found[name] = found.get(name, {}) | new
        if own.role == "age" and name in run.sample.persons:
            for twin in _copies_of_age(run.sample, name):
                found[twin] = found.get(twin, {}) | _keeping_controls(run, twin, new)
    for name, new in found.items():
        found[name] = {old: to for old, to in new.items() if old not in spared.get(name, ())}
    return {name: new for name, new in found.items() if new}


def _is_age_or_count(attribute: Attribute, pool: Pool) -> bool:
    """Wider numbers got stand-ins in training, and a household's size shows in its rows anyway."""
    shows_in_rows = attribute.role == "household_size" and pool.has_households
    if attribute.type != "integer" or attribute.role == "sex" or shows_in_rows:
        return False
    numbers = pd.Series(attribute.numbers[~attribute.is_missing])
    return attribute.role == "age" or bool(numbers.max() - numbers.min() <= MAX_COUNT_SPAN)


def _keeping_controls(run: Run, name: str, new: dict[str, str]) -> dict[str, str]:
    """Keep only the replacements that leave the public controls as they were met."""
    tables = [own for own in run.controls if new and name in own.attributes]
    for cell in (cell for table in tables if not _is_from_lever(table) for cell in table.cells):
        asked = conditions_of(cell, run.sample).get(name, frozenset())
        new = {old: to for old, to in new.items() if not _changes_cell(old, to, asked)}
    return new


def _copies_of_age(sample: Pool, age: str) -> Iterator[str]:
    """The household attributes that nearly always hold a member's age, such as the head's."""
    ages = sample.schema[age].numbers[codes(sample.persons[age])]
    for name in sample.households.columns:
        own = sample.schema[name]
        values = np.where(own.is_missing, np.nan, own.numbers)[codes(sample.households[name])]
        # Where there is no such member, it is missing or 0.
        if (is_given := (values > 0) & (sample.sizes > 0)).any():
            is_equal = np.bincount(sample.owners, values[sample.owners] == ages, len(sample)) > 0
            if is_equal[is_given].mean() >= _NEARLY_ALWAYS:
                yield name


def _is_from_lever(table: ControlTable) -> bool:
    return table.name.startswith(LEVER_TABLE)


def _changes_cell(old: str, new: str, cell: Collection[str]) -> bool:
    """Whether a control names this very category, or the new number would leave its band."""
    return {*cell} == {old} if new == MISSING else (old in cell) != (new in cell)


def _has_any(run: Run, attribute: str, categories: Collection[str]) -> bool:
    pool = run.pool
    copies = run.copies[pool.owners] if attribute in pool.persons else run.copies
    return bool(copies[pool.column(attribute).isin(list(categories))].any())


def _screened_population(run: Run, spared: Spared) -> Population:
    population, screen, replacements = run.population, Screen.of(run), _replacements(run, spared)
    # Nobody living in a run still leaves it a candidate.
    used = np.flatnonzero(population.copies) if population.copies.any() else np.zeros(1, int)
    pool, position = population.pool.take(used), np.full(len(population.pool) + 1, RETIRED)
    position[used] = np.arange(len(used))
    for frame in (pool.households, pool.persons):
        for name in frame.columns:
            labels, own = frame[name].cat.categories, codes(frame[name])
            new = replacements.get(name, {})
            written = pd.Index([new.get(label, label) for label in labels]) if new else labels
            is_listed = screen.respondents(name, labels) >= MIN_RESPONDENTS
            is_listed[own] = True
            every = labels.append(written).unique()
            kept = every[every.isin(written[is_listed])]
            frame[name] = coded(kept.get_indexer(written)[own], kept)
    return replace(population, pool=pool, slots=position.astype(np.int32)[population.slots])
