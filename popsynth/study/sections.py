"""The sections of study.toml, in the order in which a run uses them."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from popsynth.core.members import Derived
from popsynth.core.schema import ColumnSettings, Unit
from popsynth.core.settings import Section
from popsynth.errors import Problem
from popsynth.files import stays_inside
from popsynth.tables.frames import TableInput
from popsynth.tables.layout import Layout
from popsynth.tables.limits import LARGEST
from popsynth.tables.text import Encoding

_Importance = Annotated[float, Field(ge=1 / LARGEST, le=LARGEST, allow_inf_nan=False)]
MAX_EPOCHS = 100_000
DEFAULT_BANDS = 24
MAX_BANDS = 100
Pair = Annotated[dict[str, list[str]], Field(min_length=1, max_length=2)]
"""Two attributes, or one, with categories or ranges: `{AGE = ["0..15"], WORK = ["yes"]}`."""
_Floor = Annotated[float, Field(ge=0, le=LARGEST)]
Mapped = Literal["home_zone_id", "income", "own_income", "HHT", "auto_ownership", "age", "sex"]
Ruled = Literal["pemploy", "pstudent", "ptype"]
Doubt = Literal["months", "overlap", "unit", "real_value", "everyone", "one_table"]
DONOR = "sample_id"


class SampleSettings(Section):
    """The sample's files and how to shape them. What is left unset is guessed, and said."""

    persons: TableInput | None = None
    households: TableInput | None = None
    sheets: dict[Unit, str] = {}
    """For `persons` or `households`, its sheet of a workbook, or its file in an archive."""
    encoding: Encoding | None = None
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file that does not show whether 1,250 is near one or a thousand."""
    codebook: TableInput | None = None
    """A table of variable, code and label."""
    recognize: bool = True
    """Whether ACS PUMS and IPUMS files get the codebook that popsynth has for them."""
    public: bool | None = None
    """Whether anyone may see its records. Unset, only a simulated or known public-use one is."""
    weight: str | None = None
    """A column, or "" to give every row the same weight."""
    person_weight: str | None = None
    """In a household sample, the weight of those who live in group quarters."""
    household_id: str | None = None
    """With a file of persons alone, naming this column groups them into households."""
    person_id: str | None = None
    """In an imported population, the column of the persons' ids, or "" to number them."""
    attributes: list[str] | None = None
    """The columns to keep, beside any that a control or a level needs."""
    every_attribute: bool = False
    """Without `attributes`, keep all of a recognized file's columns, and not just the usual few."""
    persons_only: bool = False
    """Synthesize persons, who carry their household's attributes, and no households."""

    rename: dict[str, str] = {}
    """New names for columns, which other settings use. `persons.PUMA` renames in one file."""
    keep_households: str | None = None
    keep_persons: str | None = None
    group_quarters: str | None = None
    """An expression on the household file: these records' people have no household."""
    compute: dict[str, str] = {}
    """Columns that are worked out by arithmetic: `income = "HINCP * 1.03"`."""
    derive: dict[str, Derived] = {}
    merge: dict[str, dict[str, list[str]]] = {}
    """For an attribute, each new category and the categories that it replaces."""
    bands: dict[str, Annotated[list[FiniteFloat], Field(min_length=1)]] = {}
    """For a numeric attribute, the values at which a new band starts."""
    columns: dict[str, ColumnSettings] = {}
    """What an attribute means, where the guess is wrong. A run's own study states every one."""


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

    file: TableInput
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
    confirmed: dict[Doubt, list[str]] = {}
    """For each kind of question, the labels or titles that the planner says are right."""
    as_given: bool = False
    """Confirms everything. Earlier studies have it, and no answer sets it any more."""
    sum_of: str | None = None
    mean_of: str | None = None
    """The numeric attribute whose sums or means the table gives, in place of counts."""
    importance: _Importance | None = None
    scale_to: str | None = None
    """The name of the table whose totals this one is scaled to."""


class GeographySettings(Section):
    crosswalk: TableInput | None = None
    sheet: str | None = None
    encoding: Encoding | None = None
    only: list[str] = []
    """The study area: zones of any level, by code or by name. Unset means all."""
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


class TrainingStop(Section):
    """Where the planner stopped a training. A run writes it, so that its study stops there too."""

    model: str
    """A digest of the method, settings and rows. Any other model trains to the end."""
    steps: NonNegativeInt | None = None
    """Unset means that the model was complete, and only a top-up's second one was left out."""


class TrainingSettings(Section):
    preset: Literal["default", "quick", "paper"] = "default"
    epochs: Annotated[PositiveInt, Field(le=MAX_EPOCHS)] | None = None
    seed: NonNegativeInt = 0
    """Apart from the study's seed, so that another population needs no new model."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    bands: Annotated[int, Field(ge=2, le=MAX_BANDS)] = DEFAULT_BANDS
    """A GAN learns a numeric attribute that has more values as about this many bands."""
    balancing: Literal["weights", "duplicate", "top-up"] = "weights"
    marginals: TableInput | None = None
    """The outside table that `top-up` adds generated rows to meet."""
    stop: TrainingStop | None = None

    @property
    def as_paper(self) -> bool:
        """Whether to leave out what no paper does, such as learning rules."""
        return self.preset == "paper"

    @property
    def balances_pool(self) -> bool:
        """Whether a generated pool is raked to the sample's margins. That would undo a top-up."""
        return not self.as_paper and self.balancing != "top-up"


class PreparationSettings(Section):
    """What is done to the sample before any method sees it."""

    missing: Literal["keep", "iterative", "nearest"] = "keep"
    """Keep "missing" as a category, or impute it."""
    drop_above: Annotated[float, Field(ge=0, le=1)] | None = None
    """Leave out attributes of which a greater share is missing."""
    region: dict[str, list[str]] = {}
    """For an attribute, the categories to synthesize. Models still learn from the whole sample."""
    hold_out: Annotated[float, Field(gt=0, le=0.5)] | None = None
    """Keep this share of the sample's records from the method, to judge it on them."""


class RuleSettings(Section):
    """The planner's changes to the learnt list of category pairs that cannot occur."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    learn: bool = True
    """Whether to learn rules from the sample at all."""
    add: list[Pair] = []
    lift: list[Pair] = []


class GeneratorSettings(Section):
    """All of a study that a generator knows."""

    training: TrainingSettings = TrainingSettings()
    rules: RuleSettings = RuleSettings()
    derive: dict[str, Derived] = {}


class AllocationSettings(Section):
    """Bounds on how often one sample household is used in its sample area, and what is made."""

    min_factor: _Floor | None = None
    max_factor: PositiveFloat | None = None
    """As multiples of its weight, once the area's weights are scaled to the area's total."""
    hard_factors: bool = False
    """Whether the factors also hold against the weight as the sample gives it."""
    min_copies: _Floor | None = None
    max_copies: PositiveFloat | None = None
    weights_only: bool = False
    """Survey weighting: write fractional weights in place of a population."""

    @property
    def limits_use(self) -> bool:
        return bool(self.max_factor or self.max_copies)


class CodeRule(Section):
    """The first rule that a person meets gives the code."""

    code: int
    where: str = ""
    """An expression on attributes and earlier ActivitySim columns; empty means everyone."""


class ActivitySimSettings(Section):
    """What is left unset is guessed, and said."""

    columns: dict[str, str] = {}
    """The attribute or level that each column is made from, or "" for none. It may add columns."""
    values: dict[Mapped, dict[str, int]] = {}
    """The number for a label, where the label does not say it."""
    rules: dict[Ruled, list[CodeRule]] = {}
    consecutive_ids: bool = False
    """Number households and persons 1, 2, ... in place of the run's own ids."""
    price_factor: Annotated[float, Field(ge=1 / LARGEST, le=LARGEST)] | None = None
    """Incomes are multiplied by it, to give the dollars of the year that the model reads."""
    institutions: bool = False
    """Whether residents of institutions are written, although they do not travel."""


class OutputSettings(Section):
    """Files for travel models, beside the run's own."""

    activitysim: ActivitySimSettings = ActivitySimSettings()
    crs: str | None = None
    """MATSim's projected coordinate system; unset means the UTM zone of the map's centre."""


def _inside(name: str) -> str:
    if not stays_inside(name):
        raise ValueError(f'"{name}" is outside the run folder')
    return name


Inside = Annotated[str, Field(max_length=200), AfterValidator(_inside)]


class SyntheticFile(Section):
    name: Inside
    columns: dict[str, str] = {}
    """Each column's name in the file, and the attribute that it holds, or `DONOR`."""


class ProjectSettings(Section):
    levels: list[str]
    """Widest first."""
    seed_level: str
    seed_id: str
    """What the files call a sample household's id."""
    household_id: str = "HH_ID"
    """What they call a synthetic household's id."""
    households: SyntheticFile | None = None
    persons: SyntheticFile | None = None
    tables: list[Inside] = []
    """PopulationSim's names for the tables to write, such as `summary_TAZ`."""
    skip_tables: bool = False
    """Write every table but those."""
    prefix: Inside = "final_"
    trace: dict[str, str] = {}
    """For a level, the zone whose weights go into `trace_LEVEL_weights`."""
    consecutive_ids: bool = False
    """Number the households 1, 2, ... for a model that cannot read 64-bit ids."""
    every_zone: Path | None = None
    """The whole crosswalk, where the study uses part of it, for a later run to add zones from."""
    notes: list[Problem] = []
    """How the project's settings were read, and which are not honoured."""
    fields: dict[str, str] = {}
    """Each control's `target` and `control_field`, in the project's order."""


class RepopulateSettings(Section):
    mode: Literal["replace", "add"] = "replace"
    """Whether the controls describe the zones' whole population, or those who join it."""
    zones: dict[str, list[str]] = {}
    """For a level, the zones to work on. Unset means all that the finest controls list."""
