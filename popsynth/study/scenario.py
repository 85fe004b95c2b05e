"""A scenario: levers on a finished run. It is a file of its own, and a section of study.toml."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator
from pydantic_core import PydanticCustomError

from popsynth.core.schema import Unit
from popsynth.core.settings import Section
from popsynth.study.document import Document

SCENARIO_FILE = "scenario.toml"


def _without_percent_sign(value: Any) -> Any:
    return value.strip().removesuffix("%") if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _in_lower_case(lever: Any) -> Any:
    """A lever's keywords, whatever their letter case. Labels and files keep theirs."""
    if not isinstance(lever, dict):
        return lever
    keywords = (key for key in ("kind", "counts", "variant", "unit") if lever.get(key))
    return lever | {key: str(lever[key]).strip().lower() for key in keywords}


Number = Annotated[float, Field(allow_inf_nan=False)]
Count = Annotated[Number, Field(ge=0)]
Percent = Annotated[Number, Field(ge=0, le=100), BeforeValidator(_without_percent_sign)]
Growth = Annotated[Number, Field(ge=-100), BeforeValidator(_without_percent_sign)]
# A planner types zone 101 or size 2 as a number, and means the label.
Label = Annotated[str, Field(coerce_numbers_to_str=True)]
Labels = Annotated[list[Label], BeforeValidator(_as_list)]
Variant = Literal["low", "forecast", "high"]
ProjectedVariant = Literal["low", "middle", "high"]
MoversUnit = Literal["persons", "percent", "per thousand", "fraction"]
LEVER_TABLE = "lever table"
"""How the name starts of a control that a lever adds to its run."""


class NewZone(Section):
    """An empty zone that takes its wider zones and its mix of people from the zone it is `like`."""

    name: Annotated[Label, Field(pattern=r"\S")]
    like: Label


class _Lever(Section):
    zones: Labels = []
    """Unset means all."""
    level: str | None = None
    """Unset means that the zones may be of any level, and the finest where two share a label."""
    year: int | None = None
    """The one target year that it acts on; unset means each."""

    def _one_of(self, first: str, second: str) -> Self:
        if (getattr(self, first) is None) == (getattr(self, second) is None):
            raise PydanticCustomError("one_of", f"Give either {first} or {second}")
        return self


class Grow(_Lever):
    kind: Literal["grow"]
    percent: Growth | None = None
    number: Number | None = None
    """For the zones together."""
    counts: Unit = "households"

    @model_validator(mode="after")
    def _amount(self) -> Self:
        return self._one_of("percent", "number")


class Share(_Lever):
    """Sets or shifts some categories' share in the zones together, which stay unlike each other."""

    kind: Literal["share"]
    attribute: str
    categories: Annotated[Labels, Field(min_length=1)]
    percent: Percent | None = None
    points: Number | None = None

    @model_validator(mode="after")
    def _amount(self) -> Self:
        return self._one_of("percent", "points")


class Development(_Lever):
    kind: Literal["development"]
    households: Count
    """Persons, if the run has no households."""
    mix: dict[str, dict[str, Percent]] = {}
    """For an attribute, some categories' percentages of the newcomers."""


class TableLever(_Lever):
    """A control file whose numbers the zones take on. `year` also picks among the file's."""

    kind: Literal["table"]
    file: Path


class Cells(_Lever):
    """Numbers for some cells of one of the run's control tables, for the zones together."""

    kind: Literal["cells"]
    table: str
    values: dict[str, Count]


class Pin(_Lever):
    """Each zone keeps its shares of an attribute."""

    kind: Literal["pin"]
    attribute: str


class Migration(_Lever):
    kind: Literal["migration"]
    file: Path
    """Columns for the place, the forecast of net migration, and its low and high ends."""
    place: Label | None = None
    """The one place whose forecast the zones share; unset means that the places are zones."""
    variant: Variant = "forecast"
    unit: MoversUnit | None = None
    """Unset means persons, and is a question if the figures may be a rate."""
    years: Annotated[Number, Field(gt=0)] = 1
    """For how many years the forecast holds."""
    ages: dict[str, Count] = {}
    """The movers' age profile, on any scale; unset means a usual one."""


class Projected(_Lever):
    """The zones take on a projected year's ages, and households follow. `year` is the file's."""

    kind: Literal["projection"]
    file: Path
    """A projection.csv."""
    record: Path
    """The projection.json that goes with it."""
    variant: ProjectedVariant = "middle"
    headship: Annotated[Number, Field(ge=-30, le=30), BeforeValidator(_without_percent_sign)] = 0
    """The percentage by which every rate of heading a household changes."""


Lever = Grow | Share | Development | TableLever | Cells | Pin | Migration | Projected


class Scenario(Document):
    FILE: ClassVar[str] = SCENARIO_FILE

    name: Label = "Untitled scenario"
    seed: NonNegativeInt = 0
    across_zones: bool = True
    """Whether the rest is also filled in from how the controls move together across zones."""
    new_zones: list[NewZone] = []
    levers: list[
        Annotated[Lever, Field(discriminator="kind"), BeforeValidator(_in_lower_case)]
    ] = []
