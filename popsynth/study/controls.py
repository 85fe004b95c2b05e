"""The [[controls]] and [geography] sections of study.toml."""

from pathlib import Path

from popsynth.study.base import Section


class ControlSettings(Section):
    """One control file. What is left unset is guessed, and said."""

    file: Path


class GeographySettings(Section):
    crosswalk: Path | None = None
    sample_area: str | None = None
    """A level, or "" to let every zone draw on the whole sample."""
    shapes: Path | None = None
