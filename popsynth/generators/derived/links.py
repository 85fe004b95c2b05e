"""How an attribute follows from a figure, and making generated candidates agree with it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from popsynth.arrays import Bools, Floats, Ints, coded, sum_by
from popsynth.generators.base import Conditions
from popsynth.pool import Pool, codes
from popsynth.sample.shaping import from_numbers, in_display_order

Figure = Callable[[Pool], Floats]
"""A number for each candidate or each person, such as how many members work."""


@dataclass(frozen=True, eq=False)
class Link:
    """An attribute whose category, in every row of the sample, follows from a figure."""

    attribute: str
    figure: Figure
    values: Floats
    """The figure's values in the sample, rising."""
    categories: Ints
    """The attribute's code at each."""
    is_amount: bool
    """Whether it is the figure itself and has many values, as a sum of incomes has."""

    def look_up(self, figures: Floats) -> tuple[Ints, Bools]:
        """Each figure's code, and whether the sample vouches for it.

        It does for a new value between two of one category, and past an open end such as `5+`.
        """
        above = np.searchsorted(self.values, figures).clip(max=len(self.values) - 1)
        found = self.categories[above]
        seen = (self.values[above] == figures) | (np.isnan(figures) & np.isnan(self.values[above]))
        return found, seen | ((above > 0) & (self.categories[above - 1] == found)) | self.is_amount


def agreeing(pool: Pool, links: Iterable[Link], conditions: Conditions) -> tuple[Pool, Bools]:
    """The pool with its linked attributes worked out, and which candidates are valid.

    One is not if the sample does not vouch for its new value, or that value fails a condition.
    An amount stays one of the sample's, the next one up, until `with_exact_sums`.
    """
    valid = np.ones(len(pool), bool)
    for link in links:
        found, sure = link.look_up(link.figure(pool))
        if link.attribute in pool.households:
            drawn = pool.households[link.attribute]
            found = np.where(pool.is_household, found, codes(drawn))
            valid &= sure | ~pool.is_household
        else:
            drawn = pool.persons[link.attribute]
            valid[pool.owners[~sure]] = False
        pool = _with(pool, link.attribute, coded(found, drawn.cat.categories))
        if link.attribute in conditions:
            meets = drawn.cat.categories.isin(conditions[link.attribute])[found]
            in_persons = link.attribute in pool.persons
            valid &= sum_by(pool.owners, meets, len(pool)) > 0 if in_persons else meets
    return pool, valid


def with_exact_sums(pool: Pool, links: Iterable[Link]) -> Pool:
    """Give households' amounts their own values, which become categories beside the sample's."""
    for link in links:
        if link.is_amount and link.attribute in pool.households:
            drawn = pool.households[link.attribute]
            labels = pd.Series(from_numbers(link.figure(pool))).astype(str)
            both = pd.concat(
                [labels.where(pool.is_household, drawn), drawn.cat.categories.to_series()]
            )
            exact = in_display_order(both.astype("category"))[: len(pool)]
            pool = _with(pool, link.attribute, exact)
    return pool


def _with(pool: Pool, attribute: str, column: pd.Categorical) -> Pool:
    households, persons = pool.households.copy(deep=False), pool.persons.copy(deep=False)
    (households if attribute in households else persons)[attribute] = column
    return replace(pool, households=households, persons=persons)
