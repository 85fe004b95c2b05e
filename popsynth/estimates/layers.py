"""A population as layers of weights, and each layer's regression on the controls that hold it.

This is the regression estimator of survey sampling (Särndal, Swensson and Wretman 1992, ch. 6).
Regress what each household adds to a figure on what it adds to the controls. The fitted part is
fixed, since the controls are met, so all of the figure's error comes from the residuals.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array, diags_array, hstack

from popsynth.core.arrays import Bools, Floats, Ints, group_rows, starts_of, sum_by
from popsynth.core.controls import ControlTable
from popsynth.core.pool import Pool
from popsynth.core.schema import Unit
from popsynth.scenarios.baseline import incidence_of, sizes_of

_MAX_PATTERNS = 8
_EXACT = 1e-6


def summing(groups: Ints, count: int, weights: Floats | None = None) -> csc_array:
    """Return the matrix that adds up weighted rows by group, and leaves out those of group -1."""
    used = groups >= 0
    entries = np.ones(used.sum()) if weights is None else weights[used]
    return csc_array((entries, groups[used], starts_of(used)), shape=(count, len(groups)))


@dataclass(frozen=True, eq=False)
class Domains:
    """The rows of an answer in one year. A *piece* is the part of a row in one sample area."""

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
        """Return the domains of several geographies, with their pieces numbered alike."""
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
        return summing(self.pieces, len(self.row_of_piece)).tocsr()

    @cached_property
    def to_rows(self) -> csr_array:
        """The matrix that adds pieces up into rows."""
        return summing(self.row_of_piece, self.count).tocsr()

    def known(self, table: ControlTable, zones: Bools) -> Bools:
        """Return rows x cells: whether the table's targets give the total of a row's `zones`."""
        rows, theirs = self.rows[zones], table.row_of_zone[zones]
        _, first = group_rows([rows + 1, theirs + 1], len(rows))
        rows, theirs = rows[first], theirs[first]
        is_split = np.bincount(theirs + 1)[theirs + 1] > 1
        gaps = np.vstack([np.isnan(table.targets), np.ones(len(table.cells), bool)])[theirs]
        return np.asarray(summing(rows, self.count) @ (gaps | is_split[:, None]).astype(float) == 0)


class Groups(NamedTuple):
    """A layer's incidence groups: candidates of one sample area that add the same to each control.

    A generated pool has far fewer groups than candidates, so regressions are fitted on the groups.
    """

    of_candidate: Ints
    examples: Ints
    """One candidate of each group."""
    weighted: csc_array
    """Groups x candidates: the copies of each member."""
    incidences: list[csc_array]
    """For each table, groups x cells: what one copy of a member adds."""


class Regression:
    """Weighted least squares on some cells of the controls, with a mean for each sample area."""

    def __init__(self, layer: "Layer", incidence: csr_array, attributes: set[str]) -> None:
        self.attributes = attributes
        """The attributes that define those cells."""
        self._incidence, self._weights, self._groups = incidence, layer.copies, layer.groups
        self._areas = None if layer.base else layer.candidate_areas
        weights = self._groups.weighted @ np.ones(len(layer.pool))
        gram = (incidence.T @ diags_array(weights) @ incidence).toarray()
        # Scaled, so that sums of money and rare cells are as precise as the rest.
        scale = 1 / np.sqrt(np.maximum(gram.diagonal(), 1e-300)) * (gram.diagonal() > 0)
        values, vectors = np.linalg.eigh(gram * scale * scale[:, None])
        kept = values > 1e-10 * values.max(initial=0)
        root = scale[:, None] * vectors[:, kept] / np.sqrt(values[kept])
        self._inverse = root @ root.T
        used, fitted = layer.records or np.count_nonzero(self._weights), kept.sum()
        if self._areas is not None:
            self._by_area = layer.by_area
            fitted += len(np.unique(self._areas[self._groups.examples[weights > 0]])) - 1
        # A fit follows a small sample too closely. A generated candidate stands for many draws.
        is_sample = layer.pool.donors is not None
        self._inflation = np.sqrt(used / max(used - fitted, used / 4, 1)) if is_sample else 1.0

    def residuals(self, values: Floats, sizes: Floats | None = None) -> Floats:
        """Return the residuals of candidates x cells. With `sizes`, they are also `centred`."""
        moments = self._incidence.T @ (self._groups.weighted @ values)
        fitted = self._incidence @ (self._inverse @ moments)
        left: Floats = values - fitted.take(self._groups.of_candidate, axis=0)
        squares = self._weights @ np.square(left)
        # A candidate of no weight is in no zone, so its residual never counts.
        left *= self._inflation * (squares > _EXACT**2 * (self._weights @ np.square(values)))
        return left if sizes is None else self.centred(left, sizes)

    def centred(self, values: Floats, sizes: Floats) -> Floats:
        """Subtract each sample area's mean, which its own sample measures, times the `sizes`."""
        if self._areas is None:
            return values
        means = (self._by_area @ values) / np.maximum(self._by_area @ sizes, 1e-300)[:, None]
        centred: Floats = values - sizes[:, None] * means.take(self._areas, axis=0)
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
    """For a layer of changes, the population that was changed."""
    records: int = 0
    """For a `merged` layer, how many candidates were in use before."""
    _regressions: dict[object, Regression] = field(default_factory=dict)

    @cached_property
    def _absolute(self) -> csr_array:
        return abs(self.weights) if self.base else self.weights

    @cached_property
    def groups(self) -> Groups:
        pool, rng = self.pool, np.random.default_rng(0)
        # Candidates that add the same have the same sum of random multiples of what they add.
        key = pool.sizes * rng.random() + pool.is_household * rng.random()
        key += 0 if self.candidate_areas is None else self.candidate_areas * rng.random()
        for table in self.tables:
            rows, amounts = table.amounts(pool)
            each = (amounts @ rng.random(len(table.cells)))[rows]
            key += sum_by(pool.owners, each, len(pool)) if table.counts == "persons" else each
        group, distinct = pd.factorize(key)
        examples = np.empty(len(distinct), np.int64)
        examples[group] = np.arange(len(pool))
        incidences = [incidence_of(table, pool, examples).tocsc() for table in self.tables]
        return Groups(group, examples, summing(group, len(examples), self.copies), incidences)

    @cached_property
    def merged(self) -> "Layer":
        """The layer with one candidate for each group, which is enough to study the controls."""
        own, examples = self.weights, self.groups.examples
        parts = own.data, self.groups.of_candidate[own.indices], own.indptr
        # The product adds up the entries of one group, without sorting them.
        weights = csr_array(parts, (own.shape[0], len(examples))) @ diags_array(
            np.ones(len(examples))
        )
        areas = None if self.candidate_areas is None else self.candidate_areas[examples]
        records = int(np.count_nonzero(self.copies))
        return Layer(self.pool.take(examples), weights, self.tables, areas, records=records)

    @cached_property
    def zone_sizes(self) -> Floats:
        return np.asarray(self._absolute.sum(axis=1), float)

    @cached_property
    def copies(self) -> Floats:
        """The regression weights. A change borrows some of its base's, against overfitting."""
        own = np.asarray(self._absolute.sum(axis=0), float)
        if self.base is None:
            return own
        return np.asarray(
            own + self.base.copies * (own.sum() + 1) / (10 * self.base.copies.sum() + 1)
        )

    @cached_property
    def by_area(self) -> csc_array:
        """Sample areas x candidates: the copies of each."""
        assert self.candidate_areas is not None
        return summing(self.candidate_areas, self.candidate_areas.max() + 1, self.copies)

    def regression(self, known: Sequence[Bools], total: Unit | None = None) -> Regression:
        """Return the regression on each table's `known` cells, and on the number of `total`."""
        key = total, b"".join(cells.tobytes() for cells in known)
        if key not in self._regressions:
            used = [at for at, cells in enumerate(known) if cells.any()]
            columns = [self.groups.incidences[at][:, known[at]] for at in used]
            # With no control of its own, a zone's size comes from its share, taken as true.
            if total or not used:
                sizes = sizes_of(self.pool, total or self.pool.unit)[self.groups.examples]
                columns.append(csc_array(sizes[:, None]))
            attributes = {name for at in used for name in self.tables[at].attributes}
            self._regressions[key] = Regression(self, csr_array(hstack(columns)), attributes)
        return self._regressions[key]

    def known(self, domains: Domains) -> list[Bools]:
        """Return `Domains.known` for each table. A zone where nobody lives needs no target."""
        return [domains.known(table, self.zone_sizes > 0) for table in self.tables]

    def parts(self, domains: Domains) -> list[Part]:
        weights = csr_array(domains.to_pieces @ self.weights)
        known = self.known(domains)
        patterns = np.hstack([*known, np.ones((domains.count, 1), bool)])
        kinds, first = group_rows(np.packbits(patterns, axis=1).T.astype(np.int64), domains.count)
        # The rarer patterns share one regression, on the cells that all of them know.
        sizes = sum_by(kinds[domains.row_of_piece], np.diff(weights.indptr), len(first))
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))
        kinds = np.where(sizes[kinds] > 0, np.minimum(ranks, _MAX_PATTERNS)[kinds], -1)
        parts = []
        # Rows with nobody need no regression, unless that is all of them.
        for kind in np.unique(kinds[kinds >= kinds.max().clip(max=0)]):
            rows = kinds == kind
            inside = rows[domains.row_of_piece]
            own = weights
            if np.diff(weights.indptr)[~inside].any():
                own = csr_array(diags_array(inside.astype(float)) @ weights)
            regression = self.regression([cells[rows].all(axis=0) for cells in known])
            parts.append(Part(rows, own, regression))
        return parts

    def effective_sizes(self, domains: Domains) -> Floats:
        """Return how many of the base's households each piece is in effect spread over."""
        own = self.zone_sizes
        whole = np.maximum(own, self.base.zone_sizes if self.base else 0) + 1e-300
        sums = domains.to_pieces @ np.column_stack([own, own**2 / whole])
        return np.asarray(sums[:, 0] ** 2 / (sums[:, 1] + 1e-300))
