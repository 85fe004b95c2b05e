"""One run, prepared so that each question is quick."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from popsynth.core.arrays import Floats, Ints
from popsynth.core.controls import Cell, ControlTable
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.estimates.intervals import LayerInRows
from popsynth.estimates.layers import Domains, Layer
from popsynth.estimates.survey import Survey, area_names, candidate_areas, zone_areas
from popsynth.estimates.zone_spread import ReferenceTable, ZoneSpread
from popsynth.run import Run
from popsynth.run.change import Change
from popsynth.scenarios.baseline import sizes_of
from popsynth.study.references import ReferenceSettings
from popsynth.study.scenario import LEVER_TABLE

if TYPE_CHECKING:
    from popsynth.scenarios.projection_error import ProjectionError

Made = TypeVar("Made")
_MET_WITHIN, _MET_SHARE = 5, 0.01


class Prepared:
    """What the intervals of a run need. Each part is worked out when it is first used."""

    def __init__(self, run: Run, references: Sequence[ReferenceSettings]) -> None:
        self.run, self.references = run, references
        self._same_pool: WeakKeyDictionary[Prepared, bool] = WeakKeyDictionary()
        self._known: dict[Hashable, Any] = {}

    @cached_property
    def weights(self) -> csr_array:
        return csr_array(self.run.zone_weights, dtype=float)

    @cached_property
    def area_names(self) -> "pd.Index[str]":
        return area_names(self.run)

    @cached_property
    def areas(self) -> Ints:
        return zone_areas(self.run.geography, self.area_names)

    @cached_property
    def change(self) -> Change | None:
        """What scenarios changed, in the years that the run shows."""
        run = self.run
        if run.change is None or not run.year:
            return run.change
        inside = run.geography.by_year()[run.year]
        return replace(run.change, copies=csr_array(run.change.copies.multiply(inside[:, None])))

    @cached_property
    def base(self) -> Layer:
        """The population before any scenario."""
        run, weights = self.run, self.weights
        tables = [
            _where_met(table, achieved)
            for table, achieved in zip(run.controls, run.achieved, strict=True)
            if not table.name.startswith(LEVER_TABLE)
        ]
        if self.change:
            weights = csr_array(weights - self.change.copies)
        # The controls of a run that added households are of those alone, and an earlier version's
        # scenario does not say which of its targets were only inferred.
        is_added = run.study.repopulate and run.study.repopulate.mode == "add"
        if is_added or (run.study.scenarios and not self.change):
            tables = []
        pool, names = run.pool, self.area_names
        areas = np.maximum(candidate_areas(pool, names), 0) if len(names) > 1 else None
        return Layer(pool, weights, tables, areas)

    @cached_property
    def layers(self) -> list[Layer]:
        return [self.base, *([change_layer(self.base, self.change)] if self.change else [])]

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.run, self.base, self.area_names)

    @cached_property
    def spread(self) -> ZoneSpread:
        return ZoneSpread(self.base, self.run.geography, self.areas, self.survey, self._references)

    def _references(self, attribute: str) -> list[ReferenceTable]:
        if not self.references:
            return []
        from popsynth.estimates.references import reference_tables

        return reference_tables(self.run, self.references, attribute)

    @cached_property
    def projection(self) -> "ProjectionError | None":
        """The error of the projection that a scenario took its numbers from, if one did."""
        if not self.run.study.scenarios:
            return None
        from popsynth.scenarios.projection_error import projection_error

        return projection_error(self.run)

    @cached_property
    def before(self) -> "Prepared":
        """The run without what scenarios changed, for when their base is not at hand."""
        before = Prepared(self.run, self.references)
        before.change, before.projection = None, None
        before.base, before.weights = self.base, self.base.weights
        return before

    def cuts(self, level: str | None, year: str, rows: Ints) -> list[LayerInRows]:
        """Return the layers, added up into the `rows` of this level and year."""

        def cut() -> list[LayerInRows]:
            domains = Domains.of(rows, self.areas, self.run.geography.by_year()[year])
            return [LayerInRows(layer, domains, self.areas, self.spread) for layer in self.layers]

        return self.remembered((level, year), cut)

    def remembered(self, key: Hashable, make: Callable[[], Made]) -> Made:
        if key not in self._known:
            self._known[key] = make()
        made: Made = self._known[key]
        return made

    def shares_pool(self, other: "Prepared") -> bool:
        """Whether a candidate is the same household in both, although they were read apart."""
        if other not in self._same_pool:
            ours, theirs = self.run.pool, other.run.pool
            self._same_pool[other] = ours is theirs or (
                np.array_equal(ours.sizes, theirs.sizes)
                and ours.households.equals(theirs.households)
                and ours.persons.equals(theirs.persons)
            )
        return self._same_pool[other]

    def shares_targets(self, other: "Prepared") -> bool:
        """Whether both were fitted to the same numbers, and no scenario has changed either."""
        ours, theirs = self.run.controls, other.run.controls
        if self.change or other.change or self.run.year or len(ours) != len(theirs):
            return False
        pairs = zip(ours, theirs, strict=True)
        return all(np.array_equal(a.targets, b.targets, equal_nan=True) for a, b in pairs)

    def layers_on(self, pool: Pool) -> list[Layer]:
        """Return its layers on another copy of the same pool."""
        return [replace(layer, pool=pool) for layer in self.layers]

    def layers_with(self, other: "Prepared") -> tuple[list[Layer], list[Layer]] | None:
        """Return both runs' layers over one shared base, or None if their bases differ."""
        ours, theirs = self.run.geography, other.run.geography
        if not (self.change and self.shares_pool(other) and _begins_with(ours, theirs)):
            return None
        base = other.base.weights.copy()
        base.resize(self.base.weights.shape)
        if (base != self.base.weights).nnz:
            return None
        if other.change is None:
            return self.layers, [self.base]
        change = other.change.padded(len(ours))
        under = [self.base, change_layer(self.base, change)]
        own, earlier = ([s.name for s in side.run.study.scenarios] for side in (self, other))
        if own[:-1][: len(earlier)] != earlier:
            return self.layers, under
        since = Change(self.change.copies - change.copies, self.change.asked[len(change.asked) :])
        return [*under, change_layer(self.base, since)], under


def prepared(run: Run, references: Sequence[ReferenceSettings] | None = None) -> Prepared:
    """Return the run's `Prepared`, which is kept with it while the references stay the same."""
    references = list(run.study.references if references is None else references)
    kept: Prepared | None = vars(run).get("_prepared")
    if kept is None or kept.run is not run or kept.references != references:
        kept = vars(run)["_prepared"] = Prepared(run, references)
    return kept


def _where_met(table: ControlTable, achieved: Floats) -> ControlTable:
    """Blank the targets that the run misses by more than rounding, as they fix nothing."""
    allowed = np.maximum(_MET_WITHIN, _MET_SHARE * np.abs(table.targets))
    is_missed = np.abs(achieved - table.targets) > allowed
    return replace(table, targets=np.where(is_missed, np.nan, table.targets))


def _begins_with(geography: Geography, other: Geography) -> bool:
    """Whether it has the other's zones, and perhaps new ones after them."""
    first = geography.zones.iloc[: len(other)]
    return first.astype(str).equals(other.zones.astype(str))


def change_layer(base: Layer, change: Change) -> Layer:
    """Make a layer of a scenario's change, with what its levers set as the controls.

    Each zone's size is known too, except where a lever sets persons and households only follow.
    """
    pool, unit = base.pool, base.pool.unit
    follows = np.zeros(change.copies.shape[0], bool)
    for table in change.asked:
        if table.counts != unit and table.is_complete(pool):
            follows |= table.known_zones
    net = change.copies @ sizes_of(pool, unit)
    sizes = np.where(follows & (np.abs(net) > 0.5), np.nan, net)[:, None]
    names = ("",) * len(sizes)
    totals = ControlTable(unit, "", unit, (Cell(unit),), names, sizes, np.arange(len(sizes)))
    return Layer(pool, change.copies, (*change.asked, totals), base.candidate_areas, base)
