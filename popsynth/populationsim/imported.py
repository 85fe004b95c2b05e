"""An imported base as the seed of a project that repopulates it."""

from typing import Any

import numpy as np
import pandas as pd

from popsynth.core.arrays import coded
from popsynth.core.names import named
from popsynth.core.pool import codes
from popsynth.core.schema import MISSING
from popsynth.core.zone_codes import match_codes
from popsynth.errors import InputError, Problem
from popsynth.inputs.existing import read_existing
from popsynth.populationsim.folder import SETTINGS, ProjectFolder
from popsynth.populationsim.settings import ProjectYaml
from popsynth.run.rows import write_frame
from popsynth.study import Study


def as_seed(
    base: Study, zones: pd.DataFrame | None, settings: ProjectYaml, folder: ProjectFolder
) -> Study:
    """The import's study, with its people in files that have the columns a seed must have.

    Each household weighs 1, and `zones`, the project's crosswalk, gives it any level that it lacks.
    """
    population, base, _, member = read_existing(base.updated(scenarios=[]))
    households, persons = population.rows(np.arange(len(population.slots)))
    if households is None:
        cause = "The base run is of persons, and a project makes households."
        raise InputError(Problem(cause, "Import the households too.", SETTINGS))
    own = population.geography.zones
    added: dict[str, Any] = {settings.household_weight_col: 1}
    added |= {} if zones is None else _wider(households[own.columns], zones)
    added = {name: new for name, new in added.items() if not named(name, households.columns)}
    names = {
        "household_id": settings.household_id_col,
        "person_id": base.sample.person_id or "person_id",
        "member": member or "member",
    }
    frames = {
        "households": households.drop(columns="sample_id").assign(**added),
        "persons": persons[persons["household_id"].notna()].drop(columns=own.columns),
        "zones": own,
    }
    files = {name: folder.new_file(f"{name}.parquet") for name in frames}
    for name, frame in frames.items():
        frame = frame.rename(columns=names)
        write_frame(frame.loc[:, ~frame.columns.duplicated()], files[name])
    meaning = base.sample.model_dump(include={"attributes", "columns", "public"})
    return Study(
        simulated=base.simulated,
        sample=meaning | {unit: files[unit] for unit in ("households", "persons")},
        geography={"crosswalk": files["zones"], "shapes": base.geography.shapes},
        outputs=base.outputs,
    )


def _wider(places: pd.DataFrame, zones: pd.DataFrame) -> dict[str, pd.Categorical]:
    """Each household's zone at the crosswalk's wider levels, or none if it lacks the home's."""
    level = next((name for name in zones.columns if named(name, places.columns)), None)
    if level is None:
        return {}
    homes = places[str(named(level, places.columns))]
    zones = zones.loc[:, level:].drop_duplicates(level).astype(str)
    rows = match_codes(list(homes.cat.categories), list(zones[level])).positions
    return {
        name: coded(found.codes[codes(homes)], found.categories)
        for name in zones.columns
        for found in [pd.Categorical(np.append(zones[name], MISSING)[rows])]
    }
