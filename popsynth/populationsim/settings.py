"""Reads a project's settings.yaml, and names the settings that are not honoured."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    ValidationError,
    model_validator,
)

from popsynth.errors import InputError, Problem, listing
from popsynth.populationsim.folder import CONFIGS, SETTINGS, ProjectFolder
from popsynth.tables.text import read_text

MAX_CHARACTERS = 500_000
_SOLVER = """
    INTEGERIZE_WITH_BACKSTOPPED_CONTROLS SUB_BALANCE_WITH_FLOAT_SEED_WEIGHTS USE_SIMUL_INTEGERIZER
    GROUP_BY_INCIDENCE_SIGNATURE USE_CVXPY CVX_SOLVER USE_NUMBA NUMBA_PRECISION INTEGIZER_TIMEOUT
    INTEGERIZER_TIMEOUT MAX_BALANCE_ITERATIONS_SEQUENTIAL MAX_BALANCE_ITERATIONS_SIMULTANEOUS
"""
_HOUSEKEEPING = """
    resume_after multiprocess multiprocess_steps num_processes slice_geography fail_fast chunk_size
    checkpoints cleanup_pipeline_after_run cleanup_trace_files_on_resume pipeline_file_name strict
    memory_profile keep_mem_logs mem_tick rotate_logs instrument benchmarking cache_dir
    input_store create_input_store total_per_control inherit_settings include_settings
"""
_STEPS = """
    input_pre_processor setup_data_structures initial_seed_balancing meta_control_factoring
    final_seed_balancing integerize_final_seed_weights sub_balancing expand_households summarize
    write_tables write_synthetic_population write_data_dictionary repop_setup_data_structures
    repop_balancing
"""

Steps = dict[str, list[str]]
"""The steps that a project runs, each with its arguments."""


class _Part(BaseModel):
    """Keeps the settings that it does not know, so that `unhonoured` can name them."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_unset(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {str(key): value for key, value in given.items() if value not in (None, "None")}
        return given


class InputTable(_Part):
    tablename: str
    filename: str
    h5_tablename: str | None = None
    index_col: str | None = None
    column_map: dict[str, str] = {}
    rename_columns: dict[str, str] = {}
    drop_columns: list[str] = []
    keep_columns: list[str] = []
    dtypes: dict[str, str] = {}


class OutputFile(_Part):
    filename: str | None = None
    columns: list[str] = []


class OutputPopulation(_Part):
    household_id: str = "HH_ID"
    households: OutputFile | None = None
    persons: OutputFile | None = None


class OutputTables(_Part):
    action: Literal["include", "skip"] = "include"
    tables: list[str] | None = None
    prefix: str = "final_"


class RunList(_Part):
    steps: list[str] = []
    resume_after: Any = None


class ProjectYaml(_Part):
    geographies: list[str] = Field(min_length=1)
    seed_geography: str
    household_weight_col: str
    household_id_col: str = "hh_id"
    total_hh_control: str | None = None
    data_dir: str = "data"
    input_table_list: list[InputTable] = []
    repop_input_table_list: list[InputTable] = []
    control_file_name: str = "controls.csv"
    repop_control_file_name: str = "repop_controls.csv"
    min_expansion_factor: NonNegativeFloat = 0
    max_expansion_factor: NonNegativeFloat = 0
    # PopulationSim's own example has the plural, so projects copied from it mean these.
    absolute_lower_bound: NonNegativeFloat = Field(
        0, validation_alias=AliasChoices("absolute_lower_bound", "absolute_lower_bounds")
    )
    absolute_upper_bound: NonNegativeFloat = Field(
        0, validation_alias=AliasChoices("absolute_upper_bound", "absolute_upper_bounds")
    )
    USE_HARD_CONSTRAINTS: bool = False
    NO_INTEGERIZATION_EVER: bool = False
    rng_base_seed: NonNegativeInt = 0
    trace_geography: dict[str, str | None] = {}
    output_tables: OutputTables | None = None
    output_synthetic_population: OutputPopulation = Field(default_factory=OutputPopulation)
    models: list[str] = []
    run_list: RunList | None = None
    repop: RunList | None = None

    @model_validator(mode="before")
    @classmethod
    def _store_is_the_default_file(cls, given: dict[str, Any]) -> dict[str, Any]:
        tables, store = given.get("input_table_list"), given.get("input_store")
        if store and isinstance(tables, list) and all(isinstance(each, dict) for each in tables):
            return given | {"input_table_list": [{"filename": store} | each for each in tables]}
        return given

    def steps(self, *, has_base: bool) -> Steps:
        """Return the steps to run. With a base run, they are those under `repop`, if any."""
        section = self.repop if has_base and self.repop else self.run_list
        steps: Steps = {}
        for step in section.steps if section and section.steps else self.models:
            name, _, arguments = step.lstrip("_").partition(".")
            steps.setdefault(name, []).extend(arguments.replace(" ", "").split(";"))
        return steps


def read_settings(folder: ProjectFolder) -> ProjectYaml:
    given = _merged(folder, SETTINGS, ())
    try:
        settings = ProjectYaml.model_validate(given)
    except ValidationError as error:
        missing = "It is missing.", "Add it."
        if given.get("inherit_settings") is True:
            missing = missing[0], f"Add it, or name the folder that it is inherited from {CONFIGS}."
        problems = (
            Problem(
                *(missing if e["type"] == "missing" else (f"{e['msg']}.", "Correct it.")),
                SETTINGS,
                ".".join(map(str, e["loc"])),
            )
            for e in error.errors(include_input=False)
        )
        raise InputError(*problems) from None
    if settings.seed_geography not in settings.geographies:
        cause = f"{settings.seed_geography} is not one of the geographies."
        remedy = f"Name one of {listing(settings.geographies)}."
        raise InputError(Problem(cause, remedy, SETTINGS, "seed_geography"))
    return settings


def _merged(folder: ProjectFolder, name: str, reading: tuple[str, ...]) -> dict[Any, Any]:
    """Read a settings file, filled in from those that it includes or inherits from.

    As in PopulationSim, `inherit_settings: True` means the file of that name in the next folder.
    """
    if name in reading:
        raise InputError(Problem("It includes itself.", "Put the settings in one file.", name))
    merged: dict[Any, Any] = {}
    for path in folder.find_all(name, folder.configs, "include_settings"):
        given = _read(path)
        merged = given | merged
        other = given.get("include_settings") or given.get("inherit_settings")
        if isinstance(other, str):
            other += "" if other.lower().endswith(".yaml") else ".yaml"
            return _merged(folder, other, (*reading, name)) | merged
        if not other:
            break
    return merged


def _read(path: Path) -> dict[Any, Any]:
    if len(text := read_text(path)) > MAX_CHARACTERS:
        cause = f"It is longer than {MAX_CHARACTERS:,} characters."
        raise InputError(Problem(cause, "Keep only settings in it.", path.name))
    try:
        given = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"It is not valid YAML: {getattr(error, 'problem', 'a value cannot be read')}."
        place = f"line {mark.line + 1}" if mark else ""
        raise InputError(Problem(cause, "Correct it.", path.name, place)) from None
    if not isinstance(given, dict):
        remedy = "Give one `name: value` a line."
        raise InputError(Problem("It holds no settings.", remedy, path.name))
    return given


def unhonoured(settings: ProjectYaml, steps: Steps) -> Iterator[Problem]:
    """Report each setting and step that popsynth does not act on, unless it cannot matter."""
    extra = settings.model_extra or {}
    if solver := [name for name in extra if name in _SOLVER.split()]:
        tuning = listing(solver, most=20)
        cause = f"{tuning}: these tune PopulationSim's solvers, which are not used."
        yield Problem(cause, file=SETTINGS, severity="note")
    names = [name for name in extra if name not in (_SOLVER + _HOUSEKEEPING).split()]
    population = settings.output_synthetic_population
    parts: dict[str, _Part | None] = {
        "output_tables": settings.output_tables,
        "output_synthetic_population": population,
        "output_synthetic_population.households": population.households,
        "output_synthetic_population.persons": population.persons,
    }
    for table in settings.input_table_list + settings.repop_input_table_list:
        parts[f"table {table.tablename}"] = table
        # Labels are kept as written, which only a cast to whole numbers or truth would alter.
        cast = [name for name, kind in table.dtypes.items() if "int" in kind or "bool" in kind]
        names += [f"dtypes of {listing(cast)} (table {table.tablename})"] if cast else []
    for place, part in parts.items():
        given = (part and part.model_extra) or {}
        names += [f"{name} ({place})" for name, value in given.items() if value]
    names += [f"The step {name}" for name in steps if name not in _STEPS.split()]
    for name in names:
        remedy = "The run goes on without it; check that the result does not depend on it."
        yield Problem(f"{name} is not honoured.", remedy, SETTINGS, severity="warning")
