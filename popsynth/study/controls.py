"""The [[controls]] and [geography] sections of study.toml."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from popsynth.study.base import Section
from popsynth.tables.layout import Layout
from popsynth.tables.limits import LARGEST

_Importance = Annotated[float, Field(ge=1 / LARGEST, le=LARGEST, allow_inf_nan=False)]


class CellSettings(Section):
    """One control whose targets are a column of a file with one row a zone."""

    label: str
    column: str
    expression: str | None = None
    """Who counts toward it; unset means everyone."""
    importance: _Importance | None = None
    """Unset means the table's."""


class ControlSettings(Section):
    """One control file. What is left unset is guessed, and said."""

    file: Path
    name: str | None = None
    """Unset means the file's name without its ending."""
    layout: Layout = Layout()
    zone: str | None = None
    """The column of zones, or "" for a table of the whole study area."""
    level: str | None = None
    counts: Literal["households", "persons"] | None = None
    year: int | None = None
    """The target year of the whole file."""
    cells: list[CellSettings] = []
    """Cells given one by one, in place of labels matched to the sample's categories."""
    attributes: dict[str, str] = {}
    """For a column of labels, its sample attribute, or "" to add the table up over it."""
    leave_out: dict[str, list[str]] = {}
    """For a column of labels, zones or years, those that are not used."""
    where: str | None = None
    """The subset that the table covers, as an expression."""
    covers_all: bool | None = None
    """Whether the table counts everyone, so that nobody is in a category that no label covers."""
    sum_of: str | None = None
    mean_of: str | None = None
    """The numeric attribute whose sums or means the table gives, in place of counts."""
    importance: _Importance | None = None
    scale_to: str | None = None
    """The name of the table whose totals this one is scaled to."""


class GeographySettings(Section):
    crosswalk: Path | None = None
    levels: list[str] | None = None
    """The crosswalk's columns to use; unset means all."""
    share: str | None = None
    """The crosswalk's column of shares, or "" for none."""
    sample_area: str | None = None
    """A level, or "" to let every zone draw on the whole sample."""
    sample_column: str | None = None
    """The sample's column for that level, where its name differs."""
    borrow_from: str | None = None
    """A wider level, or "" for the whole sample, that lends records where an area has none."""
    shapes: Path | None = None
