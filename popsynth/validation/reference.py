"""What a population is compared with, in one form for samples, surveys and zonal tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, Ints
from popsynth.core.geography import YEAR, Geography
from popsynth.core.pool import Pool
from popsynth.core.schema import Unit
from popsynth.core.totals import reconcile
from popsynth.errors import Problem, listing
from popsynth.run import Run

Kind = Literal["sample", "reweighted", "survey", "table"]
DATED = "references.zone"
"""Marks a warning about a reference's year. Unlike other warnings, it leaves no data unused."""
OWN_TITLES = {
    "sample": "The weighted sample",
    "reweighted": "The sample, reweighted to the controls",
}
_DESCRIPTIONS: dict[Kind, str] = {
    "sample": "the sample that the population was made from, with its own weights",
    "reweighted": "the sample with weights that meet the controls' totals, so that what the "
    "controls ask for does not count as error",
    "survey": "a held-out or later survey",
    "table": "a table of counts, given as a check and not as a control",
}


class Zoning(NamedTuple):
    """A division of the study area, or of part of it."""

    level: str
    zones: tuple[str, ...]
    row_of_zone: Ints
    """For each smallest zone of the geography, its position in `zones`, or -1."""
    is_dated: bool = False
    """Whether each of `zones` is in one target year."""

    @classmethod
    def of(cls, geography: Geography, levels: Sequence[str]) -> Self:
        """Divide the area by these levels, and by target year if there are any."""
        rows, zones = geography.rows_by(levels)
        several = len(geography.by_year()) > 1
        name = listing([*levels, *([YEAR] if several or not levels else [])])
        return cls(name, geography.titles(rows, zones), rows, geography.years is not None)


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    title: str
    kind: Kind
    pool: Pool
    """Under the sample's attribute names. A table's cell is a candidate that weighs its count."""
    zoning: Zoning | None = None
    rows: Ints | None = None
    """Each candidate's position in the zoning's zones."""
    matches: Mapping[str, Mapping[str, frozenset[str]]] = field(default_factory=dict)
    """For an attribute with labels of its own, the sample's categories that each stands for."""
    left_out: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For an attribute, the sample's categories whose people the reference does not cover."""
    unmatched: Mapping[str, list[str]] = field(default_factory=dict)
    """The sample's categories that no label is named for, which the planner may merge."""
    guessed: Mapping[str, float] = field(default_factory=dict)
    """For an attribute, the share of the population that is merged or left out by a guess."""
    problems: tuple[Problem, ...] = ()
    where: str = ""
    """The condition that selects the people whom it covers."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Its columns with names of their own, each with the attribute that it matches, or ""."""
    is_confidential: bool = False
    """Whether it is an outside survey that is neither simulated nor a known public-use file."""

    def __repr__(self) -> str:
        return f"<Reference: {self.title}>"

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self.kind]

    @property
    def unused(self) -> list[str]:
        """What could not be used: its unmatched columns and other warnings, as sentences."""
        lone = [name for name, attribute in self.columns.items() if not attribute]
        said = [f"No attribute of the sample is matched to {listing(lone, most=12)}."] * bool(lone)
        warnings = (own for own in self.problems if own.severity == "warning")
        return [*said, *(own.cause for own in warnings if own.setting != DATED)]

    @property
    def is_own_sample(self) -> bool:
        return self.kind in ("sample", "reweighted")

    @property
    def units(self) -> list[Unit]:
        """Whether it can count persons, households or both."""
        pool = self.pool
        units: list[Unit] = ["persons"] if len(pool.persons) else []
        return [*units, "households"] if pool.has_households and pool.households.size else units

    def within(self, zones: Ints) -> Self:
        """The part in some of its zones, given by position."""
        assert self.zoning is not None
        assert self.rows is not None
        position = np.full(len(self.zoning.zones) + 1, -1)
        position[zones] = np.arange(len(zones))
        names = tuple(self.zoning.zones[zone] for zone in zones)
        zoning = self.zoning._replace(zones=names, row_of_zone=position[self.zoning.row_of_zone])
        kept = np.flatnonzero(position[self.rows] >= 0)
        pool = self.pool if len(kept) == len(self.pool) else self.pool.take(kept)
        return replace(self, pool=pool, zoning=zoning, rows=position[self.rows[kept]])


def original_weights(run: Run) -> Floats:
    """The sample's weights, with none for sample areas that lie outside the study's zones."""
    if run.sample.areas is None or run.geography.sample_area is None:
        return run.sample.weights
    inside = np.isin(run.sample.areas.codes, run.geography.areas_in(run.sample.areas))
    return run.sample.weights * inside


def weighted_sample(run: Run) -> Reference:
    return _own(run, "sample", original_weights(run))


def reweighted_sample(run: Run) -> Reference:
    """The sample raked to the controls' totals for the whole study area."""
    from popsynth.allocation.weighting import rake

    sample, copies = run.sample, run.copies
    weights = original_weights(run)
    if sample.areas is not None and run.pool.areas is not None:
        made = pd.Series(copies).groupby(pd.Series(run.pool.areas), observed=True).sum()
        areas = sample.areas.codes
        weights = weights * made.reindex(sample.areas.categories, fill_value=0).to_numpy()[areas]
        weights = weights / np.maximum(np.bincount(areas, sample.weights)[areas], 1e-300)
    weights = weights * copies.sum() / weights.sum()
    tables, aimed = [], reconcile(run.controls, sample, whole=False).tables
    for table, achieved in zip(aimed, run.achieved, strict=True):
        # Where a control has no target, as in zones that it leaves out, use the run's count.
        totals = np.where(np.isnan(table.targets), achieved, table.targets).sum(axis=0)
        if (table.row_of_zone < 0).any():
            everywhere = table.weighted_totals(replace(run.pool, weights=copies))
            totals += everywhere - achieved.sum(axis=0)
        tables.append(replace(table, targets=totals[None]))
    raked = rake(replace(sample, weights=weights, areas=None), tables)
    return _own(run, "reweighted", raked)


def _own(run: Run, kind: Kind, weights: Floats) -> Reference:
    pool, level = replace(run.sample, weights=weights), run.geography.sample_area
    if pool.areas is None or level is None:
        return Reference(OWN_TITLES[kind], kind, pool)
    zoning = Zoning.of(replace(run.geography, years=None), [level])
    rows = pd.Index(zoning.zones).get_indexer(pool.areas.categories)[pool.areas.codes]
    # Candidates of other areas weigh nothing, so any row will do for them.
    return Reference(OWN_TITLES[kind], kind, pool, zoning, np.maximum(rows, 0))
