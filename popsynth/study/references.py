"""The [[references]] sections of study.toml."""

from pathlib import Path

from popsynth.study.base import Section


class ReferenceSettings(Section):
    """A survey or a zonal table that runs are checked against. It plays no part in synthesis."""

    file: Path
    """Persons or households, a row each, or a table of counts by zone."""
    households: Path | None = None
    """A survey's household file, where `file` holds its persons."""
    title: str | None = None
    weight: str | None = None
    """A survey's weight column, or "" for none. Unset, it is the sample's or is guessed."""
    zone: str | None = None
    """The one zone, such as a target year, that a survey with no zone column describes."""
    merge: dict[str, dict[str, list[str]]] = {}
    """For an attribute, each of the reference's categories and the sample's that it takes in."""
