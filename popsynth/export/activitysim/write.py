"""households.csv and persons.csv, a batch at a time."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from popsynth.core import expressions
from popsynth.core.arrays import Ints, starts_of
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool, codes
from popsynth.core.population import Rows
from popsynth.errors import InputError, Problem, collecting, listing, raise_errors
from popsynth.export.activitysim.mapping import CODES, Values, completed, source_pool
from popsynth.export.draws import uniform
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.rows import write_frame, write_rows
from popsynth.study.sections import ActivitySimSettings, Mapped

MAPPING_FILE = "mapping.toml"
_HOUSEHOLD_COLUMNS: tuple[Mapped, ...] = ("income", "HHT", "auto_ownership")
_AGE_DRAW = 3
_AT_UNIVERSITY = 2


def write_activitysim(
    run: Run,
    folder: Path,
    settings: ActivitySimSettings,
    progress: Progress,
) -> list[Problem]:
    """Someone with no household becomes a household of one, as ActivitySim expects."""
    pool, population = source_pool(run, settings), run.population
    settings = completed(settings, pool, run.geography.levels)
    converter = _Converter(settings, pool, run.geography)
    housed = replace(population, pool=replace(pool, is_household=np.ones(len(pool), bool)))
    total = max(population.person_count, 1)
    batches = map(converter.convert, housed.batches())
    write_rows(batches, folder, "csv", lambda done: progress.update(done / total))
    if converter.zone_key is not None:
        write_frame(converter.zone_key, folder / "zones.csv")
    mapping = {"outputs": {"activitysim": settings.model_dump()}}
    (folder / MAPPING_FILE).write_text(tomli_w.dumps(mapping), encoding="utf-8")
    return converter.notes


class _Converter:
    """Checks the mapping against the pool at once, and then converts batches of rows."""

    def __init__(self, settings: ActivitySimSettings, pool: Pool, geography: Geography) -> None:
        self._settings, self._columns = settings, settings.columns
        self._lone_persons = not pool.has_households
        self._households = self._persons = 0
        self._labels = pool.spellings
        self._adds_incomes = False
        self._values: dict[Mapped, Values] = {}
        self.zone_key: pd.DataFrame | None = None
        made_from = (f"{column} from {name}" for column, name in self._columns.items() if name)
        cause = f"The columns are {listing(made_from)}. {MAPPING_FILE} has these and the rules."
        self.notes = [Problem(cause, severity="note")]
        if not settings.consecutive_ids:
            cause = "The ids are the run's, and too long for ActivitySim on Windows with NumPy 1."
            remedy = "There, number them 1, 2, 3 with consecutive_ids in the mapping."
            self.notes.append(Problem(cause, remedy, severity="note"))
        for column in self._columns:
            with collecting(self.notes, place=column):
                if column == "home_zone_id":
                    self._zone_ids = self._number_zones(geography)
                elif column != "own_income":
                    self._read_values(column, pool)
        if self._adds_incomes:
            cause = "It differs between a household's members, so theirs are added up."
            self.notes.append(Problem(cause, place="income", severity="note"))
        if not settings.rules["pemploy"]:
            cause = "No attribute was found that tells who works."
            self.notes.append(Problem(cause, "Give rules for it.", place="pemploy"))
        if all(rule.code != _AT_UNIVERSITY for rule in settings.rules["pstudent"]):
            cause = "No rule tells who is at university, so nobody is."
            self.notes.append(Problem(cause, "Add one.", place="pstudent", severity="warning"))
        raise_errors(self.notes)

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

    def _read_values(self, column: Mapped, pool: Pool) -> None:
        name, choose = self._columns[column], f"Choose one of {listing(pool.attributes, most=20)}."
        if name in pool.attributes:
            attribute = pool.column(name)
            given = self._settings.values.get(column, {})
            self._values[column] = Values.of(column, attribute, pool.schema[name], given)
            if column == "income" and name in pool.persons:
                own = codes(attribute)
                self._adds_incomes = bool((own != own[pool.starts[pool.owners]]).any())
        elif name or column not in _HOUSEHOLD_COLUMNS:
            raise InputError(
                Problem(f"The population has no attribute {name or 'for it'}.", choose)
            )
        else:
            outcome = "worked out from the members" if column == "HHT" else "left empty"
            cause = f"No attribute gives it, so it is {outcome}."
            self.notes.append(Problem(cause, place=column, severity="warning"))

    def convert(self, rows: Rows) -> Rows:
        households, persons = rows
        assert households is not None
        member = persons["member"].to_numpy()
        home = np.cumsum(member == 1) - 1
        sizes = np.bincount(home, minlength=len(households))
        first = starts_of(sizes)[:-1]
        frame = pd.DataFrame(
            {name: households[name].array.take(home) for name in households.columns}
            | {name: persons[name].array for name in persons.columns},
            copy=False,
        ).select_dtypes("category")
        household_ids, person_ids = (
            households["household_id"].to_numpy(),
            persons["person_id"].to_numpy(),
        )
        person_ids = household_ids if self._lone_persons else person_ids
        own = self._person_columns(frame, person_ids)
        if self._settings.consecutive_ids:
            household_ids = np.arange(len(households)) + self._households + 1
            person_ids = np.arange(len(persons)) + self._persons + 1
        self._households += len(households)
        self._persons += len(persons)

        of_members = {
            column: self._values[column].at(frame[self._columns[column]])
            for column in _HOUSEHOLD_COLUMNS
            if column in self._values
        }
        mapped = {column: values[first] for column, values in of_members.items()}
        if self._adds_incomes:
            mapped["income"] = np.add.reduceat(of_members["income"], first)
        if "HHT" not in mapped:
            mapped["HHT"] = _household_types(own, home, first, sizes)
        empty = pd.arrays.IntegerArray(np.zeros(len(first), int), np.ones(len(first), bool))
        level = self._columns["home_zone_id"]
        household_rows = {
            "household_id": household_ids,
            "home_zone_id": self._zone_ids[codes(households[level]) if level else sizes * 0],
            "income": mapped.get("income", empty),
            "hhsize": sizes,
            "HHT": mapped["HHT"],
            "auto_ownership": mapped.get("auto_ownership", empty),
            "num_workers": np.bincount(home[own["pemploy"] <= 2], minlength=len(sizes)),
        }
        ids = {"person_id": person_ids, "household_id": household_ids[home], "PNUM": member}
        return Rows(pd.DataFrame(household_rows), pd.DataFrame(ids | own))

    def _spellings(self, column: "pd.Series[str]") -> list["pd.Index[str]"]:
        """ActivitySim's own columns have its codes, even where the sample has their names."""
        return [] if column.name in ("age", "sex", *CODES) else self._labels(column)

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
    """The Census Bureau's types, taking a man and a woman listed first for a couple."""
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
