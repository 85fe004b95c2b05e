"""The [rules] section of study.toml."""

from typing import Annotated

from pydantic import ConfigDict, Field

from popsynth.study.base import Section

Pair = Annotated[dict[str, list[str]], Field(min_length=1, max_length=2)]
"""Two attributes, or one, with categories or ranges: `{AGE = ["0..15"], WORK = ["yes"]}`."""


class RuleSettings(Section):
    """The planner's changes to the learnt list of category pairs that cannot occur."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    learn: bool = True
    """Whether to learn rules from the sample at all."""
    add: list[Pair] = []
    lift: list[Pair] = []
