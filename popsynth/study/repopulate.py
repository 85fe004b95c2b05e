"""The [repopulate] section of study.toml, which applies when a run builds on a base run."""

from typing import Literal

from popsynth.study.base import Section


class RepopulateSettings(Section):
    mode: Literal["replace", "add"] = "replace"
    """Whether the controls describe the zones' whole population, or those who join it."""
    zones: dict[str, list[str]] = {}
    """For a level, the zones to work on. Unset means all that the finest controls list."""
