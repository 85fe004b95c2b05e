"""Pairs of categories that cannot occur together, such as a six-year-old with a degree."""

from popsynth.generators.rules.in_force import planners_rules, rules_for
from popsynth.generators.rules.rule import Rule, breaking, yielding_to

__all__ = ["Rule", "breaking", "planners_rules", "rules_for", "yielding_to"]
