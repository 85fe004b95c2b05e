"""A run's figures by zone, for maps and spreadsheets."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from popsynth.core.pool import Pool, codes
from popsynth.core.schema import shown
from popsynth.run import Run

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MAX_CATEGORIES = 24
_MAX_COLUMNS = 500


def summarised(run: Run) -> list[str]:
    """The attributes with few enough categories to have a column for each."""
    sizes = {name: len(run.pool.categories(name)) for name in run.pool.attributes}
    few = [name for name, size in sizes.items() if size <= _MAX_CATEGORIES]
    widths = np.cumsum([sizes[name] for name in few])
    return [name for name, width in zip(few, widths, strict=True) if width <= _MAX_COLUMNS]


def tally(pool: Pool, attribute: str) -> "csr_array":
    """Candidates x categories: persons for a person's attribute, else households."""
    from scipy.sparse import csr_array

    column, counted, rows = pool.column(attribute), pool.is_household, np.arange(len(pool))
    if attribute in pool.persons:
        counted, rows = np.ones(len(pool.owners), bool), pool.owners
    shape = len(pool), len(column.cat.categories)
    return csr_array((counted.astype(np.int64), (rows, codes(column))), shape=shape)


def zone_summary(run: Run, level: str) -> pd.DataFrame:
    """For each zone of a level: its size, its miss of that level's controls, and its tallies."""
    from scipy.sparse import csr_array

    pool, zones = run.pool, run.geography.zones[level]
    labels = zones.cat.categories
    parts = np.ones(len(zones), np.int64), (codes(zones), np.arange(len(zones)))
    counts = csr_array(parts, shape=(len(labels), len(zones))) @ run.population.counts
    columns = {"persons": counts @ pool.sizes}
    if pool.has_households:
        columns = {"households": counts @ pool.is_household.astype(np.int64)} | columns
    if len(fit := run.fit[run.fit.level == level]):
        misses = (fit.achieved - fit.target).abs().groupby(fit.zone).sum()
        columns["control_error"] = misses.reindex(labels).round(3).to_numpy()
    for name in summarised(run):
        totals = (counts @ tally(pool, name)).toarray()
        for category, total in zip(pool.categories(name), totals.T, strict=True):
            columns[f"{name}: {shown(category)}"] = total
    return pd.DataFrame(columns, index=labels.rename(level))
