"""A pool of candidate households. The sample is one too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from popsynth.core.arrays import Bools, Floats, Ints, ranges, starts_of
from popsynth.core.names import named
from popsynth.core.ranges import label_numbers
from popsynth.core.schema import Attribute, Unit, settle
from popsynth.core.words import Role
from popsynth.errors import InputError, Problem, listing

APART = "sample_"
"""The prefix of a sample column that is named as a level."""
PERSONAL = "person_"
"""The prefix of a person's column whose name the households have too."""


@dataclass(frozen=True, eq=False, repr=False)
class Pool:
    """Weighted candidates, each a household with its members or a person who has no household.

    Both frames hold attributes only, under a plain range index, and no name is in both. Every
    column is a categorical of text in display order, never null: a missing value is the category
    `MISSING`. A generated pool has its sample's columns and categories.
    """

    households: pd.DataFrame
    """One row a candidate. It has no columns when the sample is of persons alone."""
    persons: pd.DataFrame
    """Members in order, candidate by candidate."""
    sizes: Ints
    """Each candidate's number of person rows."""
    weights: Floats
    is_household: Bools
    """False throughout a sample of persons, and for residents of group quarters."""
    areas: pd.Categorical | None = None
    """Each candidate's zone at the level that is the sample area."""
    donors: pd.Categorical | None = None
    """Each candidate's id in the sample; None for generated candidates."""
    meanings: Mapping[str, Attribute] = field(default_factory=dict)
    """The attributes as they were settled when the sample was read. Ask `schema`, not this."""

    @classmethod
    def of_persons(
        cls,
        persons: pd.DataFrame,
        weights: Floats | None = None,
        donors: pd.Categorical | None = None,
    ) -> Self:
        """A pool of one-person candidates."""
        count = len(persons)
        return cls(
            households=pd.DataFrame(index=pd.RangeIndex(count)),
            persons=pd.DataFrame(
                {name: column.array for name, column in persons.items()},
                pd.RangeIndex(count),
                copy=False,
            ),
            sizes=np.ones(count, np.int64),
            weights=np.ones(count) if weights is None else weights,
            is_household=np.zeros(count, bool),
            donors=donors,
        )

    @classmethod
    def concat(cls, pools: Sequence[Self]) -> Self:
        """Pools with the same columns and categories, end to end."""

        def joined(parts: list[pd.Categorical | None]) -> pd.Categorical | None:
            present = [part for part in parts if part is not None]
            return union_categoricals(present) if len(present) == len(parts) else None

        return cls(
            households=pd.concat([pool.households for pool in pools], ignore_index=True),
            persons=pd.concat([pool.persons for pool in pools], ignore_index=True),
            sizes=np.concatenate([pool.sizes for pool in pools]),
            weights=np.concatenate([pool.weights for pool in pools]),
            is_household=np.concatenate([pool.is_household for pool in pools]),
            areas=joined([pool.areas for pool in pools]),
            donors=joined([pool.donors for pool in pools]),
            meanings=pools[0].meanings,
        )

    def __len__(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        return f"<Pool: {len(self):,} {self.unit}, {len(self.attributes):,} attributes>"

    @cached_property
    def schema(self) -> dict[str, Attribute]:
        """Each attribute, with this pool's own categories."""
        frames: dict[Unit, pd.DataFrame] = {"persons": self.persons, "households": self.households}
        meanings = self.meanings or settle(frames, {})
        return {
            name: meanings[name].holding(name, unit, frame[name].cat.categories)
            for unit, frame in frames.items()
            for name in frame.columns
        }

    def attribute(self, name: str) -> Attribute:
        """The attribute that the planner has named, in any letter case, or an `InputError`."""
        if (own := attribute_named(self, name)) is None:
            known = listing(self.attributes, most=20)
            raise InputError(Problem(f'The sample has no attribute "{name}".', f"It has {known}."))
        return self.schema[own]

    def with_role(self, role: Role) -> Attribute | None:
        return next((each for each in self.schema.values() if each.role == role), None)

    def spellings(self, column: "pd.Series[str]") -> list["pd.Index[str]"]:
        """The labels of a column's codes, by which a condition may name them too."""
        own = self.schema.get(str(column.name))
        labels = own.labels if own else {}
        return [column.cat.categories.map(lambda code: labels.get(code, code))] if labels else []

    @cached_property
    def typed(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """`households` and `persons` as users get them, with numbers as numbers."""
        households, persons = (
            pd.DataFrame({n: self.schema[n].typed(frame[n]) for n in frame.columns}, frame.index)
            for frame in (self.households, self.persons)
        )
        return households, persons

    @property
    def has_households(self) -> bool:
        return bool(self.is_household.any())

    @property
    def unit(self) -> Unit:
        """What a candidate is, group quarters aside."""
        return "households" if self.has_households else "persons"

    @property
    def attributes(self) -> list[str]:
        """Person attributes, then household attributes."""
        return [*self.persons.columns, *self.households.columns]

    @cached_property
    def starts(self) -> Ints:
        """Each candidate's first person row, with the end as a last entry."""
        return starts_of(self.sizes)

    @cached_property
    def owners(self) -> Ints:
        """Each person row's candidate."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def unit_of(self, attributes: Sequence[str]) -> Unit:
        """What a table of these attributes counts, unless it says otherwise."""
        personal = any(name in self.persons for name in attributes)
        return "persons" if personal or not self.has_households else "households"

    def column(self, attribute: str) -> "pd.Series[str]":
        """A value a person, or for a household attribute a value a candidate."""
        return (self.persons if attribute in self.persons else self.households)[attribute]

    def categories(self, attribute: str) -> list[str]:
        return list(self.column(attribute).cat.categories)

    def frame(self, attributes: Sequence[str], unit: Unit) -> pd.DataFrame:
        """One row a candidate, or one a person with household attributes repeated."""
        if unit == "households":
            return self.households[list(attributes)]
        columns = {
            name: self.persons[name].array
            if name in self.persons
            else self.households[name].array.take(self.owners)
            for name in attributes
        }
        return pd.DataFrame(columns, index=self.persons.index)

    def member_rows(self, candidates: Ints) -> Ints:
        """The person rows of these candidates, in their order."""
        return ranges(self.starts[candidates], self.sizes[candidates])

    def having(self, categories: Mapping[str, frozenset[str]]) -> Self:
        """The candidates who have these categories; of a household, one member is enough."""
        if not categories:
            return self
        frame = self.frame(list(categories), "persons")
        meets = np.all([frame[name].isin(labels) for name, labels in categories.items()], axis=0)
        return self.take(np.unique(self.owners[meets]))

    def take(self, candidates: Ints) -> Self:
        """The pool of these candidates, which may repeat."""
        return replace(
            self,
            households=self.households.take(candidates).reset_index(drop=True),
            persons=self.persons.take(self.member_rows(candidates)).reset_index(drop=True),
            sizes=self.sizes[candidates],
            weights=self.weights[candidates],
            is_household=self.is_household[candidates],
            areas=None if self.areas is None else self.areas[candidates],
            donors=None if self.donors is None else self.donors[candidates],
        )


def codes(column: "pd.Series[str]") -> Ints:
    """A categorical column's integer codes."""
    return np.asarray(column.cat.codes)


def numbers(column: "pd.Series[str]") -> Floats:
    """A categorical column read as numbers, with NaN where a label is not one."""
    return label_numbers(column.cat.categories)[codes(column)]


def attribute_named(pool: Pool, name: str) -> str | None:
    """The pool's own name for a column that a study or a table names."""
    return named(name, pool.attributes) or named(APART + name, pool.attributes)


def weighted_shares(pool: Pool, attribute: str) -> dict[str, float]:
    if attribute in pool.persons:
        column, weights = pool.persons[attribute], pool.weights[pool.owners]
    else:
        column, weights = pool.households[attribute], pool.weights * pool.is_household
    totals = np.bincount(codes(column), weights, len(column.cat.categories))
    return dict(zip(column.cat.categories, (totals / totals.sum()).tolist(), strict=True))
