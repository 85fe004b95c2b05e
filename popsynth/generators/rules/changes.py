"""The rules as the planner sees and changes them."""

import pandas as pd

from popsynth.generators.rules.rule import Rule, breaking
from popsynth.generators.rules.settings import as_pair, planners_rules
from popsynth.pool import Pool
from popsynth.study.rules import Pair, RuleSettings

_MISSING_SHOWN = "(missing)"


def side_in_words(name: str, labels: list[str]) -> str:
    """`AGE: 0-6, 7-15`."""
    return f"{name}: {', '.join(map(shown, labels))}"


def shown(label: str) -> str:
    return label or _MISSING_SHOWN


def rule_table(rules: list[Rule], sample: Pool) -> pd.DataFrame:
    """A row for each learnt rule."""
    sides = [[*(side_in_words(*s) for s in as_pair(r, sample).items()), ""][:2] for r in rules]
    table = pd.DataFrame(sides, columns=["Nobody has", "Together with"])
    return table.assign(**{"Expected by chance": [rule.expected for rule in rules]})


def with_added(settings: RuleSettings, pair: Pair, sample: Pool) -> RuleSettings:
    """The settings with one more rule, or an `InputError` if it is faulty."""
    planners_rules(sample, RuleSettings(add=[pair]))
    others = [other for other in settings.add if other != pair]
    return settings.model_copy(update={"add": [*others, pair]})


def with_lifted(settings: RuleSettings, rules: list[Rule], sample: Pool) -> RuleSettings:
    lifted = [as_pair(rule, sample) for rule in rules]
    return settings.model_copy(update={"lift": [*settings.lift, *lifted]})


def without(settings: RuleSettings, pair: Pair) -> RuleSettings:
    """The settings with an added or a lifted rule undone."""
    kept = {key: [p for p in getattr(settings, key) if p != pair] for key in ("add", "lift")}
    return settings.model_copy(update=kept)


def breakers(rules: list[Rule], sample: Pool) -> int:
    """How many of the sample's own records break some of these rules."""
    return int(breaking(rules, sample).sum())
