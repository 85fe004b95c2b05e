"""Which attributes and rules make ActivitySim's columns, where the planner has not said."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from popsynth import expressions
from popsynth.errors import Problem, collecting, raise_errors
from popsynth.expressions import Column
from popsynth.pool import Pool, label_numbers
from popsynth.repopulate.pools import donor_rows
from popsynth.run import Run
from popsynth.sample.read import read_sample
from popsynth.study.outputs import ActivitySimSettings, Mapped, Rule, Ruled
from popsynth.tables.text import plain

_NAMES: dict[str, tuple[str, ...]] = {
    "income": ("income", "HHINCADJ", "HHADJINC", "HINCP", "hinc", "hh_income", "household_income"),
    "HHT": ("HHT",),
    "auto_ownership": ("auto_ownership", "VEH", "VEHICL", "vehicles", "autos", "cars"),
    "age": ("age", "AGEP", "age_group", "age_band"),
    "sex": ("sex", "gender"),
    "pemploy": ("pemploy", "employ_status"),
    "pstudent": ("pstudent", "student_status"),
    "ptype": ("ptype", "person_type"),
    "ESR": ("ESR",),
    "WKHP": ("WKHP",),
    "SCHG": ("SCHG",),
    "work": ("work", "employment", "employment_status", "work_status", "employed", "activity"),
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
    sample = read_sample(run.study.sample, wanted).pool
    assert sample.donors is not None
    rows = donor_rows(pool.donors, sample.donors)
    if (rows < 0).any() or (sample.sizes[rows] != pool.sizes).any():
        return pool
    donors = sample.take(rows)
    extra = {*map(plain, wanted)} - {*map(plain, pool.attributes + run.geography.levels)}

    def widened(own: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
        return own.join(theirs[[name for name in theirs.columns if plain(name) in extra]])

    return replace(
        pool,
        households=widened(pool.households, donors.households),
        persons=widened(pool.persons, donors.persons),
    )


def completed(settings: ActivitySimSettings, pool: Pool, levels: list[str]) -> ActivitySimSettings:
    """The settings with every guess filled in. `pemploy` has no rule if nothing tells who works."""
    own = {plain(name): name for name in pool.attributes}
    found = {
        role: next((own[plain(name)] for name in names if plain(name) in own), "")
        for role, names in _NAMES.items()
    } | {"home_zone_id": levels[0] if levels else ""}
    guessed: dict[Ruled, Rules] = {
        "pemploy": _employment(pool, found),
        "pstudent": _study(pool, found),
        "ptype": _PERSON_TYPES,
    }
    for column, codes in CODES.items():
        if given := found[column]:
            guessed[column] = [(code, f"{Column(None, given)} == {code}") for code in codes]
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
    labels = pool.categories(attribute) if attribute else []
    matching = [label for label in labels if meets(re.sub(r"[\W_]+", " ", label.lower()).strip())]
    return f"{Column(None, attribute)}.isin({matching!r})" if matching else ""
