"""What each attribute means: its type, its role, its labels and its missing codes.

This is settled once, when the sample is read, and every feature asks here.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ConfigDict

from popsynth.core.arrays import Bools, Floats, coded
from popsynth.core.ranges import Range, is_lone, label_numbers, parse_ranges
from popsynth.core.settings import Section
from popsynth.core.words import Role, names_classification, role_named, sexes
from popsynth.errors import listing

Unit = Literal["households", "persons"]
Type = Literal["category", "ordered", "integer", "amount"]
MISSING = ""
MISSING_LABELS = (MISSING, ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
NUMERIC: tuple[Type, ...] = ("integer", "amount")

# With a leading zero, or more digits than a float holds, a number is a code.
_WRITTEN_AS_NUMBER = r"^-?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
_MAX_WHOLE_VALUES = 200
_MAX_BANDS = 1000
_OLDEST = 130
_PERSONAL: tuple[Role, ...] = ("age", "sex", "employment", "student")
_QUANTITIES: tuple[Role, ...] = ("age", "income", "household_size", "vehicles")


class ColumnSettings(Section):
    """What the planner says about one attribute. Anything left unset is guessed."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: Type | None = None
    role: Role | Literal[""] | None = None
    labels: dict[str, str] = {}
    """What each code stands for: `{ 1 = "Male", 2 = "Female" }`."""
    groups: dict[str, list[str]] = {}
    """Names that tables give to several codes together: `{ Owners = [1, 2] }`."""
    missing: list[str] = []
    """Codes for no answer or not applicable, which become missing values."""
    order: list[str] = []
    """The categories from first to last."""


@dataclass(frozen=True, eq=False, repr=False)
class Attribute:
    name: str
    unit: Unit
    categories: "pd.Index[str]"
    """As the sample spells them, in display order. A missing value is the category `MISSING`."""
    type: Type = "category"
    role: Role | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    groups: Mapping[str, list[str]] = field(default_factory=dict)
    missing: frozenset[str] = frozenset()
    """The codes that mean missing, beside an empty cell."""
    aliases: Mapping[str, list[str]] = field(default_factory=dict)
    """For a label in some table, the categories or ranges that the planner says it stands for."""

    def __repr__(self) -> str:
        what = ", ".join(filter(None, (self.type, self.role, f"{len(self.categories):,} values")))
        return f"<Attribute {self.name} of {self.unit}: {what}>"

    def label_of(self, category: str) -> str:
        return self.labels.get(category) or shown(category)

    @cached_property
    def is_missing(self) -> Bools:
        """Whether each category means that there is no value."""
        return self.categories.isin([MISSING, *self.missing])

    @cached_property
    def numbers(self) -> Floats:
        """Each category's value, or NaN."""
        return label_numbers(self.categories)

    @cached_property
    def words(self) -> list[str]:
        """The categories that are neither numbers nor missing."""
        return list(self.categories[np.isnan(self.numbers) & ~self.is_missing])

    @cached_property
    def ranges(self) -> dict[str, Range]:
        """The numbers that each category stands for, by its label if it has one."""
        names = {own: self.labels.get(own, own) for own in self.categories[~self.is_missing]}
        spans = parse_ranges(names.values())
        return {category: spans[name] for category, name in names.items() if name in spans}

    @cached_property
    def is_code(self) -> bool:
        """Whether its numbers only name categories, so that no band or mean of them has a meaning.

        Numbers beside a word such as `refused` may be amounts, unless their name or form says no.
        """
        numbers = self.categories[np.isfinite(self.numbers) & ~self.is_missing]
        if self.type in NUMERIC or numbers.empty or (self.words and self.role in _QUANTITIES):
            return False
        return not self.words or names_classification(self.name) or not _are_numbers(numbers)

    def holding(self, name: str, unit: Unit, categories: "pd.Index[str]") -> "Attribute":
        """Return this meaning for another pool's column, as a category if that column has words."""
        if categories is self.categories and (name, unit) == (self.name, self.unit):
            return self
        other = replace(self, name=name, unit=unit, categories=categories)
        return replace(other, type="category") if other.type in NUMERIC and other.words else other

    def typed(self, column: "pd.Series[str]") -> Any:
        """Return a column as users get it, with numbers as numbers and missing values as nulls."""
        rows, values, gaps = column.cat.codes.to_numpy(), self.numbers, self.is_missing
        if self.type not in NUMERIC:
            # Parquet stores every category, and an unused number may be a respondent's own.
            if self.words:
                gaps = gaps | (np.isfinite(values) & (np.bincount(rows, minlength=len(gaps)) == 0))
            kept = np.where(gaps, -1, np.cumsum(~gaps) - 1)[rows] if gaps.any() else rows
            return coded(kept, self.categories[~gaps]).set_ordered(self.type == "ordered")
        if (values[~gaps] % 1).any() or np.abs(values[~gaps]).max(initial=0) > 2**53:
            return values[rows]
        whole = np.nan_to_num(values).astype(np.int64)[rows]
        return pd.arrays.IntegerArray(whole, gaps[rows]) if gaps.any() else whole


@dataclass(frozen=True, eq=False, repr=False)
class Schema:
    """A study's attributes and the columns around them. `schema["age"]` is an `Attribute`."""

    attributes: Mapping[str, Attribute]
    weight: str | None = None
    household_id: str | None = None
    levels: tuple[str, ...] = ()
    years: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Attribute:
        return self.attributes[name]

    def __repr__(self) -> str:
        typed = [f"{own.name} ({own.type})" for own in self.attributes.values()]
        return f"<Schema: {listing(typed, most=6)}>"

    def table(self) -> pd.DataFrame:
        """Tabulate each attribute's unit, type, role, number of values and missing codes."""
        rows = {
            name: (own.unit, own.type, own.role, (~own.is_missing).sum(), sorted(own.missing))
            for name, own in self.attributes.items()
        }
        columns = ["unit", "type", "role", "values", "missing"]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("attribute")

    def codebook(self) -> pd.DataFrame:
        """Return a row for each code that has a label."""
        rows = [
            (name, code, own.labels[code])
            for name, own in self.attributes.items()
            if own.labels
            for code in own.categories.intersection(list(own.labels), sort=False)
        ]
        return pd.DataFrame(rows, columns=["variable", "code", "label"])


def shown(category: str) -> str:
    """Return a category or a table's label as pages, messages and files show it."""
    return category.removesuffix(":") or "(missing)"


def settle(
    frames: Mapping[Unit, pd.DataFrame], declared: Mapping[str, ColumnSettings]
) -> dict[str, Attribute]:
    """Decide what each column means: as the planner declared, or else by its name and values."""
    attributes, stated = {}, {}
    for unit, frame in frames.items():
        for name in frame.columns:
            own = stated[name] = declared.get(name, ColumnSettings())
            categories, missing = frame[name].cat.categories, frozenset(own.missing)
            attributes[name] = Attribute(
                name, unit, categories, labels=own.labels, groups=own.groups, missing=missing
            )
    roles = {own.role: name for name, own in stated.items() if own.role}
    free = (attributes[name] for name, own in stated.items() if own.role is None)
    for _, role, name in sorted(filter(None, map(_claim, free)), key=lambda claim: claim[0]):
        roles.setdefault(role, name)
    role_of = {name: role for role, name in roles.items()}
    return {
        name: _with_type(replace(attribute, role=role_of.get(name)), stated[name])
        for name, attribute in attributes.items()
    }


def _claim(attribute: Attribute) -> tuple[tuple[bool, int], Role, str] | None:
    """Return the role that an attribute could have, after a rank that puts the likeliest first."""
    values = attribute.categories[~attribute.is_missing]
    named = role_named(attribute.name)
    # Without a name to go by, M and W may be married and widowed.
    is_worded = len(values) <= 4 and sexes(values) and "w" not in values.str.lower()
    if named is None and is_worded and attribute.unit == "persons":
        named = "sex", 1000
    if named is None:
        return None
    role, rank = named
    is_doubtful = (role in _PERSONAL) != (attribute.unit == "persons")
    if role == "age":
        starts = [span.low for span in replace(attribute, categories=values[:200]).ranges.values()]
        if starts and np.median(starts) > _OLDEST:
            return None
        is_doubtful |= len(starts) < 2
    return (is_doubtful, rank), role, attribute.name


def _with_type(attribute: Attribute, stated: ColumnSettings) -> Attribute:
    """Set the type. Among numbers NA means missing, but among words it may be Namibia."""
    categories = attribute.categories
    gaps = attribute.missing.union(categories.intersection(pd.Index(MISSING_LABELS[1:])))
    numeric = replace(attribute, missing=gaps)
    kind = stated.type
    if kind is None or (kind in NUMERIC and numeric.words):
        kind = "ordered" if stated.order else _guessed_type(numeric)
    has_numbers_only = not numeric.words and np.isfinite(numeric.numbers).any()
    return replace(numeric if kind in NUMERIC or has_numbers_only else attribute, type=kind)


def _guessed_type(attribute: Attribute) -> Type:
    values = attribute.categories[~attribute.is_missing]
    if len(values) and not attribute.words and not values.isin(attribute.labels).all():
        is_labelled = values.isin(attribute.labels).mean() > 0.5
        is_code = is_labelled or names_classification(attribute.name) or not _are_numbers(values)
        if is_code and attribute.role not in _QUANTITIES:
            return "category"
        is_whole = not np.nansum(attribute.numbers % 1) and len(values) <= _MAX_WHOLE_VALUES
        return "integer" if is_whole and attribute.role != "income" else "amount"
    spans = attribute.ranges.values() if len(values) <= _MAX_BANDS else ()
    are_bands = len(spans) == len(values) > 1 and not all(map(is_lone, spans))
    return "ordered" if are_bands else "category"


def _are_numbers(labels: "pd.Index[str]") -> bool:
    written = pc.match_substring_regex(pa.array(labels, pa.string()), _WRITTEN_AS_NUMBER)
    return bool(pc.all(written).as_py())
