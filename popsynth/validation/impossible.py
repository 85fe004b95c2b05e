"""How many of a run's people break a rule learnt from its sample or added by the planner."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from popsynth.generators.cells import conditions_of
from popsynth.generators.methods import METHODS
from popsynth.generators.rules import Rule, rules_allowing, rules_for
from popsynth.generators.rules.in_force import as_pair, in_words
from popsynth.generators.rules.rule import violations
from popsynth.run import Run
from popsynth.study.sections import GeneratorSettings

_WORST = 3


class Impossible(NamedTuple):
    count: int  # type: ignore[assignment]  # It hides tuple.count, which nobody calls.
    share: float
    """Of the run's persons."""
    worst: list[str]
    """The rules that most people break, in words."""


def impossible_people(run: Run) -> Impossible:
    """The learnt rules count even if the run turned them off. Copied records break none."""
    method = METHODS.get(run.study.method.lower())
    if method is None or method.generator is None:
        return Impossible(0, 0.0, [])
    pool, rules = run.pool, rules_of(run)
    copies = run.copies[pool.owners]
    broken, counts = np.zeros(len(copies), bool), {}
    found = dict(violations(rules, pool))
    pairs = {frozenset(rule.sides) for rule in found}
    for rule in _unasked_for([rule for rule in rules if frozenset(rule.sides) in pairs], run):
        if (rows := found.get(rule)) is not None:
            broken[rows], counts[rule] = True, copies[rows].sum()
    worst = sorted(filter(counts.get, counts), key=lambda rule: -counts[rule])[:_WORST]
    count = round(float(copies @ broken))
    words = [in_words(as_pair(rule, run.sample)) for rule in worst]
    return Impossible(count, count / max(float(copies.sum()), 1), words)


def _unasked_for(rules: list[Rule], run: Run) -> list[Rule]:
    """Drop the learnt rules that a control overrode by asking for such people."""
    for table in run.controls:
        if any({name for name, _ in rule.sides} <= {*table.attributes} for rule in rules):
            for cell in np.flatnonzero((table.targets > 0).any(axis=0)):
                asked = conditions_of(table.cells[cell], run.sample)
                rules = rules_allowing(rules, asked, run.sample)
    return rules


def rules_of(run: Run) -> list[Rule]:
    """The planner's rules, and the learnt ones that were not lifted."""
    settings = GeneratorSettings(rules=run.study.rules.model_copy(update={"learn": True}))
    whole = run.whole_sample

    def on_run(rule: Rule) -> Rule:
        """The rule on the run's categories, which may include sums that the sample lacks."""
        sides = {
            subject: run.sample.schema[subject.attribute].categories.isin(
                whole.schema[subject.attribute].categories[marks]
            )
            for subject, marks in rule.sides.items()
        }
        return replace(rule, sides=sides)

    rules = rules_for(whole, settings)
    return rules if whole is run.sample else list(map(on_run, rules))
