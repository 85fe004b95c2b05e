"""The [project] section of study.toml: what a PopulationSim project asks for besides its fit."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from popsynth.errors import Problem
from popsynth.files import stays_inside
from popsynth.study.base import Section

DONOR = "sample_id"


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
