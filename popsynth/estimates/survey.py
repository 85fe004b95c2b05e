"""The survey behind a run: how its design changes the sampling error, and who answered."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from popsynth.core.arrays import Floats, Ints, sum_by
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.errors import InputError
from popsynth.estimates.layers import Layer, Regression, summing
from popsynth.inputs.sample.replicates import Replicates, read_replicates
from popsynth.run import Run

# A study is taken to be a part of what its survey covers if the weights add up to this much more.
_WIDER = 2.0


def area_names(run: Run) -> "pd.Index[str]":
    """The sample areas that zones draw on, or "" alone if all zones share one sample."""
    level = run.geography.sample_area
    if level is None or run.pool.areas is None:
        return pd.Index([""])
    return pd.Index([str(name) for name in run.geography.zones[level].unique()])


def zone_areas(geography: Geography, names: "pd.Index[str]") -> Ints:
    if geography.sample_area is None or list(names) == [""]:
        return np.zeros(len(geography), np.int64)
    return names.get_indexer(pd.Index(geography.zones[geography.sample_area].astype(str)))


def candidate_areas(pool: Pool, names: "pd.Index[str]") -> Ints:
    """Return each candidate's position in `names`, or -1 if its area has no zone."""
    if pool.areas is None or list(names) == [""]:
        return np.zeros(len(pool), np.int64)
    return np.asarray(names.get_indexer(pool.areas.categories)[pool.areas.codes])


class Survey:
    """The sample with the weights that the population gives it, as a layer of one zone."""

    def __init__(self, run: Run, base: Layer, names: "pd.Index[str]") -> None:
        self._run, self.sample = run, run.sample
        self.is_pool = run.pool is run.sample
        """False for a trained method, whose candidates are not the respondents."""
        self.areas = candidate_areas(self.sample, names)
        self.by_area = summing(self.areas, len(names))
        given = self.by_area @ self.sample.weights
        made = sum_by(zone_areas(run.geography, names), base.zone_sizes, len(names))
        is_wider = given * len(run.geography.by_year()) > _WIDER * made
        self.covers: Floats = given * (is_wider & bool(run.geography.levels))
        """How many candidates each area's sample stands for, if far more than its zones hold."""
        self.layer = base
        if not self.is_pool:
            scaled = self.sample.weights * np.append(made / (given + 1e-300), 0)[self.areas]
            areas = np.maximum(self.areas, 0) if len(names) > 1 else None
            self.layer = Layer(self.sample, csr_array(scaled[None]), base.tables, areas)
        self.weights = self.layer.copies

    @cached_property
    def replicates(self) -> Replicates | None:
        # A run that is only in memory may have lost its files since.
        with suppress(InputError):
            return read_replicates(self._run.study.sample, self.sample)
        return None

    @cached_property
    def households(self) -> csr_array | None:
        """The matrix that adds up the copies of each sample household, if there are copies."""
        donors = self.sample.donors
        if donors is None or len(np.unique(donors.codes)) == len(donors):
            return None
        return summing(donors.codes.astype(np.int64), len(donors.categories))

    @cached_property
    def regression(self) -> Regression:
        """The sample's regression on all the controls."""
        return self.layer.regression(
            [np.isfinite(t.targets).sum(axis=0) > 0 for t in self.layer.tables]
        )

    def design_effect(self, values: Floats, sizes: Floats) -> Floats:
        """For each cell, its variance in this survey's design over that of independent records."""
        if self.replicates is None and self.households is None:
            return np.ones(values.shape[1])
        shares = self.weights[:, None] * self.regression.residuals(values, sizes)
        plain = np.square(shares).sum(axis=0)
        if self.replicates is None:
            assert self.households is not None
            designed = np.square(self.households @ shares).sum(axis=0)
        else:
            factors, scale = self.replicates.factors, self.replicates.scale
            designed = scale * np.square(np.nan_to_num(factors - 1).T @ shares).sum(axis=0)
            designed += np.square(shares[np.isnan(factors[:, 0])]).sum(axis=0)
        return np.where(plain > 0, designed / (plain + 1e-300), 1.0)

    def log_odds_variance(self, values: Floats, sizes: Floats) -> Floats:
        """Areas x cells: the sampling variance of the log odds that a model learns from the survey.

        A trained pool inherits that error as a whole, so nothing has to be trained again.
        """
        squares = np.square(self.regression.residuals(values, sizes))
        whole = (self.weights**2 @ squares) / ((self.weights @ squares) ** 2 + 1e-300)
        records = (self.by_area @ self.weights) ** 2 / (self.by_area @ self.weights**2 + 1e-300)
        effective = self.weights.sum() ** 2 / (np.square(self.weights).sum() + 1e-300)
        return np.outer(effective / np.maximum(records, 1), whole)
