"""The table to forecast from, the roles of its columns, and the training options."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from popsynth.core.settings import Section
from popsynth.tables.text import Encoding


class Settings(Section):
    table: Path
    """One row for each place and year."""
    place: str
    year: str
    target: str
    """The net migration of the year after the row's."""
    population: str | None = None
    """Here and in `current`, None means "guess the column" and "" means "there is none"."""
    current: str | None = None
    """The net migration of the row's own year. If it is also the target, next year's is used."""
    exclude: tuple[str, ...] = ()
    lag: tuple[str, ...] = ()
    """Indicators that overlap the target's year, and so are taken from the year before."""
    auxiliary: Path | None = None
    """Larger places to learn from, which are neither scored nor forecast."""
    auxiliary_target: str | None = None
    sheet: str | None = None
    auxiliary_sheet: str | None = None
    """Unset means the one sheet that has the place, the year and the target."""
    encoding: Encoding | None = None
    decimal: Literal[".", ","] | None = None
    large_from: float = Field(100_000, gt=0)
    """The population, in its column's unit, from which a place gets a model of its own."""
    folds: int = Field(5, ge=3, le=10)
    repeats: int = Field(1, ge=1, le=100)
    """How many times the places are divided into folds."""
    paper: bool = False
    """Whether the paper's generators and sign classifiers are also tested."""
    epochs: int = Field(300, ge=1, le=10_000)
    trials: int = Field(20, ge=1, le=1_000)
    seed: int = Field(0, ge=0, lt=2**31)

    @property
    def files(self) -> dict[str, Path]:
        return {"table": self.table} | ({"auxiliary": self.auxiliary} if self.auxiliary else {})
