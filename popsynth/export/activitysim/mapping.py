"""Which attributes and rules make ActivitySim's columns, where the planner has not said."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.arrays import Bools
from popsynth.core.expressions import Column
from popsynth.core.names import named, normalize_name
from popsynth.core.pool import Pool, codes
from popsynth.core.schema import Attribute
from popsynth.core.words import Role, role_named
from popsynth.errors import InputError, Problem, collecting, listing, raise_errors
from popsynth.inputs.sample.codebook import survey_labels, travel_columns
from popsynth.inputs.sample.membership import looks_like_id
from popsynth.inputs.sample.read import read_sample
from popsynth.inputs.sample.weights import looks_like_weight
from popsynth.run import Run
from popsynth.run.repopulate import donor_rows
from popsynth.study.sections import ActivitySimSettings, CodeRule, Mapped, Ruled

MAPPED: tuple[Mapped, ...] = get_args(Mapped)
_ROLES: dict[str, Role] = {
    "income": "income",
    "auto_ownership": "vehicles",
    "age": "age",
    "sex": "sex",
    "employment": "employment",
    "student": "student",
    "quarters": "group_quarters",
}
# ActivitySim's own columns, which come in the very codes that are wanted.
_NAMES: dict[str, tuple[str, ...]] = {
    "HHT": ("HHT",),
    "pemploy": ("pemploy", "employ_status"),
    "pstudent": ("pstudent", "student_status"),
    "ptype": ("ptype", "person_type"),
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
_JOB = r"(work|employ|\bjob)\w*|armed forces|^(yes|true)$"
_INSTITUTION = r"(?<!non)(?<!non )(?<!not )(?<!not an )institution|prison|correctional|nursing"
_STUDY = r"stud|school|educat|pupil"
Rules = Iterable[tuple[int, str]]


def source_pool(run: Run, settings: ActivitySimSettings) -> Pool:
    """Return the run's pool, with any useful sample column that the study did not keep."""
    pool, wanted = run.pool, [name for names in _names(run).values() for name in names]
    wanted += settings.columns.values()
    problems: list[Problem] = []
    for column, rules in settings.rules.items():
        for number, rule in enumerate(rules, 1):
            with collecting(problems, place=f"{column}, rule {number}"):
                wanted += expressions.columns(rule.where) if rule.where else []
    raise_errors(problems)
    if pool.donors is None or run.study.is_import:
        return pool
    sample = read_sample(run.study.sample, wanted, roles=True).pool
    assert sample.donors is not None
    rows = donor_rows(pool.donors, sample.donors)
    if (rows < 0).any() or (sample.sizes[rows] != pool.sizes).any():
        return pool
    donors = sample.take(rows)
    free = {*_ROLES.values()} - {own.role for own in pool.schema.values()}
    wanted += [name for name, own in sample.schema.items() if own.role in free]
    wanted += _own_incomes(sample)
    extra = {*map(normalize_name, wanted)} - {
        *map(normalize_name, pool.attributes + run.geography.levels)
    }
    if run.is_confidential:
        keys = run.study.sample.household_id, run.study.sample.weight
        _refuse_keys(
            sample, [n for n in settings.columns.values() if normalize_name(n) in extra], keys
        )

    def widened(own: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
        return own.join(theirs[[name for name in theirs.columns if normalize_name(name) in extra]])

    return replace(
        pool,
        households=widened(pool.households, donors.households),
        persons=widened(pool.persons, donors.persons),
        meanings=sample.schema | pool.schema,
    )


def _refuse_keys(sample: Pool, names: list[str], keys: tuple[str | None, ...]) -> None:
    found = filter(None, (named(name, sample.attributes) for name in names))
    if telling := [
        name
        for name in found
        if name in keys or looks_like_weight(name) or looks_like_id(sample.column(name))
    ]:
        cause = f"{listing(telling)} would lead back to the records of a confidential survey."
        raise InputError(Problem(cause, "Leave it out.", setting="outputs.activitysim.columns"))


def _names(run: Run) -> dict[str, list[str]]:
    """Return the column names that ActivitySim and the known surveys use for each variable."""
    surveys = travel_columns(run.study.sample)
    return {key: [*_NAMES.get(key, ()), *surveys.get(key, ())] for key in _NAMES | surveys}


def _own_incomes(pool: Pool) -> list[str]:
    """List the person attributes that are named like an income but lack that role."""
    named_so = (name for name in pool.persons if (role_named(str(name)) or [""])[0] == "income")
    return [str(name) for name in named_so if pool.schema[str(name)].role is None]


def completed(settings: ActivitySimSettings, pool: Pool, run: Run) -> ActivitySimSettings:
    """Fill in every guess. `pemploy` gets no rule if no attribute tells who works."""
    levels = run.geography.levels
    found = {
        key: next(filter(None, (named(name, pool.attributes) for name in names)), "")
        for key, names in _names(run).items()
    } | {"home_zone_id": levels[0] if levels else ""}
    found["own_income"] = found["own_income"] or next(iter(_own_incomes(pool)), "")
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
    given_as = {
        column: named(name, [*levels, *pool.attributes]) or name
        for column, name in settings.columns.items()
    }
    return settings.model_copy(
        update={
            "columns": {column: found[column] for column in MAPPED} | given_as,
            "rules": {
                column: settings.rules.get(column) or [CodeRule(code=c, where=w) for c, w in rules]
                for column, rules in guessed.items()
            },
        }
    )


def in_institutions(pool: Pool) -> Bools | None:
    """Mark the candidates who live in institutions. Return None if no label tells."""
    quarters = pool.with_role("group_quarters")
    if quarters is None or not any(re.search("[a-z]", w) for w in _words(quarters).values()):
        return None
    words = _words(quarters)
    marked = [bool(re.search(_INSTITUTION, words[own])) for own in quarters.categories]
    own = codes(pool.column(quarters.name))
    return np.array(marked)[own[pool.starts[:-1]] if quarters.unit == "persons" else own]


def _employment(pool: Pool, found: dict[str, str]) -> Rules:
    names = filter(None, (found["employment"], found["work"]))
    sources = (name for name in names if any(map(_works, _words(pool.schema[name]).values())))
    if not (source := next(sources, "")):
        return []
    working, short = _among(pool, source, _works), _among(pool, source, _works_part_time)
    if (
        working
        and not short
        and (hours := found["hours"])
        and pool.schema[hours].type != "category"
    ):
        short = f"{working} & (0 < {Column(None, hours)} < 35)"
    rules = [(code, where) for code, where in ((2, short), (1, working)) if where]
    return [(4, "age < 16"), *rules, (3, "")]


def _study(pool: Pool, found: dict[str, str]) -> Rules:
    """Guess the rules for `pstudent`. ActivitySim needs every child of school age to be a pupil."""
    rules = [(1, "6 <= age < 18")]
    enrolled = _among(pool, found["student"], _is_enrolled)
    if name := found["grade"]:
        # IPUMS has 7 grades, as the ACS had until 2007. Since then the ACS has had 16.
        highest, grade = np.nanmax(pool.schema[name].numbers, initial=0), Column(None, name)
        rules += [(2, f"{grade} >= {6 if highest <= 7 else 15}"), (1, f"{grade} >= 1")]
    elif student := enrolled or _among(pool, found["employment"], _studies):
        rules.append((2, f"{student} & (age >= 18)"))
    return [*rules, (3, "")]


def _works(words: str) -> bool:
    """Whether a label means having a job. "Employed, not at work" does, "seeking work" not."""
    if job := re.search(_JOB, words):
        return not re.search(_NOT, words[: job.end()])
    hours = re.search("(full|part|half) ?time", words)
    return bool(hours) and not re.search(f"{_STUDY}|{_NOT}", words)


def _works_part_time(words: str) -> bool:
    return _works(words) and bool(re.search("(part|half) ?time", words))


def _studies(words: str) -> bool:
    denied = rf"\b(not?|non|exclud).*({_STUDY})|pre ?school"
    return bool(re.search(_STUDY, words)) and not re.search(denied, words)


def _is_enrolled(words: str) -> bool:
    return _studies(words) or bool(re.match("yes|true|enrol|college|univ", words))


def _words(attribute: Attribute) -> dict[str, str]:
    """Each code's label, used or not, in lower case with one space between words."""
    labels = dict(attribute.labels) or survey_labels(attribute.name)
    texts = {
        own: labels.get(own) or labels.get(f"{number:g}", own)
        for own, number in zip(attribute.categories, attribute.numbers, strict=True)
    }
    return {
        own: re.sub(r"[\W_]+", " ", text.lower()).strip() for own, text in (texts | labels).items()
    }


def _among(pool: Pool, attribute: str, meets: Callable[[str], bool]) -> str:
    """Return a condition that selects the labels that pass `meets`, or "" if none does."""
    if not attribute:
        return ""
    words = _words(pool.schema[attribute])
    matching: list[str] | list[int] = [own for own in words if meets(words[own])]
    # Codes that nobody has are listed too, so that the mapping serves another sample.
    if all(str(own).isdecimal() for own in matching):
        matching = sorted({int(own) for own in matching})
    else:
        matching = [own for own in pool.categories(attribute) if own in matching]
    return f"{Column(None, attribute)}.isin({matching!r})" if matching else ""
