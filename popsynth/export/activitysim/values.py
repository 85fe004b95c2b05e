"""The numbers that labels stand for, and each household's income, cars and type."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints, sum_by
from popsynth.core.pool import Pool, codes
from popsynth.core.ranges import Range, label_numbers, parse_ranges
from popsynth.core.schema import MISSING, MISSING_LABELS, Attribute
from popsynth.core.words import sex_of
from popsynth.errors import InputError, Problem, Severity, listing
from popsynth.study.sections import ActivitySimSettings, Mapped

COLUMNS_SETTING = "outputs.activitysim.columns"
_SEXES = {"male": 1, "female": 2, None: np.nan}
_ALLOWED = {"sex": (1, 3), "HHT": (0, 7), "age": (0, 125), "auto_ownership": (0, 99)}
# Ages or incomes that end this low are the codes of bands.
_LAST_CODE = {"age": 21, "income": 99, "own_income": 99}
_OLDEST = 90
_TOP_INCOME = 1.5
_LOW = 0.1
# About the US median in 2000, the year of the dollars that ActivitySim's example reads.
_INVENTED_INCOME = 42_000
NO_PRICE_FACTOR = Problem(
    "Incomes are at the survey's prices, but a model reads the money of one year: ActivitySim's "
    "example reads dollars of 2000.",
    "Give the factor from one to the other, or 1 if they are the same.",
    place="income",
    severity="warning",
    setting="outputs.activitysim.price_factor",
)
# What surveys write for no answer, where no codebook has said so: 9999999, -666666666, -9.
NO_AMOUNT = r"-?(9{6,}[89]|8{7,})(\.0*)?|-(6{7,}|9{4,})(\.0*)?"
_NO_ANSWER = {
    "income": rf"{NO_AMOUNT}|-[1-9](\.0*)?",
    "own_income": rf"{NO_AMOUNT}|-[1-9](\.0*)?",
    "auto_ownership": r"(-\d+|77+|88+|9+[789])(\.0*)?",
    "HHT": r"-\d+(\.0*)?",
}


@dataclass(frozen=True, eq=False)
class LabelNumbers:
    """The `count` whole numbers from `first` that each label stands for. A missing one is NaN."""

    first: Floats
    count: Floats
    guessed_missing: list[str]

    @classmethod
    def of(
        cls, column: Mapped, attribute: "pd.Series[str]", meaning: Attribute, given: dict[str, int]
    ) -> "LabelNumbers":
        labels = attribute.cat.categories
        # A code stands for what its label says, such as the ages 25 to 44, where it has one.
        names = labels.map(lambda own: meaning.labels.get(own, own) if column != "HHT" else own)
        first, count = np.round(label_numbers(names)), np.ones(len(labels))
        words = names[np.isnan(first)]
        spans = {} if column in ("sex", "HHT") else parse_ranges(words)
        for label in words:
            at = names == label
            if label in spans:
                first[at], count[at] = _of_range(column, spans[label])
            elif column == "sex":
                first[at] = _SEXES[sex_of(label)]
        is_missing = guessed = np.zeros(len(labels), bool)
        if column in _NO_ANSWER:
            guessed = names.str.fullmatch(_NO_ANSWER[column]) & ~labels.isin(given)
            is_missing = guessed | labels.isin([*MISSING_LABELS, *meaning.missing])
            first[is_missing] = np.nan
        for label in labels.intersection(list(given)):
            first[labels.get_loc(label)], count[labels.get_loc(label)] = given[label], 1

        low, high = _ALLOWED.get(column, (-1e15, 1e15))
        used = np.bincount(codes(attribute), minlength=len(labels)) > 0
        if len(unfit := labels[used & ~is_missing & ~((first >= low) & (first <= high))]):
            shown = listing(f'"{label}"' if label else "missing values" for label in unfit)
            cause = f"{attribute.name} holds {shown}, for which ActivitySim has no {column}."
            remedy = f"Choose another attribute, or give each a number under values.{column}."
            raise InputError(Problem(cause, remedy))
        top = int(np.where(used, np.nan_to_num(first), 0).argmax())
        if labels[top] not in given and 0 < first[top] <= _LAST_CODE.get(column, 0):
            cause = f"{attribute.name} ends at {first[top]:g}, so it seems to hold codes."
            remedy = f"Choose another attribute, or give each a number under values.{column}."
            raise InputError(Problem(cause, remedy))
        return cls(first, count, list(labels[guessed & used]))

    def at(self, attribute: "pd.Series[str]", draws: Floats | float = 0.0) -> Ints:
        """Return each row's number. `draws`, in [0, 1), picks among those of a band."""
        rows = codes(attribute)
        return np.asarray(self.first[rows] + np.floor(self.count[rows] * draws), np.int64)


def _of_range(column: Mapped, span: Range) -> tuple[float, float]:
    """Return `first` and `count`: all ages of a band, an income's middle, or the fewest cars."""
    low = math.ceil(max(span.low, min(span.high - 1, 0)))
    if column == "age":
        return low, max(math.ceil(span.high if span.high < math.inf else _OLDEST) - low, 1)
    if column in ("income", "own_income"):
        return round((low + span.high) / 2 if span.high < math.inf else low * _TOP_INCOME), 1
    return low, 1


class HouseholdValues:
    """Each candidate's `income`, `auto_ownership` and `HHT`, with NaN where nothing gives it."""

    def __init__(self, settings: ActivitySimSettings, pool: Pool, copies: Ints) -> None:
        self._settings, self._pool, self._copies = settings, pool, copies
        self._is_resident = ~pool.is_household & pool.has_households
        self.notes: list[Problem] = []
        self.invented: Problem | None = None
        """The warning that `income` gave every household one made-up figure, if it did."""

    def income(self) -> Floats:
        settings, factor = self._settings, self._settings.price_factor or 1
        incomes, own = self._read("income"), self._read("own_income")
        # Files give residents of group quarters no household income, or 0.
        lacking = np.isnan(incomes) | (self._is_resident & (incomes == 0))
        if (taken := lacking & ~np.isnan(own)).any():
            incomes[taken] = own[taken]
            source = f"their members' own {settings.columns['own_income']}"
            self._count_note(taken, f"no household income, and get {source}.", "income", "note")
        stated = settings.values.get("income", {}).get(MISSING)
        if np.isnan(incomes).all():
            figure = round(stated * factor) if stated is not None else _INVENTED_INCOME
            cause = "THE INCOMES ARE INVENTED. The population has none and ActivitySim needs one, "
            cause += f"so every household has {figure:,}. No result will reflect real incomes."
            remedy = "If the sample has incomes, name their column."
            self.invented = Problem(cause, remedy, "", "income", "warning", COLUMNS_SETTING)
            self.notes.append(self.invented)
            return np.full(len(incomes), float(figure))
        if stated is not None:
            incomes[np.isnan(incomes)] = stated
        if settings.price_factor is None:
            self.notes.append(NO_PRICE_FACTOR)
        if (gaps := np.isnan(incomes) & self._is_resident).any():
            known = incomes[self._is_resident & ~gaps]
            incomes[gaps] = np.median(known) if len(known) else np.nanquantile(incomes, _LOW)
            cause = f"{self._copies @ gaps:,} residents of group quarters have none, and get "
            cause += "the others' median." if len(known) else "the tenth percentile of households'."
            remedy = "" if len(known) else "If the sample has their own, name it as own_income."
            if self._copies @ gaps:
                self.notes.append(Problem(cause, remedy, place="income", severity="warning"))
        return np.round(self._filled(incomes, "income") * factor)

    def auto_ownership(self) -> Floats:
        cars = self._read("auto_ownership")
        if np.isnan(cars).all():
            cause = "No attribute gives it, so it is left empty for the model to choose."
            self.notes.append(Problem(cause, place="auto_ownership", severity="warning"))
            return cars
        cars[np.isnan(cars) & self._is_resident] = 0
        return np.floor(self._filled(cars, "auto_ownership"))

    def household_type(self) -> Floats:
        types = self._read("HHT")
        if self._settings.columns["HHT"]:
            types[np.isnan(types) & self._is_resident] = 0  # ActivitySim's code for no household
        self._count_note(np.isnan(types), "none, so it is worked out from the members.", "HHT")
        return types

    def _read(self, column: Mapped) -> Floats:
        pool, name = self._pool, self._settings.columns[column]
        if not name:
            return np.full(len(pool), np.nan)
        given, attribute = self._settings.values.get(column, {}), pool.column(name)
        # The income for a missing value is the last resort, after the members' own.
        given = {own: n for own, n in given.items() if own != MISSING or column != "income"}
        values = LabelNumbers.of(column, attribute, pool.schema[name], given)
        if values.guessed_missing:
            cause = f"In {name}, {listing(values.guessed_missing)} is taken as a missing value."
            remedy = f"If it is not, give its number under values.{column}."
            self.notes.append(Problem(cause, remedy, place=column, severity="warning"))
        numbers = values.first[codes(attribute)]
        if name not in pool.persons:
            return numbers
        is_shared = (codes(attribute) == codes(attribute)[pool.starts[pool.owners]]).all()
        if column == "income" and not is_shared:
            cause = "It differs between a household's members, so theirs are added up."
            self.notes.append(Problem(cause, place=column, severity="note"))
        elif column != "own_income":
            return numbers[pool.starts[:-1]]
        known = sum_by(pool.owners, ~np.isnan(numbers), len(pool)) > 0
        return np.where(known, sum_by(pool.owners, np.nan_to_num(numbers), len(pool)), np.nan)

    def _filled(self, values: Floats, column: Mapped) -> Floats:
        """Fill gaps with the pool's median by household size, which a scenario hardly moves."""
        if not (gaps := np.isnan(values)).any():
            return values
        self._count_note(gaps, "none, and get the median of households of their size.", column)
        by_size = pd.Series(values).groupby(self._pool.sizes).transform("median")
        return np.where(gaps, by_size.fillna(np.nanmedian(values)), values)

    def _count_note(
        self, whom: Bools, what: str, column: str, severity: Severity = "warning"
    ) -> None:
        if count := int(self._copies @ whom):
            cause = f"{count:,} of the households have {what}"
            self.notes.append(Problem(cause, place=column, severity=severity))
