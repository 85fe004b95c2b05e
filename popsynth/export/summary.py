"""A run's figures by zone, for maps and spreadsheets."""

import numpy as np
import pandas as pd

from popsynth.pool import MISSING, codes
from popsynth.run import Run

MOST_CATEGORIES = 24
_MOST_COLUMNS = 500


def summarised(run: Run) -> list[str]:
    """The attributes with few enough categories to have a column for each."""
    sizes = {name: len(run.pool.categories(name)) for name in run.pool.attributes}
    few = [name for name, size in sizes.items() if size <= MOST_CATEGORIES]
    widths = np.cumsum([sizes[name] for name in few])
    return [name for name, width in zip(few, widths, strict=True) if width <= _MOST_COLUMNS]


def zone_summary(run: Run, level: str) -> pd.DataFrame:
    """For each zone of a level: its size, its miss of that level's controls, and its categories.

    A household attribute counts households, and a person attribute persons.
    """
    from scipy.sparse import csr_array

    pool, zones = run.pool, run.geography.zones[level]
    labels = zones.cat.categories
    inside = np.ones(len(zones), np.int64), (codes(zones), np.arange(len(zones)))
    counts = csr_array(inside, shape=(len(labels), len(zones))) @ run.population.counts
    columns = {"persons": counts @ pool.sizes}
    if pool.has_households:
        columns = {"households": counts @ pool.is_household.astype(np.int64)} | columns
    if len(fit := run.fit[run.fit.level == level]):
        misses = (fit.achieved - fit.target).abs().groupby(fit.zone).sum()
        columns["control_error"] = misses.reindex(labels).round(3).to_numpy()
    for name in summarised(run):
        if name in pool.persons:
            entries = np.ones(len(pool.owners), np.int64), (pool.owners, codes(pool.persons[name]))
        else:
            housed = pool.is_household.astype(np.int64)
            entries = housed, (np.arange(len(pool)), codes(pool.households[name]))
        categories = pool.categories(name)
        totals = (counts @ csr_array(entries, shape=(len(pool), len(categories)))).toarray()
        for category, total in zip(categories, totals.T, strict=True):
            columns[f"{name}: {'(missing)' if category == MISSING else category}"] = total
    return pd.DataFrame(columns, index=labels.rename(level))
