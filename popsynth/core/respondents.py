"""How many of a survey's households have each value, which says whether the value is rare."""

import numpy as np
import pandas as pd

from popsynth.core.arrays import Ints, group_rows
from popsynth.core.pool import Pool, codes

MIN_RESPONDENTS = 3
"""A value or a figure that rests on fewer households could point to one of them."""
MAX_COUNT_SPAN = 128
"""Whole numbers that span no more than this are ages, counts or codes, and not amounts."""


def households_of(sample: Pool) -> Ints:
    """For each candidate, a number for the survey's household that it is, or is a copy of."""
    return np.arange(len(sample)) if sample.donors is None else np.asarray(sample.donors.codes)


def count_respondents(sample: Pool, name: str) -> Ints:
    """For each category. One household counts once, however many members or copies it has."""
    column, whose = sample.column(name), households_of(sample)
    whose = whose[sample.owners] if name in sample.persons else whose
    _, first = group_rows([codes(column), whose], len(column))
    return np.bincount(codes(column)[first], minlength=len(column.cat.categories))


def size_limit(sample: Pool) -> int:
    """Return the size of the survey's third largest household. A larger one could be recognized."""
    sizes = pd.Series(sample.sizes).groupby(households_of(sample)).max()
    return int(sizes.nlargest(MIN_RESPONDENTS).min())
