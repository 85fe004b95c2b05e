"""A population as layers of weights, each with the controls that hold it, and what they leave open.

This is the regression estimator of survey sampling (Särndal, Swensson and Wretman 1992, ch. 6).
Regress what each household adds to a figure on what it adds to the controls. The fitted part is
fixed, since the controls are met, so all of the figure's error comes from the residuals.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array, hstack

from popsynth.core.arrays import Bools, Floats, Ints, group_rows, sum_by
from popsynth.core.controls import ControlTable
from popsynth.core.pool import Pool
from popsynth.core.schema import Unit
from popsynth.estimates.tallies import sizes_of

_MAX_PATTERNS = 8
_EXACT = 1e-6


def summing(groups: Ints, count: int) -> csr_array:
    """The matrix that adds rows up by group, and leaves out those of group -1."""
    at = np.flatnonzero(groups >= 0)
    return csr_array((np.ones(len(at)), (groups[at], at)), shape=(count, len(groups)))


@dataclass(frozen=True, eq=False)
class Zoning:
    """The rows of an answer in one year. A piece is the part of a row in one sample area."""

    rows: Ints
    """For each smallest zone, its row or -1."""
    pieces: Ints
    row_of_piece: Ints
    area_of_piece: Ints
    count: int
    year: Bools
    """The zones of that year, whether or not they are in a row."""

    @classmethod
    def of(cls, rows: Ints, areas: Ints, year: Bools) -> Self:
        return cls.shared([(rows, areas, year)])[0]

    @classmethod
    def shared(cls, sides: Sequence[tuple[Ints, Ints, Bools]]) -> list[Self]:
        """For several geographies, whose rows and areas are numbered alike."""
        rows = np.concatenate([np.where(year, rows, -1) for rows, _, year in sides])
        areas, used = np.concatenate([areas for _, areas, _ in sides]), rows >= 0
        pieces = np.full(len(rows), -1)
        pieces[used], first = group_rows([rows[used], areas[used]], int(used.sum()))
        ends = np.cumsum([len(year) for _, _, year in sides])[:-1]
        common = rows[used][first], areas[used][first], int(rows.max()) + 1
        parts = zip(np.split(rows, ends), np.split(pieces, ends), sides, strict=True)
        return [cls(own, own_pieces, *common, side[2]) for own, own_pieces, side in parts]

    @cached_property
    def to_pieces(self) -> csr_array:
        return summing(self.pieces, len(self.row_of_piece))

    @cached_property
    def to_rows(self) -> csr_array:
        """From pieces."""
        return summing(self.row_of_piece, self.count)

    def known(self, table: ControlTable, zones: Bools) -> Bools:
        """Rows x the table's cells: whether the targets give the total of a row's `zones`."""
        rows, theirs = self.rows[zones], table.row_of_zone[zones]
        _, first = group_rows([rows + 1, theirs + 1], len(rows))
        rows, theirs = rows[first], theirs[first]
        is_split = np.bincount(theirs + 1)[theirs + 1] > 1
        gaps = np.vstack([np.isnan(table.targets), np.ones(len(table.cells), bool)])[theirs]
        return np.asarray(summing(rows, self.count) @ (gaps | is_split[:, None]).astype(float) == 0)


class Regression:
    """Weighted least squares on some cells of the controls, with a mean for each sample area."""

    def __init__(
        self,
        incidence: csc_array,
        weights: Floats,
        areas: Ints | None,
        attributes: set[str],
        *,
        is_sample: bool,
    ) -> None:
        self.attributes = attributes
        """Those that the cells are made of."""
        self._incidence, self._weights, self._areas = csr_array(incidence), weights, areas
        self._weighted = csr_array(incidence.T, copy=True)
        self._weighted.data *= weights[self._weighted.indices]
        gram = (self._weighted @ self._incidence).toarray()
        # Scaled, so that sums of money and rare cells are as precise as the rest.
        scale = 1 / np.sqrt(np.maximum(gram.diagonal(), 1e-300)) * (gram.diagonal() > 0)
        values, vectors = np.linalg.eigh(gram * scale * scale[:, None])
        kept = values > 1e-10 * values.max(initial=0)
        root = scale[:, None] * vectors[:, kept] / np.sqrt(values[kept])
        self._inverse = root @ root.T
        used, fitted = (weights > 0).sum(), kept.sum()
        if areas is not None:
            self._by_area = csr_array(summing(areas, areas.max() + 1).multiply(weights))
            fitted += len(np.unique(areas[weights > 0])) - 1
        # A fit follows a small sample too closely. A generated candidate stands for many draws.
        self._inflation = np.sqrt(used / max(used - fitted, used / 4, 1)) if is_sample else 1.0

    def residuals(self, values: Floats, sizes: Floats | None = None) -> Floats:
        """Of candidates x cells. With each candidate's `sizes`, they add up to 0 in each area."""
        left: Floats = values - self._incidence @ (self._inverse @ (self._weighted @ values))
        squares = self._weights @ np.square(left)
        # A candidate of no weight is in no zone, so its residual never counts.
        left *= self._inflation * (squares > _EXACT**2 * (self._weights @ np.square(values)))
        return left if sizes is None else self.centred(left, sizes)

    def centred(self, values: Floats, sizes: Floats) -> Floats:
        """Less the mean of each sample area, which its own sample measures."""
        if self._areas is None:
            return values
        means = (self._by_area @ values) / np.maximum(self._by_area @ sizes, 1e-300)[:, None]
        centred: Floats = values - sizes[:, None] * means[self._areas]
        return centred


class Part(NamedTuple):
    """The rows of an answer in which the same cells of the controls are known."""

    rows: Bools
    weights: csr_array
    """Pieces x candidates, empty for the pieces of other rows."""
    regression: Regression


@dataclass(frozen=True, eq=False)
class Layer:
    """A run's own households, or those that scenarios added to them and removed."""

    pool: Pool
    weights: csr_array
    """Zones x candidates."""
    tables: Sequence[ControlTable]
    candidate_areas: Ints | None
    """None if there is one sample area."""
    base: "Layer | None" = None
    """What a layer of changes lies on."""
    _regressions: dict[object, Regression] = field(default_factory=dict)

    @cached_property
    def _absolute(self) -> csr_array:
        return abs(self.weights) if self.base else self.weights

    @cached_property
    def incidences(self) -> list[csc_array]:
        """For each table, candidates x cells: what one copy of each candidate adds."""
        return [_incidence(table, self.pool) for table in self.tables]

    @cached_property
    def zone_sizes(self) -> Floats:
        return np.asarray(self._absolute.sum(axis=1), float)

    @cached_property
    def copies(self) -> Floats:
        """The weights of its regressions. A small change alone would be fitted too closely."""
        own = np.asarray(self._absolute.sum(axis=0), float)
        if self.base is None:
            return own
        return np.asarray(
            own + self.base.copies * (own.sum() + 1) / (10 * self.base.copies.sum() + 1)
        )

    def regression(self, known: Sequence[Bools], total: Unit | None = None) -> Regression:
        """On the `known` cells of each table, and on the number of any unit that is known."""
        key = total, b"".join(cells.tobytes() for cells in known)
        if key not in self._regressions:
            used = [at for at, cells in enumerate(known) if cells.any()]
            columns = [self.incidences[at][:, known[at]] for at in used]
            # With no control of its own, a zone's size comes from its share, taken as true.
            if total or not used:
                columns.append(csc_array(sizes_of(self.pool, total or self.pool.unit)[:, None]))
            attributes = {name for at in used for name in self.tables[at].attributes}
            areas = None if self.base else self.candidate_areas
            self._regressions[key] = Regression(
                hstack(columns),
                self.copies,
                areas,
                attributes,
                is_sample=self.pool.donors is not None,
            )
        return self._regressions[key]

    def known(self, zoning: Zoning) -> list[Bools]:
        """For each table. A zone in which the layer has nobody needs no target."""
        return [zoning.known(table, self.zone_sizes > 0) for table in self.tables]

    def parts(self, zoning: Zoning) -> list[Part]:
        weights = csr_array(zoning.to_pieces @ self.weights)
        known = self.known(zoning)
        patterns = np.hstack([*known, np.ones((zoning.count, 1), bool)])
        kinds, first = group_rows(np.packbits(patterns, axis=1).T.astype(np.int64), zoning.count)
        # The rarer patterns share one regression, on the cells that all of them know.
        sizes = sum_by(kinds[zoning.row_of_piece], np.diff(weights.indptr), len(first))
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))
        kinds = np.where(sizes[kinds] > 0, np.minimum(ranks, _MAX_PATTERNS)[kinds], -1)
        parts = []
        # Rows with nobody need no regression, unless that is all of them.
        for kind in np.unique(kinds[kinds >= kinds.max().clip(max=0)]):
            rows = kinds == kind
            inside = rows[zoning.row_of_piece]
            own = weights
            if np.diff(weights.indptr)[~inside].any():
                own = csr_array(diags_array(inside.astype(float)) @ weights)
            regression = self.regression([cells[rows].all(axis=0) for cells in known])
            parts.append(Part(rows, own, regression))
        return parts

    def reach(self, zoning: Zoning) -> Floats:
        """How many of the base's households each piece is spread over, in effect."""
        own = self.zone_sizes
        whole = np.maximum(own, self.base.zone_sizes if self.base else 0) + 1e-300
        sums = zoning.to_pieces @ np.column_stack([own, own**2 / whole])
        return np.asarray(sums[:, 0] ** 2 / (sums[:, 1] + 1e-300))


def _incidence(table: ControlTable, pool: Pool) -> csc_array:
    groups, amounts = table.amounts(pool)
    owners = pool.owners if table.counts == "persons" else np.arange(len(pool))
    members = csr_array((np.ones(len(groups)), (owners, groups)), (len(pool), len(amounts)))
    return csc_array(members @ csr_array(amounts))
