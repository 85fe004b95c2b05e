"""The planner's corrections to how a marginal table is read."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat

from popsynth.errors import Problem

AREA = r"^([A-Za-z]{0,3})(\d*):([A-Za-z]{0,3})(\d*)$"


class Layout(BaseModel):
    """What is left unset is guessed. Names and labels match whatever their case and spacing."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    sheet: str | None = None
    """A sheet of a workbook, or a file in an archive."""
    area: str | None = Field(default=None, pattern=AREA)
    """The table with its header, as in a spreadsheet: `A5:H40`, or `5:40` for whole rows."""
    header_rows: NonNegativeInt | None = None
    values: list[str] | None = None
    """The columns that hold counts, by name or letter."""
    zone: str | None = None
    """The dimension that holds the zones, several as `State + Town`, or "" for none."""
    keep: dict[str, list[str]] = {}
    """For a dimension, the only labels to read, such as one year."""
    totals: dict[str, list[str]] = {}
    """For a dimension, all of its labels that are totals or overlap others."""
    decimal: Literal[".", ","] | None = None
    dash: Literal["zero", "unknown"] | None = None
    scale: PositiveFloat | None = None
    """What to multiply by: 1000 for a table in thousands."""

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A checked copy. `keep` and `totals` change only for the dimensions named.

        None for a dimension takes its correction back.
        """
        settings = self.model_dump()
        for key, value in changes.items():
            if isinstance(value, dict):
                merged = settings[key] | value
                value = {name: labels for name, labels in merged.items() if labels is not None}
            settings[key] = value
        return self.model_validate(settings)


@dataclass(frozen=True)
class Question:
    """Two readings are possible. No run should start until the planner has chosen."""

    text: str
    answers: Mapping[str, Mapping[str, Any]]
    """Each answer in words, with its argument for `Layout.updated`."""

    def problem(self, file: str) -> Problem:
        """The question as an error, for a run that cannot ask."""
        words, changes = next(iter(self.answers.items()))
        settings = ", ".join(f"{key} = {_toml(value)}" for key, value in changes.items())
        remedy = (
            "Answer on the Controls page, or under this file's [[controls]] in study.toml: "
            f'for "{words}", write layout = {{ {settings} }}.'
        )
        return Problem(self.text, remedy, file)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
