"""The study and its file, study.toml."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from popsynth.study.document import Document
from popsynth.study.references import ReferenceSettings
from popsynth.study.scenario import Scenario
from popsynth.study.sections import (
    AllocationSettings,
    ControlSettings,
    GeographySettings,
    OutputSettings,
    PreparationSettings,
    ProjectSettings,
    RepopulateSettings,
    RuleSettings,
    SampleSettings,
    TrainingSettings,
)
from popsynth.tables.limits import LARGEST

STUDY_FILE = "study.toml"


class Study(Document):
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
    scenarios: list[Scenario] = []
    """Applied in turn to the population that the rest of the study makes."""
