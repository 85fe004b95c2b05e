"""Which attributes and rules make ActivitySim's columns, where the planner has not said."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.arrays import Floats, Ints
from popsynth.core.expressions import Column
from popsynth.core.names import normalize_name
from popsynth.core.pool import Pool, codes
from popsynth.core.ranges import Range, label_numbers, parse_ranges
from popsynth.core.schema import MISSING_LABELS, Attribute
from popsynth.core.words import Role, sex_of
from popsynth.errors import InputError, Problem, collecting, listing, raise_errors
from popsynth.inputs.sample.read import read_sample
from popsynth.run import Run
from popsynth.run.repopulate import donor_rows
from popsynth.study.sections import ActivitySimSettings, Mapped, Rule, Ruled

_ROLES: dict[str, Role] = {
    "income": "income",
    "auto_ownership": "vehicles",
    "age": "age",
    "sex": "sex",
    "work": "employment",
}
# Columns that come in the very codes that are wanted: ActivitySim's own, and four of the ACS.
_NAMES: dict[str, tuple[str, ...]] = {
    "HHT": ("HHT",),
    "pemploy": ("pemploy", "employ_status"),
    "pstudent": ("pstudent", "student_status"),
    "ptype": ("ptype", "person_type"),
    "ESR": ("ESR",),
    "WKHP": ("WKHP",),
    "SCHG": ("SCHG",),
}
CODES: dict[Ruled, dict[int, str]] = {
    "pemploy": {1: "full-time", 2: "part-time", 3: "not employed", 4: "under 16"},
    "pstudent": {1: "school", 2: "university", 3: "not a student"},
    "ptype": {
        1: "full-time worker",
        2: "part-time worker",
        3: "university student",
        4: "non-working adult",
        5: "retired",
        6: "driving-age student",
        7: "younger student",
        8: "preschool child",
    },
}
_PERSON_TYPES = (
    (8, "age < 6"),
    (7, "age < 16"),
    (6, "age < 18"),
    (1, "pemploy == 1"),
    (6, "(pstudent == 1) & (age < 20)"),
    (3, "pstudent != 3"),
    (2, "pemploy == 2"),
    (5, "age >= 65"),
    (4, ""),
)
# Patterns for the labels of an attribute such as WORK, in lower case with one space between words.
_NOT = (
    r"\b(no[tn ]|nowork|never|without|out of|un[ea]|inactiv|looking|seeking|retired|house)|less\b"
)
_JOB = r"(work|employ|\bjob)\w*|^(yes|true)$"
_STUDY = r"stud|school|educat|pupil"
Rules = Iterable[tuple[int, str]]
_SEXES = {"male": 1, "female": 2, None: np.nan}
_ALLOWED = {"sex": (1, 3), "HHT": (0, 7), "age": (0, 125), "auto_ownership": (0, 99)}
# No population's ages or incomes end this low, but the numbers of a survey's bands do.
_LAST_CODE = {"age": 21, "income": 99}
_OLDEST = 90
_TOP_INCOME = 1.5


def source_pool(run: Run, settings: ActivitySimSettings) -> Pool:
    """The run's pool, with any useful column of its donors that the study did not keep."""
    pool, wanted = run.pool, [name for names in _NAMES.values() for name in names]
    wanted += settings.columns.values()
    problems: list[Problem] = []
    for column, rules in settings.rules.items():
        for number, rule in enumerate(rules, 1):
            with collecting(problems, place=f"{column}, rule {number}"):
                wanted += expressions.columns(rule.where) if rule.where else []
    raise_errors(problems)
    if pool.donors is None:
        return pool
    sample = read_sample(run.study.sample, wanted, roles=True).pool
    assert sample.donors is not None
    rows = donor_rows(pool.donors, sample.donors)
    if (rows < 0).any() or (sample.sizes[rows] != pool.sizes).any():
        return pool
    donors = sample.take(rows)
    free = {*_ROLES.values()} - {own.role for own in pool.schema.values()}
    wanted += [name for name, own in sample.schema.items() if own.role in free]
    extra = {*map(normalize_name, wanted)} - {
        *map(normalize_name, pool.attributes + run.geography.levels)
    }

    def widened(own: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
        return own.join(theirs[[name for name in theirs.columns if normalize_name(name) in extra]])

    return replace(
        pool,
        households=widened(pool.households, donors.households),
        persons=widened(pool.persons, donors.persons),
        meanings=sample.schema | pool.schema,
    )


def completed(settings: ActivitySimSettings, pool: Pool, levels: list[str]) -> ActivitySimSettings:
    """The settings with every guess filled in. `pemploy` has no rule if nothing tells who works."""
    own = {normalize_name(name): name for name in pool.attributes}
    found = {
        role: next((own[normalize_name(name)] for name in names if normalize_name(name) in own), "")
        for role, names in _NAMES.items()
    } | {"home_zone_id": levels[0] if levels else "", "own_income": ""}
    for column, role in _ROLES.items():
        found[column] = holder.name if (holder := pool.with_role(role)) else ""
    guessed: dict[Ruled, Rules] = {
        "pemploy": _employment(pool, found),
        "pstudent": _study(pool, found),
        "ptype": _PERSON_TYPES,
    }
    for column, numbers in CODES.items():
        if given := found[column]:
            guessed[column] = [(code, f"{Column(None, given)} == {code}") for code in numbers]
    return ActivitySimSettings(
        columns={column: found[column] for column in get_args(Mapped)} | settings.columns,
        values=settings.values,
        rules={
            column: settings.rules.get(column) or [Rule(code=c, where=w) for c, w in rules]
            for column, rules in guessed.items()
        },
        consecutive_ids=settings.consecutive_ids,
    )


def _employment(pool: Pool, found: dict[str, str]) -> Rules:
    if found["ESR"]:
        # The American Community Survey's codes for civilians and soldiers with a job.
        working = f"{Column(None, found['ESR'])}.isin([1, 2, 4, 5])"
        short = f"{working} & ({Column(None, found['WKHP'])} < 35)" if found["WKHP"] else ""
    else:
        working = _among(pool, found["work"], _works)
        short = _among(pool, found["work"], _works_part_time)
    rules = [(code, where) for code, where in ((2, short), (1, working)) if where]
    return [(4, "age < 16"), *rules, (3, "")] if rules else []


def _study(pool: Pool, found: dict[str, str]) -> Rules:
    """Those of school age are pupils, since ActivitySim has no other person type for them."""
    rules = [(1, "6 <= age < 18")]
    if grade := found["SCHG"]:
        # That survey had 7 grades until 2007, and has had 16 since.
        highest = np.nanmax(label_numbers(pd.Index(pool.categories(grade))), initial=0)
        rules += [(2, f"{grade} >= {6 if highest <= 7 else 15}"), (1, f"{grade} >= 1")]
    elif student := _among(pool, found["work"], _studies):
        rules.append((2, f"{student} & (age >= 18)"))
    return [*rules, (3, "")]


def _works(words: str) -> bool:
    """Not a "full-time student" or one "looking for work", but one "employed, not at work"."""
    if job := re.search(_JOB, words):
        return not re.search(_NOT, words[: job.end()])
    hours = re.search("(full|part|half) ?time", words)
    return bool(hours) and not re.search(f"{_STUDY}|{_NOT}", words)


def _works_part_time(words: str) -> bool:
    return _works(words) and bool(re.search("(part|half) ?time", words))


def _studies(words: str) -> bool:
    denied = rf"\b(not?|non|exclud).*({_STUDY})|pre ?school"
    return bool(re.search(_STUDY, words)) and not re.search(denied, words)


def _among(pool: Pool, attribute: str, meets: Callable[[str], bool]) -> str:
    """The condition that the attribute's label is one of those that meet the test, if any do."""
    if not attribute:
        return ""
    own = pool.schema[attribute]
    words = {c: re.sub(r"[\W_]+", " ", own.label_of(c).lower()).strip() for c in own.categories}
    matching = [category for category, text in words.items() if meets(text)]
    return f"{Column(None, attribute)}.isin({matching!r})" if matching else ""


@dataclass(frozen=True, eq=False)
class Values:
    """For each label, the first number that it stands for, and how many."""

    first: Floats
    count: Floats

    @classmethod
    def of(
        cls, column: Mapped, attribute: "pd.Series[str]", meaning: Attribute, given: dict[str, int]
    ) -> "Values":
        labels = attribute.cat.categories
        # A code stands for what its label says, such as the ages 25 to 44, where it has one.
        names = labels.map(lambda own: meaning.labels.get(own, own) if column != "HHT" else own)
        first, count = np.round(label_numbers(names)), np.ones(len(labels))
        words = names[np.isnan(first)]
        spans = {} if column in ("sex", "HHT") else parse_ranges(words)
        for label in words:
            at = names == label
            if label in spans:
                first[at], count[at] = _of_range(column, spans[label])
            elif column == "sex":
                first[at] = _SEXES[sex_of(label)]
            elif label in MISSING_LABELS and column != "age":
                first[at] = 0
        for label in labels.intersection(list(given)):
            first[labels.get_loc(label)], count[labels.get_loc(label)] = given[label], 1

        low, high = _ALLOWED.get(column, (-1e15, 1e15))
        used = np.bincount(codes(attribute), minlength=len(labels)) > 0
        if len(unfit := labels[used & ~((first >= low) & (first <= high))]):
            shown = listing(f'"{label}"' if label else "missing values" for label in unfit)
            cause = f"{attribute.name} holds {shown}, for which ActivitySim has no {column}."
            remedy = f"Choose another attribute, or give each a number under values.{column}."
            raise InputError(Problem(cause, remedy))
        top = int(np.where(used, first, 0).argmax())
        if labels[top] not in given and 0 < first[top] <= _LAST_CODE.get(column, 0):
            cause = f"{attribute.name} ends at {first[top]:g}, so it seems to hold codes."
            remedy = f"Choose another attribute, or give each a number under values.{column}."
            raise InputError(Problem(cause, remedy))
        return cls(first, count)

    def at(self, attribute: "pd.Series[str]", draws: Floats | float = 0.0) -> Ints:
        """`draws`, in [0, 1), picks among a label's numbers."""
        rows = codes(attribute)
        return np.asarray(self.first[rows] + np.floor(self.count[rows] * draws), np.int64)


def _of_range(column: Mapped, span: Range) -> tuple[float, float]:
    """Any age of a band, the middle of an income band, and the least number of cars."""
    low = math.ceil(max(span.low, min(span.high - 1, 0)))
    if column == "age":
        return low, max(math.ceil(span.high if span.high < math.inf else _OLDEST) - low, 1)
    if column == "income":
        return round((low + span.high) / 2 if span.high < math.inf else low * _TOP_INCOME), 1
    return low, 1
