"""Pairs of categories that cannot occur together, such as a six-year-old with a degree."""

from popsynth.generators.rules.in_force import read_rules, rules_for
from popsynth.generators.rules.rule import Rule, breaks_rules, rules_allowing

__all__ = ["Rule", "breaks_rules", "read_rules", "rules_allowing", "rules_for"]
