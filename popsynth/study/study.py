"""The study and its file, study.toml."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from popsynth.study.document import Document
from popsynth.study.questions import Question
from popsynth.study.references import ReferenceSettings
from popsynth.study.scenario import Scenario
from popsynth.study.sections import (
    AllocationSettings,
    ControlSettings,
    GeneratorSettings,
    GeographySettings,
    OutputSettings,
    PreparationSettings,
    ProjectSettings,
    RepopulateSettings,
    RuleSettings,
    SampleSettings,
    TrainingSettings,
)
from popsynth.tables.frames import Frame, with_zones
from popsynth.tables.limits import LARGEST

STUDY_FILE = "study.toml"
IMPORT = "import"


class Study(Document):
    """A sample, its controls and every setting: what a study.toml holds.

    Parameters
    ----------
    **settings
        The keys of study.toml, with a dict for each section. A table is a path or a DataFrame.
        A misspelt key or a wrong value raises `InputError`.

    Examples
    --------
    >>> study = Study(sample={"persons": "persons.csv"}, controls=["age_sex.csv"])
    >>> study.updated(seed=2).save("mine.toml")
    >>> Study.load("mine.toml").seed
    2
    """

    FILE: ClassVar[str] = STUDY_FILE

    name: str = "Untitled study"
    simulated: bool = False
    """Whether the inputs are simulated, which pages and reports then say."""
    method: str = "resample"
    seed: NonNegativeInt = 0
    size: Annotated[PositiveInt, Field(le=LARGEST)] | None = None
    """How many persons, or households if the sample has them, where there are no controls."""
    output_format: Literal["csv", "parquet"] = "csv"
    sample: SampleSettings = SampleSettings()
    preparation: PreparationSettings = PreparationSettings()
    controls: list[ControlSettings] = []
    categories: dict[str, dict[str, list[str]]] = {}
    """For an attribute, the sample's categories that a control label stands for."""
    geography: GeographySettings = GeographySettings()
    training: TrainingSettings = TrainingSettings()
    rules: RuleSettings = RuleSettings()
    allocation: AllocationSettings = AllocationSettings()
    outputs: OutputSettings = OutputSettings()
    project: ProjectSettings | None = None
    repopulate: RepopulateSettings | None = None
    references: list[ReferenceSettings] = []
    """Surveys and tables to validate against. Synthesis never reads them."""
    questions: list[Question] = []
    """Asked of every run, on its page and in its report. Synthesis never reads them."""
    scenarios: list[Scenario] = []
    """Applied in turn to the population that the rest of the study makes."""
    base: "Study | None" = None
    """The study of the run whose zones `repopulate` changes. It is run first, if none is given."""

    @field_validator("controls", mode="before")
    @classmethod
    def _tables_alone(cls, controls: Any) -> Any:
        """Accept a bare table as a control. Name DataFrames by a dict's keys, or number them."""
        if isinstance(controls, Mapping) and "file" not in controls:
            controls = [_as_control(own) | {"name": name} for name, own in controls.items()]
        listed = map(_as_control, controls if isinstance(controls, list | tuple) else [controls])
        return [_named(own, f"controls_{number}") for number, own in enumerate(listed, 1)]

    @property
    def generator_settings(self) -> GeneratorSettings:
        return GeneratorSettings(
            training=self.training, rules=self.rules, derive=self.sample.derive
        )

    @property
    def is_import(self) -> bool:
        """Whether its sample is a population that another program made, and is taken as it is."""
        return self.method.lower() == IMPORT

    @property
    def rests_on_import(self) -> bool:
        """Whether it is an import, or changes the zones of one. Their survey is then unknown."""
        return self.is_import or bool(self.base and self.base.rests_on_import)

    def in_encoding(self, encoding: str) -> Self:
        """Return a copy that reads the sample, the controls and the crosswalk in this encoding."""
        own = {"encoding": encoding}
        controls = [dict(each) | {"layout": dict(each.layout) | own} for each in self.controls]
        return self.updated(sample=own, geography=own, controls=controls)

    def from_format_1(self) -> Self:
        """Convert from format 1, which trained with the study's seed and kept every column."""
        every = self.sample.attributes is None
        sample = {"every_attribute": every, "recognize": self.project is None}
        return self.updated(training={"seed": self.seed}, sample=sample)


def _as_control(given: Any) -> dict[str, Any]:
    return dict(given) if isinstance(given, Mapping | ControlSettings) else {"file": given}


def _named(control: dict[str, Any], otherwise: str) -> dict[str, Any]:
    if isinstance(table := control.get("file"), pd.DataFrame | pd.Series):
        return control | {"file": Frame(with_zones(table), str(control.get("name") or otherwise))}
    return control
