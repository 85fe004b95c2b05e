"""Telling codes from quantities: occupation 3255 is not much like occupation 3256."""

import numpy as np
import pandas as pd

from popsynth.arrays import Floats, Ints
from popsynth.generators.coding import MOST_CATEGORIES, Attribute, Coding, cross_table
from popsynth.pool import codes, label_numbers

_MOST_WITNESS_CODES = 30
_LEAST_LOSS = 0.3
_LEAST_TIE = 0.15
_MOST_ROWS = 100_000


def coding_of(frame: pd.DataFrame, weights: Floats) -> Coding:
    """The usual coding, but numbers stay unbanded if bands would lose their ties to the rest."""
    attributes = dict(Coding.of(frame, weights).attributes)
    rows = frame.iloc[:: len(frame) // _MOST_ROWS + 1]
    witnesses = [
        codes(rows[name])
        for name, attribute in attributes.items()
        if not attribute.is_banded and attribute.size <= _MOST_WITNESS_CODES
    ]
    for name, attribute in attributes.items():
        labels = attribute.dtype.categories
        if attribute.is_banded and len(labels) <= MOST_CATEGORIES and _are_whole(labels):
            values = codes(rows[name])
            # The commonest value is often "not applicable", whose ties would drown the rest.
            some = values != np.bincount(values).argmax()
            whole, kept = (
                sum(_tie(own[some], other[some]) for other in witnesses)
                for own in (values, attribute.code_of[values])
            )
            if whole - kept > max(_LEAST_LOSS * whole, _LEAST_TIE):
                attributes[name] = Attribute.of(frame[name], weights, bands=MOST_CATEGORIES)
    return Coding(attributes)


def _are_whole(labels: "pd.Index[str]") -> bool:
    return not np.nansum(label_numbers(labels) % 1)


def _tie(first: Ints, second: Ints) -> float:
    """How much better the second is guessed from the first, by the Brier score.

    Each row is guessed from the others, so rare values gain nothing by chance.
    """
    shape = int(first.max(initial=0)) + 1, int(second.max(initial=0)) + 1
    table = cross_table(first, second, shape)
    rows = table.sum(axis=1)
    alike = (table * (table - 1)).sum(axis=1)[rows > 1] / (rows[rows > 1] - 1)
    if not len(alike):
        return 0.0
    return float(alike.sum() / rows[rows > 1].sum() - ((table.sum(axis=0) / rows.sum()) ** 2).sum())
