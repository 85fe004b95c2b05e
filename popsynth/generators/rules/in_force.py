"""A study's rules: the learnt ones that the planner has not lifted, and the planner's own."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools
from popsynth.core.labels import RANGE, categories_picked, range_of
from popsynth.core.pool import Pool
from popsynth.core.ranges import label_numbers
from popsynth.core.schema import Attribute, shown
from popsynth.errors import InputError, Problem, collecting, listing, raise_errors
from popsynth.generators.coding import rising_numbers
from popsynth.generators.rules.learning import NUMBERED_MEMBERS, learn
from popsynth.generators.rules.rule import Rule, Subject, breaks_rules
from popsynth.study.sections import GeneratorSettings, Pair, RuleSettings

_MIN_RUN = 4
_learnt: WeakKeyDictionary[Pool, list[Rule]] = WeakKeyDictionary()


def rules_for(sample: Pool, settings: GeneratorSettings) -> list[Rule]:
    """Return every rule in force. The planner's own come first, and cannot be lifted."""
    added, lifted = read_rules(sample, settings.rules)
    if settings.training.as_paper or not settings.rules.learn:
        return added
    if sample not in _learnt:
        _learnt[sample] = learn(sample)
    rules = _learnt[sample]
    for allowed in lifted:
        rules = [part for rule in rules for part in rule.without(allowed)]
    return added + rules


def read_rules(sample: Pool, settings: RuleSettings) -> tuple[list[Rule], list[Rule]]:
    """Return the planner's added and lifted rules, or raise an `InputError` with every fault."""
    problems: list[Problem] = []

    def read(key: str, pairs: list[Pair]) -> Iterator[Rule]:
        for number, pair in enumerate(pairs, 1):
            with collecting(problems, place=f"rules.{key} {number}"):
                yield _read(pair, sample)

    found = list(read("add", settings.add)), list(read("lift", settings.lift))
    raise_errors(
        replace(p, remedy=p.remedy or "Correct the rule.", setting="rules") for p in problems
    )
    return found


def subjects_of(sample: Pool) -> dict[str, Subject]:
    """Return every attribute, alone and for each numbered member, that a rule can name."""
    numbers = range(1, NUMBERED_MEMBERS + 1) if sample.has_households else ()
    subjects = [Subject(name) for name in sample.attributes]
    subjects += [Subject(name, number) for number in numbers for name in sample.persons.columns]
    return {str(subject): subject for subject in subjects}


def as_pair(rule: Rule, sample: Pool) -> Pair:
    """Return a rule as study.toml has it, with runs of numbers as ranges."""
    return {
        str(subject): _words(sample.column(subject.attribute).cat.categories, marks)
        for subject, marks in rule.sides.items()
    }


def _read(pair: Pair, sample: Pool) -> Rule:
    known = subjects_of(sample)
    for name in pair:
        if name not in known:
            cause = f'The sample has no attribute "{name}". It has {listing(sample.attributes)}.'
            raise InputError(Problem(cause))
    sides = {known[name]: _marks(sample.schema[known[name].attribute], pair[name]) for name in pair}
    if len({bool(member) for name, member in sides if name in sample.persons}) > 1:
        cause = f"{listing(pair)} may be of different persons: name the member in both or neither."
        raise InputError(Problem(cause))
    return Rule(sides)


def _marks(attribute: Attribute, words: list[str]) -> Bools:
    """Mark the categories that these words name. Each is a label, or a range such as `0..15`."""
    if not words:
        raise InputError(Problem(f"The rule names no category of {attribute.name}."))
    for word in (word for word in words if range_of(word)):
        if not categories_picked(attribute, [word]).any():
            raise InputError(Problem(f'The sample has no {attribute.name} "{word}".'))
    return categories_picked(attribute, words)


def _words(labels: "pd.Index[str]", marks: Bools) -> list[str]:
    """Return the marked labels, with each long run of numbers as a range."""
    if marks.sum() < _MIN_RUN:
        return list(labels[marks])
    rising = rising_numbers(labels)
    words: list[str] = []
    for run in np.split(rising, np.flatnonzero(np.diff(marks[rising])) + 1):
        if marks[run].sum() >= _MIN_RUN:
            words.append(f"{labels[run[0]]}{RANGE}{labels[run[-1]]}")
        else:
            words += list(labels[run[marks[run]]])
    return words + list(labels[marks & ~np.isfinite(label_numbers(labels))])


def in_words(pair: Pair) -> str:
    """Describe a rule, as in `WORK (full, part) with AGE (0..15)`."""
    sides = (f"{name} ({', '.join(map(shown, some))})" for name, some in pair.items())
    return " with ".join(sides)


def learnt_rules(rules: list[Rule], attributes: Collection[str] = ()) -> list[Rule]:
    """Return the learnt rules that name all these attributes, with the most evidence first."""
    found = [
        rule
        for rule in rules
        if rule.expected is not None and set(attributes) <= {name for name, _ in rule.sides}
    ]
    return sorted(found, key=lambda rule: -(rule.expected or 0))


def records_excluded(settings: RuleSettings, sample: Pool) -> int:
    """Count the sample's records that break a rule that the planner added."""
    return int(breaks_rules(read_rules(sample, settings)[0], sample).sum())


def with_added(settings: RuleSettings, pair: Pair, sample: Pool) -> RuleSettings:
    """Return the settings with one more rule, or raise `InputError` if it is faulty."""
    added = without(settings, pair)
    added = added.model_copy(update={"add": [*added.add, pair]})
    read_rules(sample, added)
    return added


def with_lifted(settings: RuleSettings, pair: Pair) -> RuleSettings:
    return settings.model_copy(update={"lift": [*settings.lift, pair]})


def without(settings: RuleSettings, pair: Pair) -> RuleSettings:
    """Return the settings with an added or a lifted rule undone."""
    kept = {key: [p for p in getattr(settings, key) if p != pair] for key in ("add", "lift")}
    return settings.model_copy(update=kept)
