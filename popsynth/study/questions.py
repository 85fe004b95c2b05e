"""The [[questions]] sections of study.toml."""

from typing import Literal

from pydantic import ConfigDict

from popsynth.core.schema import Unit
from popsynth.core.settings import Section

Share = Literal["all", "picked", "group"]


class Question(Section):
    """Something to ask of every run of the study. It plays no part in synthesis."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    title: str | None = None
    count: Unit = "persons"
    who: dict[str, list[str]] = {}
    """For an attribute, the categories or ranges that are picked: `{ AGE = ["75.."] }`."""
    where: str | None = None
    """A further condition that those who are picked meet."""
    by: list[str] = []
    banded: bool = False
    """Whether an attribute of `by` that has many values is shown in bands."""
    mean: str | None = None
    """A numeric attribute whose mean is wanted, in place of the count."""
    share: Share | None = None
    """In place of the count, its share of all, of those picked, or of its own group in `by`."""
    level: str | None = None
    """Unset means the whole area."""
