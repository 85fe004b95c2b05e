"""How an attribute is counted while rules are learnt."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.ranges import parse_ranges
from popsynth.core.schema import Attribute
from popsynth.generators.coding import AttributeCodes, rising_numbers

_MAX_EXACT_SPAN = 128
"""Numbers that span more, or have more values, are amounts: they are counted only by band."""


class Axis(NamedTuple):
    """One side of a cross-table. Its rows are *steps*, which are pooled in bands for evidence.

    A step is one value where an attribute has few, as age has, and otherwise a whole band.
    """

    step_of: Ints
    """Each category's step."""
    band_of: Ints
    """Each step's band."""
    rising_steps: Ints
    """The steps that have an order, in that order."""
    rising_bands: Ints
    """The bands that numbers were cut into, in order."""
    is_stretch: Bools
    """For each step, whether it is a range of an amount rather than one value."""
    groups: Floats
    """Groups x steps, with 1 for a member: the sets of categories that may share a limit."""
    tells_asked: Bools
    """For each group, whether it shows who was asked: "not applicable", or its opposite."""
    is_asked: Bools
    """For each step, whether it is an answer."""
    is_age: bool = False

    @classmethod
    def of(cls, coded: AttributeCodes, meaning: Attribute) -> Self:
        labels, numbers = meaning.categories, rising_numbers(meaning.categories)
        is_amount = bool(coded.is_banded and len(numbers)) and (
            max(len(labels), float(np.ptp(meaning.numbers[numbers]))) > _MAX_EXACT_SPAN
        )
        step_of, band_of = coded.code_of, np.arange(coded.size)
        if len(numbers) and not is_amount and len(labels) <= _MAX_EXACT_SPAN:
            step_of, band_of = np.arange(len(labels)), coded.code_of
        rising = np.flatnonzero(~meaning.is_missing) if meaning.type == "ordered" else numbers
        # A lone word among numbers, such as N but not 85+, says that the question was not asked.
        unasked = meaning.is_missing
        if len(meaning.words) == 1 and len(numbers) > 1 and not parse_ranges(meaning.words):
            unasked = np.isnan(meaning.numbers)
        unasked_bands = np.isin(np.arange(coded.size), coded.code_of[unasked])
        groups, tells_asked = _groups(pd.unique(coded.code_of[rising]), unasked_bands)
        return cls(
            step_of,
            band_of,
            pd.unique(step_of[rising]),
            np.unique(coded.code_of[numbers if coded.is_banded else numbers[:0]]),
            (np.bincount(step_of) > 1) & is_amount,
            groups[:, band_of].astype(float),
            tells_asked,
            ~unasked_bands[band_of],
            meaning.role == "age",
        )

    @classmethod
    def plain(cls, size: int) -> Self:
        """An axis of `size` unordered categories."""
        steps, no = np.arange(size), np.zeros(size, bool)
        return cls(steps, steps, steps[:0], steps[:0], no, np.eye(size), no, ~no)

    def gathered(self, table: Floats) -> Floats:
        """Add up a table's rows, one for each step, by band."""
        bands = self.band_of.max() + 1
        return table if bands == len(self.band_of) else np.eye(bands)[self.band_of].T @ table


def _groups(rising: Ints, unasked: Bools) -> tuple[Bools, Bools]:
    """Groups x bands, and which of them tell whether the question was asked.

    The groups are: each band alone, all answers, all but one, and those up to or above each band.
    """
    each = np.eye(len(unasked), dtype=bool)
    up_to = each[rising].cumsum(axis=0) > 0
    rest = np.vstack([~each, up_to[1:], up_to[-1:] & ~up_to[:-2]]) & ~unasked
    tells_asked = np.r_[unasked, unasked.any(), np.zeros(len(rest), bool)]
    return np.vstack([each, ~unasked, rest]), tells_asked
