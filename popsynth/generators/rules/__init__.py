"""Pairs of categories that cannot occur together, such as a six-year-old with a degree."""

from popsynth.generators.rules.rule import Rule, breaking, yielding_to
from popsynth.generators.rules.settings import planners_rules, rules_for

__all__ = ["Rule", "breaking", "planners_rules", "rules_for", "yielding_to"]
