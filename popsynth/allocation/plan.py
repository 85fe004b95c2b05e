"""From a pool and its controls to independent batches of work."""

from collections.abc import Iterator, Sequence

import numpy as np

from popsynth.allocation.batch import Batch, numbered
from popsynth.allocation.bounds import candidate_bounds
from popsynth.allocation.kinds import find_kinds
from popsynth.allocation.places import find_places, sample_areas
from popsynth.arrays import Floats, Ints, linked, ranges, split_by, starts_of
from popsynth.controls.table import ControlTable
from popsynth.controls.totals import reconcile
from popsynth.geography import Geography
from popsynth.pool import Pool
from popsynth.study.allocation import AllocationSettings

_PLACES_A_BATCH = 256
_DEAREST = 30.0


class Plan:
    """The kinds, the places, and which places have to be solved together."""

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
        # The widest table goes first, which keeps the tilt's factorization sparse.
        self.tables = sorted(reconciled.tables, key=lambda table: -len(table.cells))
        self.tables += [total] if total else []
        candidate_areas, zone_areas, area_count = sample_areas(pool, geography)
        self.kinds = find_kinds(pool, self.tables, candidate_areas, area_count)
        self.places = find_places(geography, self.tables, zone_areas)
        self._columns = starts_of(np.array([len(table.cells) for table in self.tables]))
        self._sharing = np.array([np.bincount(rows + 1)[rows + 1] for rows in self.places.rows])
        self._units = self._column_units()
        self._costs = _costs(self.tables)
        self._scale = self._first_scales()

        self.totals = np.full(len(self.places.area), np.nan)
        """Each place's part of the kept total, or NaN."""
        if total:
            self.totals = self._part_of(-1, total.targets[:, 0])
        self._fixed = ~np.isnan(self.totals) & (self._sharing[-1] == 1)
        self.bounds = candidate_bounds(
            pool, self.kinds, settings, self.places.area, self.totals, self._scale
        )
        self.groups = self._groups()
        """The places of each batch."""

    def batches(self, seed: int) -> Iterator[Batch]:
        least, most = np.zeros_like(self.kinds.weights), np.full_like(self.kinds.weights, np.inf)
        if self.bounds is not None:
            least, most = map(self.kinds.sum, self.bounds)
        for places in self.groups:
            kinds = self.kinds_of(places)
            constraints, targets = self._constraints(places)
            yield Batch(
                incidence=self.kinds.incidence[kinds] / self._units,
                prior=self.kinds.weights[kinds],
                least=least[kinds],
                most=most[kinds],
                edges=np.searchsorted(kinds, self.kinds.edges[self.places.area[places]]),
                scale=self._scale[places],
                total=np.where(self._fixed[places], self.totals[places], -1).round().astype(int),
                constraints=constraints,
                targets=targets,
                costs=self._costs,
                seed=(seed, int(self.places.first_zone[places[0]])),
            )

    def kinds_of(self, places: Ints) -> Ints:
        """The kinds of a batch, which numbers them from 0 in this order."""
        edges = self.kinds.edges[np.unique(self.places.area[places])]
        return ranges(edges[:, 0], edges[:, 2] - edges[:, 0])

    def _groups(self) -> list[Ints]:
        """Bounds link a whole area. Small sets of one area go together, to share the set-up."""
        labels = linked([*self.places.rows, *([] if self.bounds is None else [self.places.area])])
        groups: list[Ints] = []
        for places in sorted(split_by(labels), key=lambda places: self.places.area[places[0]]):
            same_area = groups and self.places.area[groups[-1][0]] == self.places.area[places[0]]
            if same_area and len(groups[-1]) + len(places) <= _PLACES_A_BATCH:
                groups[-1] = np.concatenate([groups[-1], places])
            else:
                groups.append(places)
        return groups

    def _constraints(self, places: Ints) -> tuple[Ints, Floats]:
        numbers, targets, count = [], [], 0
        for table, rows, first in zip(self.tables, self.places.rows, self._columns, strict=False):
            used, row = np.unique(rows[places], return_inverse=True)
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
            if (amounts := np.abs(self.kinds.incidence[:, column])).any():
                units[column] = np.average(amounts, weights=self.kinds.weights * (amounts > 0))
        return units

    def _part_of(self, table: int, values: Floats) -> Floats:
        """Share out a value of a table's rows among their places."""
        rows, shares = self.places.rows[table], self.places.shares
        part = shares / np.bincount(rows + 1, shares)[rows + 1]
        parts: Floats = np.append(values, np.nan)[rows] * part
        return parts

    def _first_scales(self) -> Floats:
        """Each place's finest targets over what its area's whole sample adds to them."""
        weights, incidence = self.kinds.weights, self.kinds.incidence
        sample = np.array([weights[a:b] @ incidence[a:b] for a, _, b in self.kinds.edges])
        wanted, offered = np.zeros((2, *self.places.rows.shape))
        for index, table in enumerate(self.tables):
            columns = slice(self._columns[index], self._columns[index + 1])
            targets = np.abs(table.targets) / self._units[columns]
            known = ~np.isnan(targets[self.places.rows[index]])
            offers = np.abs(sample[self.places.area, columns]) / self._units[columns]
            wanted[index] = np.nan_to_num(self._part_of(index, np.nansum(targets, axis=1)))
            offered[index] = (offers * known).sum(axis=1) * (self.places.rows[index] >= 0)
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
