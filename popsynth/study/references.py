"""The [[references]] sections of study.toml."""

from typing import Literal

from popsynth.core.settings import Section
from popsynth.tables.frames import TableInput
from popsynth.tables.layout import Layout


class ReferenceSettings(Section):
    """A survey or a zonal table that runs are checked against. It plays no part in synthesis."""

    file: TableInput
    """Persons or households, a row each, or a table of counts by zone."""
    households: TableInput | None = None
    """A survey's household file, where `file` holds its persons."""
    title: str | None = None
    kind: Literal["survey", "table"] | None = None
    weight: str | None = None
    """A survey's weight column, or "" for none. Unset, it is the sample's or is guessed."""
    zone: str | None = None
    """The one zone or target year that the whole file describes."""
    layout: Layout = Layout()
    attributes: dict[str, str] = {}
    """For one of its columns, the sample's attribute, or "" to leave the column out."""
    where: str | None = None
    """The subset that it covers, as a condition on the sample's attributes, or "" for everyone."""
    merge: dict[str, dict[str, list[str]]] = {}
    """For an attribute, each of the reference's labels and more sample categories that it holds."""
    leave_out: dict[str, list[str]] = {}
    """For an attribute, the sample's categories whose people the reference does not cover."""

    @property
    def name(self) -> str:
        return self.title or self.file.name
