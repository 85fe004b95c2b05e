"""Turns a PopulationSim project into an ordinary study."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from popsynth.core import expressions
from popsynth.core.schema import Unit
from popsynth.errors import InputError, Problem, collecting, listing, raise_errors
from popsynth.files import stays_inside
from popsynth.populationsim.controls import ProjectControl, control_tables, read_controls
from popsynth.populationsim.folder import SETTINGS, ProjectFolder, inside
from popsynth.populationsim.seeds import Seeds, as_seed
from popsynth.populationsim.settings import (
    InputTable,
    ProjectYaml,
    Steps,
    read_settings,
    unhonoured,
)
from popsynth.populationsim.sources import (
    InputFiles,
    ProjectInput,
    controlled_zones,
    saved_zones,
    stray_zones,
    zone_table,
)
from popsynth.study import Study
from popsynth.study.sections import ControlSettings, ProjectSettings, RepopulateSettings

_CROSSWALK = "geo_cross_walk"
_UNITS: tuple[Unit, ...] = ("households", "persons")


def read_project(
    source: Path | str,
    into: Path,
    *,
    base: Study | None = None,
    data: Sequence[Path | str] | Path | str = (),
) -> Study:
    """Read a PopulationSim project as a study.

    Parameters
    ----------
    source
        The project's folder, or a zip of it.
    into
        A folder for some files that are made here, and that the study reads.
    base
        For a project that repopulates: the study of the run that it builds on, whose sample and
        crosswalk it takes. An imported population is its own sample.
    data
        One or more folders to take the data from, in place of the project's own.

    Returns
    -------
    Study
        `project.notes` lists the settings that could not be honoured.

    Examples
    --------
    >>> read_project("my_project", Path("scratch")).name
    'my_project'
    """
    source = Path(source)
    folder = ProjectFolder.open(source, into)
    settings = read_settings(folder)
    steps = settings.steps(has_base=base is not None)
    repopulating = "repop_setup_data_structures" in steps
    if repopulating and base is None:
        cause = "This project changes some zones of an earlier run."
        remedy = "Give that run as the base."
        raise InputError(Problem(cause, remedy, SETTINGS, setting="base"))
    base = base if repopulating else None
    setting = "repop_control_file_name" if base else "control_file_name"
    controls_file = folder.table(getattr(settings, setting), folder.configs, setting)
    controls = read_controls(controls_file, settings)

    given = [data] if isinstance(data, Path | str) else data
    sources = _sources(folder, settings, steps, [Path(each).absolute() for each in given])
    if base and base.is_import:
        zones = None
        if _CROSSWALK in sources.entries:
            zones = zone_table(sources.read(_CROSSWALK, settings.geographies), settings.geographies)
        base = as_seed(base, zones, settings, folder)
    read = _read_tables(replace(sources, inherited=_inherited(base)), settings, controls)
    crosswalk = read.pop(_CROSSWALK)
    seeds = Seeds(read.pop("households"), read.pop("persons"), settings)
    notes = [
        *crosswalk.table.problems,
        *unhonoured(settings, steps),
        *_skipped_levels(settings, steps, list(read)),
    ]
    if not data and not stays_inside(settings.data_dir):
        cause = f'data_dir is "{settings.data_dir}", outside the project, so data/ was used.'
        notes.append(Problem(cause, file=SETTINGS, severity="warning", setting="data"))
    if unread := folder.unread_settings():
        cause = f"The settings in {listing(unread)} were not read."
        notes.append(Problem(cause, "To use a folder's, give its own path.", severity="note"))
    every_zone = zone_table(crosswalk, settings.geographies)
    finest = max(read, key=settings.geographies.index)
    used = controlled_zones(every_zone, finest, read[finest])
    tables = _within(used, control_tables(controls, seeds, read), read, notes)
    project = _project(settings, seeds, notes)
    project["fields"] = {control.target: control.field for control in controls}
    if len(used) < len(every_zone):
        project["every_zone"] = saved_zones(every_zone, crosswalk, folder)
    repopulate = RepopulateSettings(mode=_mode(steps, notes)) if base else None
    return (base or Study()).updated(
        name=source.stem if source.suffix.lower() == ".zip" else folder.root.name,
        seed=settings.rng_base_seed,
        sample=seeds.sample(base.sample if base else None),
        controls=tables,
        geography={
            "crosswalk": saved_zones(used, crosswalk, folder),
            "levels": list(used.columns),
            "sample_area": settings.seed_geography,
            "share": "",
        },
        allocation=_allocation(settings, steps),
        repopulate=repopulate,
        scenarios=[],  # The base's households have been through those already.
        project=ProjectSettings(**project, notes=notes),
    )


def _sources(
    folder: ProjectFolder, settings: ProjectYaml, steps: Steps, data: list[Path]
) -> InputFiles:
    entries = settings.input_table_list
    for argument in steps.get("input_pre_processor", []):
        if argument == "table_list=repop_input_table_list":
            entries = settings.repop_input_table_list
        elif argument.startswith("table_list=") and argument != "table_list=input_table_list":
            remedy = "Call the list input_table_list or repop_input_table_list."
            raise InputError(Problem(f"The step's {argument} is not honoured.", remedy, SETTINGS))
    for entry in settings.input_table_list + settings.repop_input_table_list:
        inside(entry.filename, entry.tablename)
    raise_errors(
        Problem("There is no such folder.", "Correct the path.", str(each), setting="data")
        for each in data
        if not each.is_dir()
    )
    by_name = {entry.tablename: entry for entry in entries}
    return InputFiles(folder, data, settings.data_dir, by_name, {})


def _inherited(base: Study | None) -> dict[str, tuple[Path, InputTable]]:
    if base is None:
        return {}
    paths = {
        "households": base.sample.households,
        "persons": base.sample.persons,
        _CROSSWALK: (base.project and base.project.every_zone) or base.geography.crosswalk,
    }
    inherited = {}
    for table, path in paths.items():
        renames = {old.removeprefix(f"{table}."): new for old, new in base.sample.rename.items()}
        if isinstance(path, Path):
            own = renames if table in _UNITS else {}
            inherited[table] = path, InputTable(tablename=table, filename="", rename_columns=own)
    return inherited


def _read_tables(
    sources: InputFiles, settings: ProjectYaml, controls: list[ProjectControl]
) -> dict[str, ProjectInput]:
    """Read the seeds and the crosswalk by their names, and each control file by its level."""
    wanted = {_CROSSWALK: settings.geographies}
    for unit in _UNITS:
        written = getattr(settings.output_synthetic_population, unit)
        wanted[unit] = [
            settings.household_id_col,
            settings.household_weight_col,
            settings.seed_geography,
            *(written.columns if written else []),
        ]
    for control in controls:
        wanted[control.unit] += expressions.columns(control.expression)
        wanted.setdefault(control.level, [control.level]).append(control.field)
    read = {}
    problems: list[Problem] = []
    for name, columns in wanted.items():
        with collecting(problems):
            is_level = name not in (_CROSSWALK, *_UNITS)
            read[name] = sources.read(f"{name}_control_data" if is_level else name, columns)
    raise_errors(problems)
    return read


def _within(
    used: pd.DataFrame,
    tables: list[ControlSettings],
    data: dict[str, ProjectInput],
    notes: list[Problem],
) -> list[ControlSettings]:
    """Leave out the control rows of zones that are not synthesized, as PopulationSim does."""
    strays = {level: stray_zones(used, level, source) for level, source in data.items()}
    for level, labels in strays.items():
        if named := [label or "(empty)" for label in labels]:
            cause = f"{level} {listing(named)} has no zone in the crosswalk, and is left out."
            remedy = "Add it to the crosswalk to use its controls."
            notes.append(Problem(cause, remedy, data[level].table.name, severity="warning"))
    return [
        table.model_copy(update={"leave_out": {table.zone: labels}})
        if (labels := strays[str(table.level)])
        else table
        for table in tables
    ]


def _skipped_levels(settings: ProjectYaml, steps: Steps, levels: list[str]) -> Iterator[Problem]:
    if "setup_data_structures" not in steps:
        return
    widest, seed = settings.geographies[0], settings.geographies.index(settings.seed_geography)
    for level in levels:
        if settings.geographies.index(level) > seed:
            balanced = f"geography={level}" in steps.get("sub_balancing", [])
        else:
            balanced = level != widest or seed == 0 or "meta_control_factoring" in steps
        if not balanced:
            cause = f"No step balances {level}, and yet popsynth meets its controls."
            remedy = "Remove them if they are not wanted."
            yield Problem(cause, remedy, SETTINGS, severity="warning")


def _allocation(settings: ProjectYaml, steps: Steps) -> dict[str, Any]:
    return {
        "min_factor": settings.min_expansion_factor or None,
        "max_factor": settings.max_expansion_factor or None,
        "min_copies": settings.absolute_lower_bound or None,
        "max_copies": settings.absolute_upper_bound or None,
        "hard_factors": settings.USE_HARD_CONSTRAINTS,
        "weights_only": settings.NO_INTEGERIZATION_EVER
        or (bool(steps) and "expand_households" not in steps),
    }


def _mode(steps: Steps, notes: list[Problem]) -> Literal["add", "replace"]:
    asked = {
        argument.lower().removesuffix("=true") for argument in steps.get("expand_households", [])
    }
    if asked.isdisjoint({"append", "replace"}):
        cause = "expand_households says neither append nor replace, so the zones are replaced."
        notes.append(Problem(cause, file=SETTINGS, severity="warning"))
    return "add" if "append" in asked else "replace"


def _project(settings: ProjectYaml, seeds: Seeds, notes: list[Problem]) -> dict[str, Any]:
    """Return the settings of [project], which say what files and tables to write."""
    project: dict[str, Any] = {
        "levels": settings.geographies,
        "seed_level": settings.seed_geography,
        "seed_id": settings.household_id_col,
        "household_id": settings.output_synthetic_population.household_id,
        "trace": {level: zone for level, zone in settings.trace_geography.items() if zone},
    }
    for unit in _UNITS:
        if file := getattr(settings.output_synthetic_population, unit):
            name = str(inside(file.filename or f"{unit}.csv", "output_synthetic_population"))
            found = {c: seeds.output(c, unit) for c in file.columns if c != settings.seed_geography}
            columns = {column: own for column, own in found.items() if own}
            project[unit] = {"name": name, "columns": columns}
            if absent := [column for column in found if column not in columns]:
                cause = f"The seed {unit} have no column {listing(absent)} to write to {name}."
                notes.append(Problem(cause, "Correct or remove it.", SETTINGS, severity="warning"))
    if asked := settings.output_tables:
        for name in [asked.prefix, *(asked.tables or [])]:
            inside(name, "output_tables")
        skip = asked.tables is None or asked.action == "skip"
        project |= {"tables": asked.tables or [], "skip_tables": skip, "prefix": asked.prefix}
    return project
