"""The [rules] section of study.toml."""

from popsynth.study.base import Section


class RuleSettings(Section):
    """The planner's changes to the learnt list of category pairs that cannot occur."""
