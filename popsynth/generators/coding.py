"""Encoding attributes as the small integers that networks model, and decoding them again."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints, coded, group_rows, recoded, starts_of, sum_by
from popsynth.core.order import in_display_order
from popsynth.core.pool import Pool, codes
from popsynth.core.ranges import label_numbers
from popsynth.core.schema import MISSING
from popsynth.errors import InputError, Problem, listing
from popsynth.generators.base import Conditions
from popsynth.study.sections import DEFAULT_BANDS

MAX_CATEGORIES = 600
MAX_CODES = 10_000
"""The limit for all attributes together. Networks and rule learning grow with its square."""
_UNSEEN_WEIGHT = 1e-12
_MAX_OTHER_CODES = 30
_MIN_LOSS = 0.3
_MIN_ASSOCIATION = 0.15
_MAX_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class AttributeCodes:
    """One attribute's codes. A code is a category, or a band of them where there are too many."""

    dtype: pd.CategoricalDtype
    code_of: Ints
    """Each category's code. Bands are numbered by rising value, and `MISSING` has its own code."""
    within: Floats
    """Each category's share of its code's weight in the sample."""

    @classmethod
    def of(
        cls,
        column: "pd.Series[str]",
        weights: Floats,
        bands: int,
        categories: int = MAX_CATEGORIES,
    ) -> Self:
        assert isinstance(column.dtype, pd.CategoricalDtype)
        labels = column.cat.categories
        mass = np.bincount(codes(column), weights / weights.sum(), len(labels)) + _UNSEEN_WEIGHT
        values = label_numbers(labels)
        numeric = np.isfinite(values)
        code_of = np.arange(len(labels))
        words = ~numeric & (labels != MISSING)
        # A few words among numbers, such as "refused", leave the attribute numeric.
        if numeric.sum() > bands and words.sum() <= bands:
            code_of[numeric] = len(labels) + _bands(values[numeric], mass[numeric], bands)
        elif len(labels) > categories:
            order = np.argsort(-np.where(labels == MISSING, np.inf, mass), kind="stable")
            code_of[order[categories - 1 :]] = len(labels)
        code_of = pd.factorize(code_of, sort=True)[0]
        return cls(column.dtype, code_of, mass / np.bincount(code_of, mass)[code_of])

    @cached_property
    def size(self) -> int:
        return int(self.code_of.max()) + 1

    @property
    def is_banded(self) -> bool:
        return self.size < len(self.code_of)

    def chance_of(self, labels: frozenset[str]) -> Floats:
        """Return each code's probability of being decoded as one of `labels`."""
        return sum_by(self.code_of, self._within(labels), self.size)

    def decode(
        self, numbered: Ints, rng: np.random.Generator, labels: frozenset[str] | None = None
    ) -> pd.Categorical:
        """Draw a category from each code's band by weight, among `labels` if the band has any."""
        if not self.is_banded:
            return coded(numbered, self.dtype.categories)
        shares = self.within
        if labels is not None:
            chance = self.chance_of(labels)[self.code_of]
            shares = np.divide(self._within(labels), chance, out=shares.copy(), where=chance > 0)
        order = np.flatnonzero(shares)
        order = order[np.argsort(self.code_of[order], kind="stable")]
        starts = starts_of(np.bincount(self.code_of[order]))
        # Each code's shares add up to 1, so code k covers the running sum from k to k + 1.
        found = np.searchsorted(np.cumsum(shares[order]), numbered + rng.random(len(numbered)))
        drawn = order[found.clip(starts[:-1][numbered], starts[1:][numbered] - 1)]
        return coded(drawn, self.dtype.categories)

    def _within(self, labels: frozenset[str]) -> Floats:
        return np.where(self.dtype.categories.isin(labels), self.within, 0.0)


@dataclass(frozen=True, eq=False)
class Coding:
    """The codes of a frame's attributes. The same frame and weights give the same coding."""

    attributes: Mapping[str, AttributeCodes]

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        weights: Floats,
        *,
        bands: int = DEFAULT_BANDS,
        unbanded: Collection[str] = (),
    ) -> Self:
        """Band numbers with over `bands` values, and pool the rarest of very many words."""
        most = {name: MAX_CATEGORIES if name in unbanded else bands for name in frame.columns}
        return cls({name: AttributeCodes.of(frame[name], weights, most[name]) for name in most})

    @property
    def sizes(self) -> list[int]:
        return [attribute.size for attribute in self.attributes.values()]

    @property
    def sizes_by_name(self) -> dict[str, int]:
        return dict(zip(self.attributes, self.sizes, strict=True))

    def encode(self, frame: pd.DataFrame) -> Ints:
        """Return the codes as rows x attributes. The frame must have the sample's categories."""
        numbered = np.empty((len(frame), len(self.attributes)), np.int16)
        for position, column in enumerate(self.encoded(frame)):
            numbered[:, position] = column
        return numbered

    def encoded(self, frame: pd.DataFrame) -> Iterator[Ints]:
        for name, attribute in self.attributes.items():
            yield recoded(codes(frame[name]), attribute.code_of.astype(np.int16))

    def chances(self, conditions: Conditions) -> dict[int, Floats]:
        """Map each conditioned attribute's position to its codes' probabilities of qualifying."""
        return {
            position: attribute.chance_of(conditions[name])
            for position, (name, attribute) in enumerate(self.attributes.items())
            if name in conditions
        }

    def decode(
        self, numbered: Ints, rng: np.random.Generator, conditions: Conditions | None = None
    ) -> pd.DataFrame:
        """Return a frame with the sample's categories. Values from bands meet the conditions."""
        columns = {
            name: attribute.decode(numbered[:, position], rng, (conditions or {}).get(name))
            for position, (name, attribute) in enumerate(self.attributes.items())
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(len(numbered)), copy=False)


def adaptive_coding(frame: pd.DataFrame, weights: Floats, unbanded: Collection[str] = ()) -> Coding:
    """Like `Coding.of`, but leave numbers unbanded if bands would weaken their associations."""
    attributes = dict(Coding.of(frame, weights, unbanded=unbanded).attributes)
    rows = frame.iloc[:: len(frame) // _MAX_ROWS + 1]
    others = [
        codes(rows[name])
        for name, attribute in attributes.items()
        if not attribute.is_banded and attribute.size <= _MAX_OTHER_CODES
    ]
    for name, attribute in attributes.items():
        labels = attribute.dtype.categories
        if attribute.is_banded and len(labels) <= MAX_CATEGORIES and _are_whole(labels):
            values = codes(rows[name])
            # The commonest value is often "not applicable", which would dominate the measure.
            some = values != np.bincount(values).argmax()
            whole, kept = (
                sum(_association(own[some], other[some]) for other in others)
                for own in (values, attribute.code_of[values])
            )
            if whole - kept > max(_MIN_LOSS * whole, _MIN_ASSOCIATION):
                attributes[name] = AttributeCodes.of(frame[name], weights, bands=MAX_CATEGORIES)
    return Coding(attributes)


def _are_whole(labels: "pd.Index[str]") -> bool:
    return not np.nansum(label_numbers(labels) % 1)


def _association(first: Ints, second: Ints) -> float:
    """Return how much knowing `first` improves the Brier score of a prediction of `second`.

    Each row is predicted from the other rows, so rare values gain nothing by chance.
    """
    shape = int(first.max(initial=0)) + 1, int(second.max(initial=0)) + 1
    table = cross_table(first, second, shape)
    rows = table.sum(axis=1)
    alike = (table * (table - 1)).sum(axis=1)[rows > 1] / (rows[rows > 1] - 1)
    if not len(alike):
        return 0.0
    return float(alike.sum() / rows[rows > 1].sum() - ((table.sum(axis=0) / rows.sum()) ** 2).sum())


def code_names(sample: Pool) -> list[str]:
    """Return the attributes whose numbers are codes, which must not be banded."""
    return [name for name, attribute in sample.schema.items() if attribute.is_code]


def check_code_count(limit: int, sizes: Mapping[str, int], model: str = "a model") -> None:
    """Raise `InputError` if the attributes have more than `limit` codes in all."""
    if (total := sum(sizes.values())) > limit:
        largest = sorted(sizes, key=lambda name: -sizes[name])[:3]
        cause = f"The attributes have {total:,} categories in all, and {model} takes {limit:,}."
        raise InputError(
            Problem(cause, f"Leave out or merge some: {listing(largest)} have the most.")
        )


def cross_table(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Ints:
    """Count each pair of codes."""
    cells = rows.astype(np.intp) * shape[1] + columns
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def rising_numbers(labels: "pd.Index[str]") -> Ints:
    """Return the positions of the labels that are numbers, in rising order."""
    values = label_numbers(labels)
    return np.argsort(values)[: np.isfinite(values).sum()]


def with_numbers(labels: "pd.Index[str]", new: Iterable[str]) -> "pd.Index[str]":
    """Return the labels together with the new ones, in display order."""
    return in_display_order(pd.Series([*labels, *new], dtype="category")).categories


def _bands(values: Floats, mass: Floats, most: int) -> Ints:
    """Group values in rising bands of about equal weight. A common value gets its own band."""
    order = np.argsort(values, kind="stable")
    mass = mass[order] / mass.sum()
    common = mass >= 1 / most
    rest = np.where(common, 0.0, mass)
    middles = (np.cumsum(rest) - rest / 2) / max(rest.sum(), _UNSEEN_WEIGHT)
    quantile = np.floor(middles * max(most - common.sum(), 1))
    begins = np.r_[False, common[1:] | common[:-1] | (np.diff(quantile) > 0)]
    bands = np.empty(len(values), np.int64)
    bands[order] = np.cumsum(begins)
    return bands


@dataclass(frozen=True, eq=False)
class Pieces:
    """An attribute's bands, split wherever a rule or a condition separates their values."""

    attribute: AttributeCodes
    """The coding in which each piece is a code."""
    band_of: Ints
    """Each piece's band."""
    shares: Floats
    """Each piece's share of its band."""
    examples: Ints
    """A category in each piece."""

    @classmethod
    def of(cls, bands: AttributeCodes, marks: Iterable[Bools]) -> Self:
        cuts = [mark.view(np.int8) for mark in marks] if bands.is_banded else []
        piece_of, examples = group_rows([bands.code_of, *cuts], len(bands.code_of))
        if len(examples) == len(piece_of):
            piece_of = examples = np.arange(len(piece_of))
        shares = sum_by(piece_of, bands.within)
        pieces = AttributeCodes(bands.dtype, piece_of, bands.within / shares[piece_of])
        return cls(pieces, bands.code_of[examples], shares, examples)


def split_bands(
    attributes: Mapping[str, AttributeCodes], marks: list[tuple[str, Bools]]
) -> dict[str, Pieces]:
    """Split each attribute's bands along the masks of categories that are given for it."""
    return {
        name: Pieces.of(bands, (marked for whose, marked in marks if whose == name))
        for name, bands in attributes.items()
    }
