"""Which tables to project from, and the planner's answers about them."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from popsynth.study.document import Document
from popsynth.tables.frames import Frame, TableInput
from popsynth.tables.layout import Layout

MAX_YEARS_AHEAD = 30
Jumps = Literal["trend", "leave-out"]


class ProjectionSettings(Document):
    """A question about the tables is an error until its setting here answers it."""

    FILE: ClassVar[str] = "projection.toml"

    history: tuple[TableInput, ...] = ()
    """Age by sex by zone: one table of all past years, or one a year."""
    years: tuple[int, ...] = ()
    """The years to project. The default is every fifth, up to 30 ahead."""
    regional: TableInput | None = None
    """The projection of all the zones together, by age and sex or as totals."""
    capacity: TableInput | None = None
    """By zone, the `homes` that are planned, or the `capacity` or `room` in people."""
    migration: TableInput | None = None
    """A forecast of net migration by zone, which replaces the trend in its years."""
    persons_per_home: Annotated[float, Field(gt=0, le=20)] = 2.3

    first_year: int | None = None
    """Earlier years are not used."""
    missing_years: Literal["interpolate"] | None = None
    missing_zones: Literal["empty", "unknown"] | None = None
    missing_cells: Literal["zero", "estimate"] | None = None
    changed_bands: Literal["regroup"] | None = None
    jumps: Jumps | None = None
    """What to do with all jumps in zones' totals. Unset leaves out those that were one-off."""
    regional_as: Literal["counts", "growth"] | None = None
    migration_as: Literal["people"] | None = None
    add_up: tuple[str, ...] = ()
    """Columns beside age and sex, such as citizenship, whose categories are added up."""
    year_of: dict[str, int] = Field(default={})
    """The year of a table that has no column of years, under its file's name."""
    layouts: dict[str, Layout] = Field(default={})
    """Corrections to how a table is read, under its file's name."""

    @property
    def tables(self) -> list[Path | Frame]:
        return [*self.history, *filter(None, [self.regional, self.capacity, self.migration])]
