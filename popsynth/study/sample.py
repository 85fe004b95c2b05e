"""The [sample] section of study.toml."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, FiniteFloat

from popsynth.study.base import Section


class Derived(Section):
    """A household attribute worked out from the members."""

    how: Literal["count", "sum", "max", "min", "first"] = "count"
    of: str | None = None
    """The person attribute; `count` needs none."""
    where: str | None = None
    """Which members to look at, as an expression."""


class SampleSettings(Section):
    """The sample's files and how to shape them. What is left unset is guessed, and said."""

    persons: Path | None = None
    households: Path | None = None
    weight: str | None = None
    """A column, or "" to give every row the same weight."""
    person_weight: str | None = None
    """In a household sample, the weight of those who live in group quarters."""
    household_id: str | None = None
    """With a file of persons alone, naming this column groups them into households."""
    attributes: list[str] | None = None
    """The columns to keep, beside any that a control or a level needs."""
    persons_only: bool = False
    """Synthesize persons, who carry their household's attributes, and no households."""

    rename: dict[str, str] = {}
    """New names for columns, which other settings use. `persons.PUMA` renames in one file."""
    keep_households: str | None = None
    keep_persons: str | None = None
    group_quarters: str | None = None
    """An expression on the household file: these records' people have no household."""
    derive: dict[str, Derived] = {}
    merge: dict[str, dict[str, list[str]]] = {}
    """For an attribute, each new category and the categories that it replaces."""
    bands: dict[str, Annotated[list[FiniteFloat], Field(min_length=1)]] = {}
    """For a numeric attribute, the values at which a new band starts."""
