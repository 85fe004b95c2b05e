"""From a pool and its controls to independent batches of work."""

from collections.abc import Iterator, Sequence

import numpy as np

from popsynth.allocation.batch import Batch, numbered
from popsynth.allocation.bounds import candidate_bounds
from popsynth.allocation.groups import group_candidates, group_zones, sample_areas
from popsynth.core.arrays import Floats, Ints, linked, ranges, split_by, starts_of, sum_by
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.core.totals import reconcile
from popsynth.study.sections import AllocationSettings

_ZONES_PER_BATCH = 256
_MAX_LINKED = 512
_MAX_COST = 30.0


class Plan:
    """The incidence groups, the zone groups, and the batches in which those are solved."""

    def __init__(
        self,
        pool: Pool,
        geography: Geography,
        controls: Sequence[ControlTable],
        settings: AllocationSettings,
        *,
        divide: bool = False,
    ) -> None:
        """With `divide`, a control on very many zones does not link them. See `shares.py`."""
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
        rows = self.zone_groups.rows
        self._sharing = np.array([np.bincount(own + 1)[own + 1] for own in rows])
        self.units = self._column_units()
        """What each column of a batch is measured in."""
        self._costs = _costs(self.tables)
        self._scale = self._first_scales()

        self.totals = np.full(len(self.zone_groups.area), np.nan)
        """Each zone's part of the most trusted total, or NaN."""
        if total:
            self.totals = self._part_of(-1, total.targets[:, 0])
        self._fixed = ~np.isnan(self.totals) & (self._sharing[-1] == 1)
        self.bounds = candidate_bounds(
            pool, self.groups, settings, self.zone_groups.area, self.totals, self._scale
        )
        self._least, self._most = np.full((len(self.groups.weights), 2), [0, np.inf]).T
        if self.bounds is not None:
            self._least, self._most = map(self.groups.sum, self.bounds)
        self.batch_zones = self._batch_zones(_MAX_LINKED if divide else np.inf)
        """The zones of each batch."""
        self.batch_of = np.zeros(len(self.totals), np.int64)
        for index, zones in enumerate(self.batch_zones):
            self.batch_of[zones] = index
        self.spanning = [table for table, own in enumerate(rows) if _varies(self.batch_of, own)]
        """The tables that have a row in several batches."""

    def batches(self, seed: int) -> Iterator[Batch]:
        return (self.batch(index, seed) for index in range(len(self.batch_zones)))

    def batch(self, index: int, seed: int) -> Batch:
        zones = self.batch_zones[index]
        tables = zip(self.tables, self.zone_groups.rows, strict=True)
        return self._batch(zones, [(table.targets, rows[zones]) for table, rows in tables], seed)

    def coarse_batch(self, joined: Ints, first: Ints) -> Batch:
        """Return one batch of all zones, `joined` into a few, with their targets added up.

        The zones that are joined must have one area, and one row in each spanning table.
        """
        sample, scale = self._sample_sums(), self._scale + 1e-12
        tables = []
        for index, (table, rows) in enumerate(zip(self.tables, self.zone_groups.rows, strict=True)):
            if index in self.spanning:
                tables.append((table.targets, rows[first]))
                continue
            share = scale / np.bincount(rows + 1, scale)[rows + 1]
            sums = np.empty((len(first), len(table.cells)))
            for cell, offered in enumerate(sample[:, self.columns_of(index)].T):
                parts = np.append(table.targets[:, cell], np.nan)[rows] * share
                # A zone with no target is taken to be like its sample.
                usual = scale * offered[self.zone_groups.area]
                sums[:, cell] = sum_by(joined, np.where(np.isnan(parts), usual, parts))
                sums[sum_by(joined, ~np.isnan(parts)) == 0, cell] = np.nan
            tables.append((sums, np.arange(len(first))))
        return self._batch(first, tables, 0)._replace(scale=sum_by(joined, self._scale))

    def _batch(self, zones: Ints, tables: list[tuple[Floats, Ints]], seed: int) -> Batch:
        """Build a batch. `tables` has each table's targets, and its row for each of `zones`."""
        groups = self.groups_of(zones)
        numbers, targets, count = [], [], 0
        for index, (values, rows) in enumerate(tables):
            used, row = np.unique(rows, return_inverse=True)
            own = values[used] / self.units[self.columns_of(index)]
            known = ~np.isnan(own) & (used >= 0)[:, None]
            numbers.append(numbered(known, count)[row])
            targets.append(own[known])
            count += len(targets[-1])
        return Batch(
            incidence=self.groups.incidence[groups] / self.units,
            prior=self.groups.weights[groups],
            least=self._least[groups],
            most=self._most[groups],
            edges=np.searchsorted(groups, self.groups.edges[self.zone_groups.area[zones]]),
            scale=self._scale[zones],
            total=np.where(self._fixed[zones], self.totals[zones], -1).round().astype(int),
            constraints=np.hstack(numbers),
            targets=np.concatenate(targets),
            costs=self._costs,
            seed=(seed, int(self.zone_groups.first_zone[zones[0]])),
        )

    def columns_of(self, table: int) -> slice:
        return slice(self._columns[table], self._columns[table + 1])

    def groups_of(self, zones: Ints) -> Ints:
        """Return the groups of a batch, which numbers them from 0 in this order."""
        edges = self.groups.edges[np.unique(self.zone_groups.area[zones])]
        return ranges(edges[:, 0], edges[:, 2] - edges[:, 0])

    def _batch_zones(self, max_linked: float) -> list[Ints]:
        """Split the zones into batches that no bound or control links.

        Bounds link a whole area. Then each table, from the finest, links the zones of each of its
        rows. Small batches of one area are joined, to share the set-up.
        """
        areas = self.zone_groups.area
        labels = np.arange(len(self.totals)) if self.bounds is None else areas
        for table in np.argsort(self._sharing.mean(axis=1), kind="stable"):
            rows = self.zone_groups.rows[table]
            wider = linked([labels, rows])
            labels = linked([labels, np.where(np.bincount(wider)[wider] > max_linked, -1, rows)])
        batches: list[Ints] = []
        for zones in sorted(split_by(labels), key=lambda zones: areas[zones[0]]):
            same_area = batches and areas[batches[-1][0]] == areas[zones[0]]
            if same_area and len(batches[-1]) + len(zones) <= _ZONES_PER_BATCH:
                batches[-1] = np.concatenate([batches[-1], zones])
            else:
                batches.append(zones)
        return batches

    def _column_units(self) -> Floats:
        """Return each column's unit. Sums are in typical households, to compare with counts."""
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

    def _sample_sums(self) -> Floats:
        """Return the weighted sample's totals, as areas x columns."""
        weights, incidence = self.groups.weights, self.groups.incidence
        return np.array([weights[a:b] @ incidence[a:b] for a, _, b in self.groups.edges])

    def _first_scales(self) -> Floats:
        """Estimate each zone's scale: its finest targets over its area's sample totals."""
        sample = self._sample_sums()
        wanted, offered = np.zeros((2, *self.zone_groups.rows.shape))
        for index, table in enumerate(self.tables):
            columns = self.columns_of(index)
            targets = np.abs(table.targets) / self.units[columns]
            known = ~np.isnan(targets[self.zone_groups.rows[index]])
            offers = np.abs(sample[self.zone_groups.area, columns]) / self.units[columns]
            wanted[index] = np.nan_to_num(self._part_of(index, np.nansum(targets, axis=1)))
            offered[index] = (offers * known).sum(axis=1) * (self.zone_groups.rows[index] >= 0)
        sharing = np.where(offered > 0, self._sharing, np.inf)
        finest = sharing == sharing.min(axis=0)
        offers = (offered * finest).sum(axis=0)
        scales: Floats = (wanted * finest).sum(axis=0) / np.where(offers > 0, offers, np.inf)
        return scales


def _varies(values: Ints, rows: Ints) -> bool:
    """Whether two zones of one row have different values."""
    example = np.zeros(rows.max() + 2, np.int64)
    example[rows] = values
    return bool(((values != example[rows]) & (rows >= 0)).any())


def _costs(tables: Sequence[ControlTable]) -> Floats:
    """Compress importances to costs that the search can overcome. Their ratios reach a million."""
    importance = np.array([cell.importance for table in tables for cell in table.cells])
    usual = importance[np.isfinite(importance) & (importance > 0)].min(initial=np.inf)
    ratio = np.where(np.isfinite(importance), importance, 0) / usual
    return np.where(np.isfinite(importance), np.minimum(ratio ** (1 / 3), _MAX_COST), 2 * _MAX_COST)
