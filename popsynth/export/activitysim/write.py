"""households.csv and persons.csv, a batch at a time."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from popsynth.core import expressions
from popsynth.core.arrays import Ints, starts_of
from popsynth.core.geography import Geography
from popsynth.core.ids import member_keys
from popsynth.core.members import relabelled
from popsynth.core.pool import codes
from popsynth.core.population import RETIRED, Population, Rows
from popsynth.core.schema import MISSING, NUMERIC
from popsynth.errors import InputError, Problem, collecting, listing, raise_errors
from popsynth.export.activitysim.ids import ModelIds
from popsynth.export.activitysim.mapping import (
    CODES,
    MAPPED,
    completed,
    in_institutions,
    source_pool,
)
from popsynth.export.activitysim.values import (
    COLUMNS_SETTING,
    NO_AMOUNT,
    NO_PRICE_FACTOR,
    HouseholdValues,
    LabelNumbers,
)
from popsynth.export.draws import uniform
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.rows import write_frame, write_rows
from popsynth.study.sections import ActivitySimSettings, Mapped

_MADE = ("household_id", "person_id", "hhsize", "num_workers", "PNUM", *CODES)
_AGE_DRAW = 3
_AT_UNIVERSITY = 2


def write_activitysim(
    run: Run, folder: Path, settings: ActivitySimSettings, progress: Progress
) -> list[Problem]:
    """Write the files. Someone with no household becomes a household of one."""
    population = replace(run.population, pool=source_pool(run, settings))
    settings = completed(settings, population.pool, run)
    population, notes = (
        (population, []) if settings.institutions else _without_institutions(population)
    )
    converter = _Converter(settings, population)
    total = max(population.person_count, 1)
    batches = map(converter.convert, population.stretches())
    write_rows(batches, folder, "csv", lambda done: progress.update(done / total))
    if converter.zone_key is not None:
        write_frame(converter.zone_key, folder / "zones.csv")
    mapping = {"outputs": {"activitysim": settings.model_dump(exclude_none=True)}}
    (folder / "mapping.toml").write_text(tomli_w.dumps(mapping), encoding="utf-8")
    # A terminal's warning is soon gone, and whoever runs the model may never have seen it.
    for name, said in (("INVENTED", converter.invented), ("AT_SURVEY_PRICES", NO_PRICE_FACTOR)):
        if said and said in converter.notes:
            (folder / f"INCOMES_ARE_{name}.txt").write_text(f"{said.cause}\n", encoding="utf-8")
    return [*converter.notes, *notes]


def _without_institutions(population: Population) -> tuple[Population, list[Problem]]:
    """Leave out the residents of institutions, such as prisons and nursing homes."""
    pool, notes = population.pool, []
    if (confined := in_institutions(pool)) is None:
        if pool.has_households and (count := int(population.copies @ ~pool.is_household)):
            cause = f"Nothing tells which of the {count:,} residents of group quarters live in "
            cause += "institutions, so all are written."
            remedy = "Give the role group_quarters to an attribute whose labels say so."
            notes.append(Problem(cause, remedy, severity="warning"))
        return population, notes
    if count := int(population.copies @ (confined * pool.sizes)):
        cause = f"{count:,} residents of institutions are left out, as they do not travel."
        setting = "outputs.activitysim.institutions"
        notes.append(Problem(cause, "They can be asked for.", severity="note", setting=setting))
        slots = np.where(np.append(confined, False)[population.slots], RETIRED, population.slots)
        population = replace(population, slots=slots)
    return population, notes


class _Converter:
    """Checks the mapping against the pool at once, and then converts batches of rows."""

    def __init__(self, settings: ActivitySimSettings, population: Population) -> None:
        pool, geography = population.pool, population.geography
        self._settings, self._columns, self._pool = settings, settings.columns, pool
        self._population = replace(
            population, pool=replace(pool, is_household=np.ones(len(pool), bool))
        )
        self._further = {own: name for own, name in self._columns.items() if own not in MAPPED}
        self.zone_key: pd.DataFrame | None = None
        made_from = (f"{column} from {name}" for column, name in self._columns.items() if name)
        cause = f"The columns are {listing(made_from, most=20)}. "
        self.notes = [Problem(f"{cause}mapping.toml has these and the rules.", severity="note")]
        for column in self._columns:
            with collecting(self.notes, place=column):
                self._check(column, geography)
        raise_errors(self.notes)

        self._ids = ModelIds(population, consecutive=settings.consecutive_ids)
        self._values: dict[Mapped, LabelNumbers] = {}
        self._of_candidates = {}
        households = HouseholdValues(settings, pool, population.copies)
        makers = {
            "income": households.income,
            "HHT": households.household_type,
            "auto_ownership": households.auto_ownership,
        }
        with collecting(self.notes, place="home_zone_id"):
            self._zone_ids = self._number_zones(geography)
        for column, make in makers.items():
            with collecting(self.notes, place=column):
                self._of_candidates[column] = make()
        personal: tuple[Mapped, ...] = ("age", "sex")
        for own in personal:
            name, given = self._columns[own], settings.values.get(own, {})
            with collecting(self.notes, place=own):
                self._values[own] = LabelNumbers.of(
                    own, pool.column(name), pool.schema[name], given
                )
        self.notes += [*households.notes, *self._ids.notes]
        self.invented = households.invented
        if not settings.rules["pemploy"]:
            cause = "No attribute was found that tells who works."
            self.notes.append(Problem(cause, "Give rules for it.", place="pemploy"))
        if all(rule.code != _AT_UNIVERSITY for rule in settings.rules["pstudent"]):
            cause = "No rule tells who is at university, so nobody is."
            self.notes.append(Problem(cause, "Add one.", place="pstudent", severity="warning"))
        raise_errors(self.notes)

    def _check(self, column: str, geography: Geography) -> None:
        name, known = self._columns[column], self._pool.attributes
        if column in _MADE:
            remedy = "Give rules for it." if column in CODES else "Give yours another name."
            raise InputError(Problem("The export works this column out itself.", remedy))
        is_needed = column in ("age", "sex", *self._further)
        known = [*known, *geography.column_names] if column in self._further else known
        if column != "home_zone_id" and (name or is_needed) and name not in known:
            cause = f"The population has no attribute {name or 'for it'}."
            remedy = f"Choose one of {listing(known, most=20)}."
            raise InputError(Problem(cause, remedy, setting=COLUMNS_SETTING))

    def _number_zones(self, geography: Geography) -> Ints:
        if not (level := self._columns["home_zone_id"]):
            return np.ones(1, np.int64)
        if level not in geography.levels:
            remedy = f"Name one of {listing(geography.levels)}."
            raise InputError(Problem(f"The run has no level {level}.", remedy))
        labels = geography.zones[level].cat.categories
        if labels.str.fullmatch(r"[0-9]{1,18}").all() and labels.astype(np.int64).is_unique:
            return labels.astype(np.int64).to_numpy()
        numbers = np.arange(1, len(labels) + 1)
        self.zone_key = pd.DataFrame({"home_zone_id": numbers, level: labels.astype(object)})
        cause = f"{level} is not a whole number, so the zones are numbered as in zones.csv."
        self.notes.append(Problem(cause, "Use those numbers in land_use.csv.", severity="warning"))
        return numbers

    def convert(self, positions: Ints) -> Rows:
        population = self._population
        households, persons = population.rows(positions)
        assert households is not None
        keys, candidates = population.keys(positions), population.slots[positions]
        candidates = candidates[candidates != RETIRED]
        sizes = self._pool.sizes[candidates]
        home, first = np.repeat(np.arange(len(sizes)), sizes), starts_of(sizes)[:-1]
        frame = pd.DataFrame(
            {name: households[name].array.take(home) for name in households.columns}
            | {name: persons[name].array for name in persons.columns},
            copy=False,
        ).select_dtypes("category")
        own = self._person_columns(
            frame, member_keys(keys, sizes) if self._pool.has_households else keys
        )
        ids = self._ids.of(keys, sizes, households["household_id"], persons["person_id"])
        income, kind, cars = (values[candidates] for values in self._of_candidates.values())
        if np.isnan(kind).any():
            kind = np.where(np.isnan(kind), _household_types(own, home, first, sizes), kind)
        level = self._columns["home_zone_id"]
        household_rows: dict[str, Any] = {
            "household_id": ids.households,
            "home_zone_id": self._zone_ids[codes(households[level]) if level else sizes * 0],
            "income": income.astype(np.int64),
            **({"income_is_invented": 1} if self.invented else {}),
            "hhsize": sizes,
            "HHT": kind.astype(np.int64),
            "auto_ownership": pd.array(cars, "Int64"),
            "num_workers": np.bincount(home[own["pemploy"] <= 2], minlength=len(sizes)),
        }
        person_rows: dict[str, Any] = {
            "person_id": ids.persons,
            "household_id": ids.households[home],
            "PNUM": persons["member"],
        } | own
        if self._ids.differ:
            household_rows["run_household_id"] = households["household_id"]
            person_rows["run_person_id"] = (
                persons["person_id"] if self._pool.has_households else households["household_id"]
            )
        for column, name in self._further.items():
            if name in households:
                household_rows[column] = self._further_column(households[name])
            else:
                person_rows[column] = self._further_column(persons[name])
        return Rows(pd.DataFrame(household_rows), pd.DataFrame(person_rows))

    def _further_column(self, column: "pd.Series[str]") -> pd.Categorical:
        """Return a column with its labels as they are, and its missing codes left empty."""
        labels, meaning = column.cat.categories, self._pool.schema.get(str(column.name))
        if meaning is None:
            return pd.Categorical(column)
        gaps = meaning.is_missing | (labels.str.fullmatch(NO_AMOUNT) & (meaning.type in NUMERIC))
        return relabelled(codes(column), labels.where(~gaps, MISSING).tolist())

    def _spellings(self, column: "pd.Series[str]") -> list["pd.Index[str]"]:
        """Return a column's other labels. ActivitySim's own columns have only its codes."""
        return [] if column.name in ("age", "sex", *CODES) else self._pool.spellings(column)

    def _person_columns(self, frame: pd.DataFrame, ids: Ints) -> dict[str, Ints]:
        made = {
            "age": self._values["age"].at(frame[self._columns["age"]], uniform(ids, _AGE_DRAW)),
            "sex": self._values["sex"].at(frame[self._columns["sex"]]),
        }
        frame = frame.assign(**{name: _as_labels(values) for name, values in made.items()})
        for column, allowed in CODES.items():
            made[column] = np.zeros(len(frame), np.int64)
            problems: list[Problem] = []
            for number, rule in enumerate(self._settings.rules[column], 1):
                with collecting(problems, place=f"{column}, rule {number}"):
                    if rule.code not in allowed:
                        cause = f"ActivitySim has no {column} {rule.code}."
                        raise InputError(Problem(cause, f"Its codes are {listing(allowed)}."))
                    met = expressions.evaluate(rule.where or "True", frame, self._spellings)
                    made[column][met & (made[column] == 0)] = rule.code
            if not problems and not made[column].all():
                remedy = "End with a rule that has no condition."
                problems.append(Problem("Some persons meet no rule.", remedy, place=column))
            raise_errors(problems)
            frame[column] = _as_labels(made[column])
        return made


def _as_labels(values: Ints) -> pd.Categorical:
    return pd.Categorical(values).rename_categories(str)


def _household_types(persons: dict[str, Ints], home: Ints, first: Ints, sizes: Ints) -> Ints:
    """Guess the Census Bureau's types, taking a man and a woman listed first for a couple."""
    age, sex = persons["age"], persons["sex"]
    second, female = first + (sizes > 1), sex[first] == 2
    couple = (
        (sex[first] != sex[second]) & (age[second] >= 18) & (abs(age[first] - age[second]) < 18)
    )
    generations = (
        np.bincount(home[(age < 18) | (abs(age[first][home] - age) >= 18)], minlength=len(sizes))
        > 0
    )
    return np.select(
        [sizes == 1, couple, generations], [4 + 2 * female, 1, 2 + female], 5 + 2 * female
    )
