"""The seed households and persons as a study's sample."""

from typing import Any

import pandas as pd

from popsynth.core import expressions
from popsynth.core.expressions import Column
from popsynth.core.names import normalize_name
from popsynth.core.pool import codes
from popsynth.core.population import OWN_COLUMNS
from popsynth.core.schema import Unit
from popsynth.populationsim.folder import SETTINGS
from popsynth.populationsim.settings import ProjectYaml
from popsynth.populationsim.sources import ProjectInput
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
        """The study's name for each of the file's columns."""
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
        """The entries of `sample.rename`. A column whose name another takes becomes unused_NAME."""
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
        """A project's expression in the study's names."""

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
        """The settings of [sample]. A repopulation keeps its base's rows and attributes."""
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
