"""A population and a weighted survey, seen alike: how much of each candidate is in each zone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from popsynth.allocation.weighting import Weighting
from popsynth.arrays import Floats
from popsynth.controls.table import ControlTable
from popsynth.geography import Geography
from popsynth.pool import Pool, codes
from popsynth.population import Population

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Result:
    pool: Pool
    geography: Geography
    controls: Sequence[ControlTable]
    achieved: Sequence[Floats]
    made: Population | Weighting

    @property
    def weights(self) -> Floats:
        """Each candidate's use over all zones."""
        made = self.made
        return made.copies.astype(float) if isinstance(made, Population) else made.weights

    @property
    def donors(self) -> pd.Categorical:
        """A generated candidate has no id in the sample, and goes by its number."""
        if self.pool.donors is None:
            return pd.Categorical(np.arange(1, len(self.pool) + 1).astype(str))
        return self.pool.donors

    def by_level(self, level: str) -> "csr_array":
        """The level's zones x candidates: how much of each candidate is in each."""
        from scipy.sparse import csr_array

        zones, count = self.geography.zones[level], len(self.geography)
        entries = np.ones(count, np.int32), (codes(zones), np.arange(count))
        weights = csr_array(entries, shape=(len(zones.cat.categories), count)) @ self._by_zone
        weights.sort_indices()
        return weights

    @cached_property
    def _by_zone(self) -> "csr_array":
        from scipy.sparse import csr_array

        if isinstance(self.made, Population):
            return self.made.counts
        zones, candidates, weights = zip(*self.made.by_zone(), strict=True)
        rows = np.repeat(zones, list(map(len, candidates)))
        entries = np.concatenate(weights), (rows, np.concatenate(candidates))
        return csr_array(entries, shape=(len(self.geography), len(self.pool)))
