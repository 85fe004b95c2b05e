"""How many of a run's people break a rule that its sample teaches, or that the planner added."""

from typing import NamedTuple

import numpy as np

from popsynth.generators.methods import METHODS
from popsynth.generators.rules import rules_for
from popsynth.generators.rules.in_force import as_pair, in_words
from popsynth.generators.rules.rule import breakers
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
    """Judge by the learnt rules even if the run did without them. Copies of a sample break none."""
    method = METHODS.get(run.study.method.lower())
    if method is None or method.generator is None:
        return Impossible(0, 0.0, [])
    settings = GeneratorSettings(rules=run.study.rules.model_copy(update={"learn": True}))
    pool, rules = run.pool, rules_for(run.sample, settings)
    copies = run.copies[pool.owners]
    broken, counts = np.zeros(len(copies), bool), {}
    for rule, rows in breakers(rules, pool):
        broken[rows], counts[rule] = True, copies[rows].sum()
    worst = sorted(filter(counts.get, counts), key=lambda rule: -counts[rule])[:_WORST]
    count = round(copies @ broken)
    words = [in_words(as_pair(rule, run.sample)) for rule in worst]
    return Impossible(count, count / max(float(copies.sum()), 1), words)
