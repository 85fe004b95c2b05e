"""Bringing a base run's households and new ones into one pool."""

from dataclasses import replace

import numpy as np
import pandas as pd

from popsynth.arrays import Ints
from popsynth.errors import InputError, Problem, listing
from popsynth.pool import Pool, codes
from popsynth.population import RETIRED, Population


def in_terms_of(base: Population, sample: Pool) -> Population:
    """The base with the sample's attributes, which may be more if it is the same survey."""
    old = base.pool
    if old.has_households != sample.has_households:
        cause = f"The base run is of {old.unit}, and this study makes {sample.unit}."
        raise InputError(Problem(cause, "Make persons only in both, or in neither."))
    if old.donors is not None and sample.donors is not None:
        rows = donor_rows(old.donors, sample.donors)
        used = np.flatnonzero(base.copies)
        if (rows[used] >= 0).all() and _is_part_of(old.take(used), sample.take(rows[used])):
            slots = np.append(rows, RETIRED).astype(base.slots.dtype)[base.slots]
            return replace(base, pool=sample, slots=slots)
    differing = {*old.households.columns} ^ {*sample.households.columns}
    if differing := differing | {*old.persons.columns} ^ {*sample.persons.columns}:
        cause = f"The study and its base run do not both have {listing(sorted(differing))}."
        raise InputError(Problem(cause, "Use the same sample and attributes as the base run."))
    return base


def donor_rows(donors: pd.Categorical, among: pd.Categorical) -> Ints:
    """Where each donor is among the others, or -1. Those who share an id go by their order."""
    return _ranked(among).get_indexer(_ranked(donors))


def _ranked(donors: pd.Categorical) -> pd.MultiIndex:
    ranks = pd.Series(donors.codes).groupby(donors.codes).cumcount()
    return pd.MultiIndex.from_arrays([np.asarray(donors), ranks])


def _is_part_of(old: Pool, new: Pool) -> bool:
    """Whether the same candidates have all the old attributes, with the old values."""
    if (old.sizes != new.sizes).any() or (old.is_household != new.is_household).any():
        return False
    for before, after in ((old.households, new.households), (old.persons, new.persons)):
        for name in before.columns:
            if name not in after:
                return False
            as_after = after[name].cat.categories.get_indexer(before[name].cat.categories)
            if (as_after[codes(before[name])] != codes(after[name])).any():
                return False
    return True


def concatenated(old: Pool, new: Pool) -> Pool:
    """Both pools as one, whose categories are the new pool's and then any others of the old."""
    kinds = {
        name: pd.CategoricalDtype(list(dict.fromkeys(new.categories(name) + old.categories(name))))
        for name in new.attributes
    }

    def aligned(frame: pd.DataFrame, like: pd.DataFrame) -> pd.DataFrame:
        columns = {n: frame[n].cat.set_categories(kinds[n].categories) for n in like.columns}
        return pd.DataFrame(columns, index=frame.index)

    def as_objects(ids: pd.Categorical | None) -> pd.Categorical | None:
        """Ids come in several kinds of text, which pandas will not unite."""
        return None if ids is None else pd.Categorical(np.asarray(ids, object))

    return Pool.concat(
        [
            replace(
                pool,
                households=aligned(pool.households, new.households),
                persons=aligned(pool.persons, new.persons),
                areas=as_objects(pool.areas),
                donors=as_objects(pool.donors),
            )
            for pool in (old, new)
        ]
    )
