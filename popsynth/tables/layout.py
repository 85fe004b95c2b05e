"""The planner's corrections to how a control table is read."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveFloat

from popsynth.core.settings import Section
from popsynth.errors import Key, Problem, Remedy
from popsynth.tables.text import Encoding

SEVERAL = "controls"
"""The setting named when a file holds several tables: each needs an entry of its own there."""
AREA = r"^([A-Za-z]{0,3})(\d*):([A-Za-z]{0,3})(\d*)$"


class Layout(Section):
    """Corrections to a reading. What is unset is guessed. Case and spacing in names are ignored."""

    model_config = ConfigDict(allow_inf_nan=False)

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
    encoding: Encoding | None = None
    decimal: Literal[".", ","] | None = None
    dash: Literal["zero", "unknown"] | None = None
    scale: PositiveFloat | None = None
    """What to multiply by: 1000 for a table in thousands."""

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """Return a checked copy. `keep` and `totals` change only for the dimensions named.

        None for a dimension takes its correction back.
        """
        settings = self.model_dump()
        for key, value in changes.items():
            if isinstance(value, dict):
                merged = settings[key] | value
                value = {name: labels for name, labels in merged.items() if labels is not None}
            settings[key] = value
        return self.checked(settings)


def question(text: str, answers: Mapping[str, Mapping[str, Any]]) -> Problem:
    """Make a question about a table. Each answer holds its changes to the `Layout`."""

    def edits(changes: Mapping[str, Any]) -> Iterator[tuple[Key, Any]]:
        for name, value in changes.items():
            if isinstance(value, dict):
                yield from (((name, dimension), labels) for dimension, labels in value.items())
            else:
                yield (name,), value

    return Problem(text, remedies=tuple(Remedy(w, dict(edits(c))) for w, c in answers.items()))


def several(text: str, answers: Mapping[str, Mapping[str, Any]]) -> Problem:
    """Make the question for a file of several tables, all of which a study may also take."""
    return replace(question(f"{text} Which is to be read?", answers), setting=SEVERAL)
