"""The rules as the planner sees and changes them."""

from collections.abc import Collection

from popsynth.generators.rules.rule import Rule, breaking
from popsynth.generators.rules.settings import planners_rules
from popsynth.pool import Pool, shown
from popsynth.study.rules import Pair, RuleSettings


def in_words(pair: Pair) -> str:
    """`WORK (full, part) with AGE (0..15)`."""
    sides = (f"{name} ({', '.join(map(shown, some))})" for name, some in pair.items())
    return " with ".join(sides)


def learnt_about(rules: list[Rule], attributes: Collection[str]) -> list[Rule]:
    """The learnt rules that speak of all these attributes, the surest first."""
    found = [
        rule
        for rule in rules
        if rule.expected is not None and set(attributes) <= {name for name, _ in rule.sides}
    ]
    return sorted(found, key=lambda rule: -(rule.expected or 0))


def records_excluded(settings: RuleSettings, sample: Pool) -> int:
    """How many of the sample's own records break a rule that the planner added."""
    return int(breaking(planners_rules(sample, settings)[0], sample).sum())


def with_added(settings: RuleSettings, pair: Pair, sample: Pool) -> RuleSettings:
    """The settings with one more rule, or an `InputError` if it is faulty."""
    added = without(settings, pair)
    added = added.model_copy(update={"add": [*added.add, pair]})
    planners_rules(sample, added)
    return added


def with_lifted(settings: RuleSettings, pair: Pair) -> RuleSettings:
    return settings.model_copy(update={"lift": [*settings.lift, pair]})


def without(settings: RuleSettings, pair: Pair) -> RuleSettings:
    """The settings with an added or a lifted rule undone."""
    kept = {key: [p for p in getattr(settings, key) if p != pair] for key in ("add", "lift")}
    return settings.model_copy(update=kept)
