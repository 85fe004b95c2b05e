"""Rules against combinations of categories, and finding who breaks them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Ints
from popsynth.core.pool import Pool, codes
from popsynth.generators.base import Conditions

_RULES_AT_ONCE = 64
"""Rules are tested together, each as one bit of an integer."""


class Subject(NamedTuple):
    """An attribute of the household, of any one person (`member` 0) or of a numbered member."""

    attribute: str
    member: int = 0

    def __str__(self) -> str:
        return f"{self.attribute} of member {self.member}" if self.member else self.attribute


@dataclass(frozen=True, eq=False)
class Rule:
    """Forbids having a marked category on one side together with a marked one on the other."""

    sides: dict[Subject, Bools]
    """One or two subjects, each with a mask of its attribute's categories."""
    expected: float | None = None
    """For a learnt rule, how many such rows the sample would have if the two were unrelated."""

    def without(self, lifted: Self) -> list[Self]:
        """Return what is left of this rule once the pairs of `lifted` are allowed."""
        if self.sides.keys() != lifted.sides.keys():
            return [self]
        shared = {subject: marks & lifted.sides[subject] for subject, marks in self.sides.items()}
        if not all(marks.any() for marks in shared.values()):
            return [self]
        parts, sides = [], self.sides
        for subject, marks in self.sides.items():
            if (rest := marks & ~shared[subject]).any():
                parts.append(replace(self, sides=sides | {subject: rest}))
            sides = sides | {subject: shared[subject]}
        return parts


def rules_allowing(rules: list[Rule], conditions: Conditions, sample: Pool) -> list[Rule]:
    """Return the rules without the learnt ones that would make the conditions impossible."""
    asked = {name: pd.Index(sample.categories(name)).isin(conditions[name]) for name in conditions}
    learnt = (rule for rule in rules if rule.expected is not None)
    lifted: set[Rule] = set()
    for subjects, group in _by_subjects(learnt).items():
        if len(subjects) == 2 and all(name in asked for name, _ in subjects):
            first, second = (
                np.unique([rule.sides[s][asked[s.attribute]] for rule in group], axis=1)
                for s in subjects
            )
            if (first.T @ second).all():
                lifted.update(group)
    return [rule for rule in rules if rule not in lifted]


def breaks_rules(rules: Iterable[Rule], pool: Pool) -> Bools:
    """Mark the candidates that break a rule."""
    broken = np.zeros(len(pool), bool)
    for _, holders, hits in _hits(rules, pool):
        broken[holders[hits != 0]] = True
    return broken


def violations(rules: Iterable[Rule], pool: Pool) -> Iterator[tuple[Rule, Ints]]:
    """Yield each broken rule with the persons who break it. A household rule counts all members."""
    for some, holders, hits in _hits(rules, pool):
        cases = np.flatnonzero(hits)
        is_personal = all(not member for _, member in some[0].sides) and any(
            name in pool.persons for name, _ in some[0].sides
        )
        for bit, rule in enumerate(some) if len(cases) else ():
            if len(own := cases[(hits[cases] >> bit) & 1 != 0]):
                yield rule, own if is_personal else pool.member_rows(holders[own])


def _hits(rules: Iterable[Rule], pool: Pool) -> Iterator[tuple[list[Rule], Ints, Ints]]:
    """Yield groups of rules, each row's candidate, and a bit for each rule that the row breaks."""
    for subjects, group in _by_subjects(rules).items():
        holders, columns = subject_codes(pool, list(subjects))
        for start in range(0, len(group), _RULES_AT_ONCE):
            some = group[start : start + _RULES_AT_ONCE]
            bits = (
                _bits(some, s).take(column) for s, column in zip(subjects, columns, strict=True)
            )
            yield some, holders, reduce(and_, bits)


def subject_codes(pool: Pool, subjects: list[Subject]) -> tuple[Ints, list[Ints]]:
    """Return the candidate and the codes of each person or household that has all the subjects."""
    if all(subject.attribute in pool.households for subject in subjects):
        return np.arange(len(pool)), [codes(pool.households[name]) for name, _ in subjects]
    if last := max(subject.member for subject in subjects):
        holders = np.flatnonzero(pool.sizes >= last)
        return holders, [
            codes(pool.persons[name])[pool.starts[holders] + member - 1]
            if member
            else codes(pool.households[name])[holders]
            for name, member in subjects
        ]
    return pool.owners, [
        codes(pool.persons[name])
        if name in pool.persons
        else codes(pool.households[name])[pool.owners]
        for name, _ in subjects
    ]


def _by_subjects(rules: Iterable[Rule]) -> dict[frozenset[Subject], list[Rule]]:
    alike = defaultdict(list)
    for rule in rules:
        alike[frozenset(rule.sides)].append(rule)
    return alike


def _bits(rules: list[Rule], subject: Subject) -> Ints:
    """Return an integer for each category, with a bit set for each rule that marks it."""
    marks = np.array([rule.sides[subject] for rule in rules])
    word = np.min_scalar_type(-(2 ** (len(rules) - 1)))
    bits: Ints = ((1 << np.arange(len(rules))) @ marks).astype(word)
    return bits
