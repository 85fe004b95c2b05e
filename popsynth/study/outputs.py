"""The [outputs] section of study.toml."""

from typing import Literal

from popsynth.study.base import Section

Mapped = Literal["home_zone_id", "income", "HHT", "auto_ownership", "age", "sex"]
Ruled = Literal["pemploy", "pstudent", "ptype"]


class Rule(Section):
    """The first rule that a person meets gives the code."""

    code: int
    where: str = ""
    """An expression on attributes and earlier ActivitySim columns; empty means everyone."""


class ActivitySimSettings(Section):
    """What is left unset is guessed, and said."""

    columns: dict[Mapped, str] = {}
    """The attribute or level that each column is made from, or "" for none."""
    values: dict[Mapped, dict[str, int]] = {}
    """The number for a label, where the label does not say it."""
    rules: dict[Ruled, list[Rule]] = {}
    consecutive_ids: bool = False
    """Number households and persons 1, 2, ... in place of the run's own ids."""


class OutputSettings(Section):
    """Files for travel models, beside the run's own."""

    activitysim: ActivitySimSettings = ActivitySimSettings()
    crs: str | None = None
    """MATSim's projected coordinate system; unset means the UTM zone of the map's centre."""
