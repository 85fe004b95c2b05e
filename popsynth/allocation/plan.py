"""From a pool and its controls to independent batches of work."""

from collections.abc import Iterator, Sequence

import numpy as np

from popsynth.allocation.batch import Batch, numbered
from popsynth.allocation.bounds import candidate_bounds
from popsynth.allocation.groups import group_candidates, group_zones, sample_areas
from popsynth.core.arrays import Floats, Ints, linked, ranges, split_by, starts_of
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.core.totals import reconcile
from popsynth.study.sections import AllocationSettings

_ZONES_A_BATCH = 256
_DEAREST = 30.0


class Plan:
    """The incidence groups, the zone groups, and which of the latter have to be solved together."""

    def __init__(
        self,
        pool: Pool,
        geography: Geography,
        controls: Sequence[ControlTable],
        settings: AllocationSettings,
    ) -> None:
        reconciled = reconcile(controls, pool, whole=not settings.weights_only)
        total = reconciled.totals.get(pool.unit)
        total = total if total is not None and len(total.zones) else None
        # The widest table goes first, which keeps balancing's factorization sparse.
        self.tables = sorted(reconciled.tables, key=lambda table: -len(table.cells))
        self.tables += [total] if total else []
        candidate_areas, zone_areas, area_count = sample_areas(pool, geography)
        self.groups = group_candidates(pool, self.tables, candidate_areas, area_count)
        self.zone_groups = group_zones(geography, self.tables, zone_areas)
        self._columns = starts_of(np.array([len(table.cells) for table in self.tables]))
        self._sharing = np.array(
            [np.bincount(rows + 1)[rows + 1] for rows in self.zone_groups.rows]
        )
        self._units = self._column_units()
        self._costs = _costs(self.tables)
        self._scale = self._first_scales()

        self.totals = np.full(len(self.zone_groups.area), np.nan)
        """Each zone's part of the kept total, or NaN."""
        if total:
            self.totals = self._part_of(-1, total.targets[:, 0])
        self._fixed = ~np.isnan(self.totals) & (self._sharing[-1] == 1)
        self.bounds = candidate_bounds(
            pool, self.groups, settings, self.zone_groups.area, self.totals, self._scale
        )
        self.batch_zones = self._batch_zones()
        """The zones of each batch."""

    def batches(self, seed: int) -> Iterator[Batch]:
        least, most = np.zeros_like(self.groups.weights), np.full_like(self.groups.weights, np.inf)
        if self.bounds is not None:
            least, most = map(self.groups.sum, self.bounds)
        for zones in self.batch_zones:
            groups = self.groups_of(zones)
            constraints, targets = self._constraints(zones)
            yield Batch(
                incidence=self.groups.incidence[groups] / self._units,
                prior=self.groups.weights[groups],
                least=least[groups],
                most=most[groups],
                edges=np.searchsorted(groups, self.groups.edges[self.zone_groups.area[zones]]),
                scale=self._scale[zones],
                total=np.where(self._fixed[zones], self.totals[zones], -1).round().astype(int),
                constraints=constraints,
                targets=targets,
                costs=self._costs,
                seed=(seed, int(self.zone_groups.first_zone[zones[0]])),
            )

    def groups_of(self, zones: Ints) -> Ints:
        """The groups of a batch, which numbers them from 0 in this order."""
        edges = self.groups.edges[np.unique(self.zone_groups.area[zones])]
        return ranges(edges[:, 0], edges[:, 2] - edges[:, 0])

    def _batch_zones(self) -> list[Ints]:
        """Bounds link a whole area. Small sets of one area go together, to share the set-up."""
        labels = linked(
            [*self.zone_groups.rows, *([] if self.bounds is None else [self.zone_groups.area])]
        )
        batches: list[Ints] = []
        for zones in sorted(split_by(labels), key=lambda zones: self.zone_groups.area[zones[0]]):
            same_area = (
                batches and self.zone_groups.area[batches[-1][0]] == self.zone_groups.area[zones[0]]
            )
            if same_area and len(batches[-1]) + len(zones) <= _ZONES_A_BATCH:
                batches[-1] = np.concatenate([batches[-1], zones])
            else:
                batches.append(zones)
        return batches

    def _constraints(self, zones: Ints) -> tuple[Ints, Floats]:
        numbers, targets, count = [], [], 0
        for table, rows, first in zip(
            self.tables, self.zone_groups.rows, self._columns, strict=False
        ):
            used, row = np.unique(rows[zones], return_inverse=True)
            values = table.targets[used] / self._units[first : first + len(table.cells)]
            known = ~np.isnan(values) & (used >= 0)[:, None]
            numbers.append(numbered(known, count)[row])
            targets.append(values[known])
            count += len(targets[-1])
        return np.hstack(numbers), np.concatenate(targets)

    def _column_units(self) -> Floats:
        """Sums are measured in typical households, so that dollars do not drown out counts."""
        units = np.ones(self._columns[-1])
        is_sum = np.repeat([bool(table.sum_of) for table in self.tables], np.diff(self._columns))
        for column in np.flatnonzero(is_sum):
            if (amounts := np.abs(self.groups.incidence[:, column])).any():
                units[column] = np.average(amounts, weights=self.groups.weights * (amounts > 0))
        return units

    def _part_of(self, table: int, values: Floats) -> Floats:
        """Share out a value of a table's rows among their zones."""
        rows, shares = self.zone_groups.rows[table], self.zone_groups.shares
        part = shares / np.bincount(rows + 1, shares)[rows + 1]
        parts: Floats = np.append(values, np.nan)[rows] * part
        return parts

    def _first_scales(self) -> Floats:
        """Each zone's finest targets over what its area's whole sample adds to them."""
        weights, incidence = self.groups.weights, self.groups.incidence
        sample = np.array([weights[a:b] @ incidence[a:b] for a, _, b in self.groups.edges])
        wanted, offered = np.zeros((2, *self.zone_groups.rows.shape))
        for index, table in enumerate(self.tables):
            columns = slice(self._columns[index], self._columns[index + 1])
            targets = np.abs(table.targets) / self._units[columns]
            known = ~np.isnan(targets[self.zone_groups.rows[index]])
            offers = np.abs(sample[self.zone_groups.area, columns]) / self._units[columns]
            wanted[index] = np.nan_to_num(self._part_of(index, np.nansum(targets, axis=1)))
            offered[index] = (offers * known).sum(axis=1) * (self.zone_groups.rows[index] >= 0)
        sharing = np.where(offered > 0, self._sharing, np.inf)
        finest = sharing == sharing.min(axis=0)
        offers = (offered * finest).sum(axis=0)
        scales: Floats = (wanted * finest).sum(axis=0) / np.where(offers > 0, offers, np.inf)
        return scales


def _costs(tables: Sequence[ControlTable]) -> Floats:
    """Importance, on a scale that the search can cross: projects use ratios up to a million."""
    importance = np.array([cell.importance for table in tables for cell in table.cells])
    usual = importance[np.isfinite(importance) & (importance > 0)].min(initial=np.inf)
    ratio = np.where(np.isfinite(importance), importance, 0) / usual
    return np.where(np.isfinite(importance), np.minimum(ratio ** (1 / 3), _DEAREST), 2 * _DEAREST)
