"""Turns a project's seed households and persons, or an imported base, into a study's sample."""

from typing import Any

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.arrays import coded
from popsynth.core.expressions import Column
from popsynth.core.names import named, normalize_name
from popsynth.core.pool import codes
from popsynth.core.population import OWN_COLUMNS
from popsynth.core.schema import MISSING, Unit
from popsynth.core.zone_codes import match_codes
from popsynth.errors import InputError, Problem
from popsynth.inputs.existing import read_existing
from popsynth.populationsim.folder import SETTINGS, ProjectFolder
from popsynth.populationsim.settings import ProjectYaml
from popsynth.populationsim.sources import ProjectInput
from popsynth.run.rows import write_frame
from popsynth.study import Study
from popsynth.study.sections import DONOR, SampleSettings


class Seeds:
    """Names the seed columns that the project uses, so that no two share a name."""

    def __init__(
        self, households: ProjectInput, persons: ProjectInput, settings: ProjectYaml
    ) -> None:
        self.sources: dict[Unit, ProjectInput] = {"households": households, "persons": persons}
        self.settings = settings
        self.attributes: list[str] = []
        self.ids = {
            unit: source.column(settings.household_id_col, SETTINGS, "household_id_col")
            for unit, source in self.sources.items()
        }
        self.weight = households.column(
            settings.household_weight_col, SETTINGS, "household_weight_col"
        )
        self.area = households.column(settings.seed_geography, SETTINGS, "seed_geography")
        self.names = {unit: self._names(unit) for unit in self.sources}

        weighted = households.table.numbers(self.weight) > 0
        self.all_weighted = bool(weighted.all())
        kept = households.table.frame[weighted]
        owners = persons.table.frame[self.ids["persons"]]
        left_out = households.table.frame[self.ids["households"]][~weighted]
        members = persons.table.frame[~owners.cat.categories.isin(left_out)[codes(owners)]]
        self.frames: dict[Unit, pd.DataFrame] = {
            "households": kept.rename(columns=self.names["households"]),
            "persons": members.rename(columns=self.names["persons"]),
        }

    def _names(self, unit: Unit) -> dict[str, str]:
        """Return the study's name for each of the file's columns."""
        source = self.sources[unit]
        ours = {normalize_name(name) for name in (*OWN_COLUMNS, *self.settings.geographies)}
        in_households = {normalize_name(name) for name in self.sources["households"].names.values()}
        names = {}
        for column, name in source.names.items():
            if unit == "persons" and normalize_name(name) in in_households - ours:
                name = f"person_{name}"
            names[column] = f"sample_{unit}_{name}" if normalize_name(name) in ours else name
        names[self.ids[unit]] = self.settings.household_id_col
        if unit == "households":
            names[self.area] = self.settings.seed_geography
        return names

    def _renames(self, unit: Unit) -> dict[str, str]:
        """Return `sample.rename`. A column whose name another takes becomes unused_NAME."""
        source = self.sources[unit]
        keys = {self.ids[unit], *((self.area, self.weight) if unit == "households" else ())}
        renames = {
            column: name
            for column, name in self.names[unit].items()
            if name != column
            and (name in self.attributes or column in keys or source.names[column] != column)
        }
        taken = {normalize_name(name) for name in renames.values()}
        in_the_way = [
            c for c in source.table.names if c not in renames and normalize_name(c) in taken
        ]
        renames |= {column: f"unused_{column}" for column in in_the_way}
        return {f"{unit}.{column}": name for column, name in renames.items()}

    def expression(self, expression: str, unit: Unit, file: str, place: str) -> str:
        """Rewrite a project's expression in the study's names."""

        def renamed(column: Column) -> Column:
            own = self.sources[unit].column(column.name, file, place)
            return Column(unit, self.names[unit][own])

        return expressions.renamed(expression, renamed)

    def output(self, name: str, unit: Unit) -> str | None:
        """Keep a column that is to be written, and return its attribute, `DONOR` or None."""
        column = self.sources[unit].find(name)
        if column is None:
            return None
        if column == self.ids[unit]:
            return DONOR
        self.attributes.append(self.names[unit][column])
        return self.attributes[-1]

    def sample(self, base: SampleSettings | None) -> dict[str, Any]:
        """Return the settings of [sample]. A repopulation keeps its base's rows and attributes."""
        self.attributes[:0] = (base and base.attributes) or []
        weight = self.names["households"][self.weight]
        settings = {
            "households": self.sources["households"].path,
            "persons": self.sources["persons"].path,
            "household_id": self.settings.household_id_col,
            "weight": weight,
            "recognize": False,  # Its controls are on the columns as they stand.
            "attributes": list(dict.fromkeys(self.attributes)) or [weight],
            "rename": self._renames("households") | self._renames("persons"),
        }
        if base:
            return settings | ({} if base.attributes else {"attributes": None})
        return settings | {
            "keep_households": None if self.all_weighted else f"{Column('households', weight)} > 0",
            # PopulationSim knows only households, so none is guessed to be anything else.
            "person_weight": "",
            "group_quarters": "",
        }


def as_seed(
    base: Study, zones: pd.DataFrame | None, settings: ProjectYaml, folder: ProjectFolder
) -> Study:
    """Return an imported population's study, with its people saved as a project's seed files.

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
    """Return each household's zone at the crosswalk's wider levels, where the crosswalk has it."""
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
