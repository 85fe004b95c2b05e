"""How far zones differ beyond what their controls tell, learnt from the study itself.

A zone is taken to be its sample tilted in the log odds of whatever is counted, with the controls
held. A tilt of 1 moves a count by the sum of its households' squared residuals, its *leverage*.
The *spread* is the standard deviation of those tilts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from popsynth.core.arrays import Floats, Ints, sum_by
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.estimates.layers import Layer, Part, Regression, Zoning
from popsynth.estimates.survey import Survey
from popsynth.estimates.tallies import Tally, sizes_of

DEFAULT_SPREAD = 0.45
"""With no table to learn from. It is about what real census tables show for a tract or a town."""
_LEAST_SPREAD = 0.02
# Spread falls slowly as zones grow, because neighbours are alike.
_SIZE_EXPONENT = 0.1
# Age, sex and household size differ less between zones than most things that are asked about.
_DEMOGRAPHIC, _DEMOGRAPHIC_FACTOR = {"age", "sex", "household_size"}, 1.8
# How closely a figure's own spread follows what the controls explain, and the sample areas show.
_SORTING_EXPONENT, _AREA_EXPONENT = 0.6, 0.75
_EXPLAINED_PRIOR = 0.05
_INTERACTION = 0.4
_WIDEST_FACTOR = 3.0
_PRIOR_ZONES = 3.0
_MIN_ZONES, _MAX_ZONES = 1.5, 1500
_MAX_CELLS = 60


class Lesson(NamedTuple):
    """What leaving one control table out showed at one level."""

    table: str
    is_demographic: bool
    spread: float
    size: float
    """Of a typical zone, in candidates."""
    sorting: float
    between_areas: float
    """The spread of whole sample areas."""


class ReferenceTable(NamedTuple):
    """One attribute of a reference, by zone."""

    title: str
    tally: Tally
    rows: Ints
    """For each smallest zone, its row of `shares` or -1."""
    shares: Floats
    sizes: Floats
    """How many independent observations each row rests on: infinite in a table of counts."""


def moment(misses: Floats, noise: Floats, leverage: Floats, axis: int | None = None) -> Floats:
    """The square of the spread: what the misses have beyond their noise."""
    excess = (np.square(misses) - noise).sum(axis=axis)
    return np.asarray(excess / (np.square(leverage).sum(axis=axis) + 1e-300))


@dataclass(frozen=True, eq=False)
class ZoneSpread:
    base: Layer
    geography: Geography
    areas: Ints
    """Each smallest zone's sample area."""
    survey: Survey
    references: Sequence[ReferenceTable] = ()

    def outside(self, reach: Floats, zoning: Zoning, areas: Ints, base: Layer) -> Floats:
        """The share of its sample area that lies outside each piece.

        The sample measures its area as a whole, so a piece that is all of it has no tilt.
        """
        whole = sum_by(areas, base.zone_sizes * zoning.year, zoning.area_of_piece.max() + 1)
        covers = np.pad(self.survey.covers, (0, len(whole)))[: len(whole)]
        share = reach / (np.maximum(whole, covers)[zoning.area_of_piece] + 1e-300)
        return np.where(share < 1 - 1e-9, 1 - share, 0.0)

    def usual(self, sizes: Floats) -> Floats:
        """The spread of a typical attribute in zones of these sizes."""
        if not self.lessons:
            return np.full(len(sizes), DEFAULT_SPREAD)
        known = np.log([[np.mean([own.size for own in level]) for level in self.lessons]])[0]
        spreads = [_typical(level, "spread") for level in self.lessons]
        order, asked = np.argsort(known), np.log(np.maximum(sizes, 1))
        beyond = asked - asked.clip(known.min(), known.max())
        inside = np.interp(asked, known[order], np.log(spreads)[order])
        return np.asarray(np.exp(inside - _SIZE_EXPONENT * beyond))

    def factors(self, values: Floats, of_sample: Floats, tally: Tally) -> Floats:
        """Each cell's own spread as a multiple of the usual, from what the candidates add to it."""
        free = tally.attributes - self._main.regression.attributes
        checked = max((self.checked.get(name, 0.0) for name in free), default=0.0)
        if free and free <= self.checked.keys():
            return np.full(values.shape[1], checked)
        factors = np.maximum(self._learnt_factors(values, of_sample, tally), checked)
        return factors * _INTERACTION if not free and len(tally.attributes) > 1 else factors

    @cached_property
    def lessons(self) -> list[list[Lesson]]:
        """For each level that a table can be left out of, finest first."""
        found = ([*self._lessons(self._zoning(level))] for level in self.geography.levels)
        return [level for level in found if level]

    @cached_property
    def checked(self) -> dict[str, float]:
        """For each attribute that a reference has by zone, its spread over the usual."""
        found: dict[str, list[float]] = {}
        for reference in self.references:
            (name,) = reference.tally.attributes
            if (factor := self._checked(reference)) is not None:
                found.setdefault(name, []).append(factor)
        return {name: float(np.mean(factors)) for name, factors in found.items()}

    @property
    def has_areas(self) -> bool:
        return bool(self.areas.max() + 1 > _PRIOR_ZONES)

    def _zoning(self, level: str | None) -> Zoning:
        """Evenly chosen zones of the level, in the year that has most people."""
        rows = self.geography.rows_by([level])[0]
        year = max(self.geography.by_year().values(), key=self.base.zone_sizes.__matmul__)
        used = np.unique(rows[year & (self.base.zone_sizes > 0)])
        chosen = np.full(rows.max() + 1, -1)
        kept = used[np.unique(np.linspace(0, len(used) - 1, _MAX_ZONES).astype(int))[: len(used)]]
        chosen[kept] = np.arange(len(kept))
        return Zoning.of(chosen[rows] if len(kept) else rows, self.areas, year)

    @cached_property
    def _main(self) -> Part:
        """Most of the zones at the finest level that any table with categories has."""
        tables = [table for table in self.base.tables if len(table.cells) > 1]
        levels = [own for own in self.geography.levels if any(t.level == own for t in tables)]
        return _largest(self.base.parts(self._zoning(next(iter(levels), None))))

    def _lessons(self, zoning: Zoning) -> Iterator[Lesson]:
        """Leave out each table in turn, and see how far the others would miss it."""
        base, reach = self.base, self.base.reach(zoning)
        outside = self.outside(reach, zoning, self.areas, base) * (reach > 0)
        if outside.sum() < _MIN_ZONES:
            return
        weights, known = zoning.to_pieces @ base.weights, base.known(zoning)
        for at, table in enumerate(base.tables):
            rows = np.asarray(known[at].all(axis=1))
            inside = rows[zoning.row_of_piece] & (reach > 0)
            # A county's table says nothing of tracts, although a few counties are one tract.
            enough = max(_MIN_ZONES, outside.sum() / 4)
            if table.sum_of or not table.attributes or outside[inside].sum() < enough:
                continue
            others = [(own[rows].mean(axis=0) > 0.5) & (own is not known[at]) for own in known]
            regression = base.regression(others, table.counts)
            yield from self._lesson(table, regression, weights[inside], outside[inside])

    def _lesson(
        self, table: ControlTable, regression: Regression, weights: csr_array, outside: Floats
    ) -> Iterator[Lesson]:
        base, pool = self.base, self.base.pool
        step = -(-len(table.cells) // _MAX_CELLS)
        values, sizes = (
            base.incidences[base.tables.index(table)][:, ::step].toarray(),
            sizes_of(pool, table.counts),
        )
        plain = regression.residuals(values)
        if not plain.any():
            return
        left = regression.centred(plain, sizes)
        leverage, outside = weights @ np.square(left), outside[:, None]
        square = moment(weights @ left, leverage * outside, leverage * np.sqrt(outside))
        between = 0.0
        if self.has_areas and base.candidate_areas is not None:
            by_area = _by_area(base.candidate_areas, base.copies)
            chance = by_area @ np.square(left)
            between = float(moment(by_area @ plain, chance, chance))
        zone_sizes = weights.sum(axis=1)
        yield Lesson(
            table.name,
            {pool.schema[name].role for name in table.attributes} <= _DEMOGRAPHIC,
            max(float(square), _LEAST_SPREAD**2) ** 0.5,
            float(zone_sizes @ zone_sizes / zone_sizes.sum()),
            float(self._sorting(weights, regression, values, plain, sizes, None)[0]),
            max(between, _LEAST_SPREAD**2) ** 0.5,
        )

    def _sorting(
        self,
        weights: csr_array,
        regression: Regression,
        values: Floats,
        left: Floats,
        sizes: Floats,
        axis: int | None,
    ) -> tuple[Floats, Floats]:
        """The spread in the part of a figure that the controls explain, and how far to trust it.

        Where people sort into zones on that part, they tend to sort on the rest as well. That says
        little if the part is small, and the spread is NaN if it is nothing or everything.
        """
        copies = self.base.copies
        means = (copies @ values) / (copies @ sizes + 1e-300)
        explained = regression.centred(values - left - np.outer(sizes, means), sizes)
        squares = np.square(explained)
        some, rest = (np.sum(copies[:, None] * own, axis) for own in (squares, np.square(left)))
        trust = (rest > 0) * some / (some + _EXPLAINED_PRIOR * rest + 1e-300)
        square = moment(weights @ explained, np.zeros(1), weights @ squares, axis)
        return np.where((trust > 0.01) & (square > 0), np.sqrt(square), np.nan), np.asarray(trust)

    def _learnt_factors(self, values: Floats, of_sample: Floats, tally: Tally) -> Floats:
        main, lessons = self._main, next(iter(self.lessons), [])
        factors = np.ones(values.shape[1])
        if sortings := [own.sorting for own in lessons if own.sorting > 0]:
            left = main.regression.residuals(values)
            own, trust = self._sorting(main.weights, main.regression, values, left, tally.sizes, 0)
            ratios = np.nan_to_num(own / np.exp(np.log(sortings).mean()), nan=1.0)
            # Incomes and rents differ by place far more than household traits would suggest.
            ratios = ratios if tally.amounts is None else np.maximum(ratios, 1)
            factors = ratios ** (_SORTING_EXPONENT * trust)
        if self.has_areas:
            usual = _typical(lessons, "between_areas") if lessons else DEFAULT_SPREAD
            between = self._between_areas(of_sample, tally, usual * factors) / usual
            factors = between**_AREA_EXPONENT * factors ** (1 - _AREA_EXPONENT)
        return factors.clip(1 / _WIDEST_FACTOR, _WIDEST_FACTOR)

    def _between_areas(self, values: Floats, tally: Tally, expected: Floats) -> Floats:
        """Each cell's spread between the sample's areas, drawn toward what was expected."""
        survey = self.survey
        sizes = sizes_of(survey.sample, tally.unit)
        plain = survey.regression.residuals(values)
        squares = np.square(survey.regression.centred(plain, sizes))
        by_area = _by_area(survey.areas, survey.weights)
        noise, leverage = by_area.power(2) @ squares, by_area @ squares
        return _drawn_toward(expected, by_area @ plain, noise, leverage, 0)

    def _checked(self, reference: ReferenceTable) -> float | None:
        base, tally = self.base, reference.tally
        zoning = Zoning.of(reference.rows, self.areas, np.ones(len(self.areas), bool))
        part, reach = _largest(base.parts(zoning)), base.reach(zoning)
        (values,) = tally.dense()
        squares = np.square(part.regression.residuals(values, tally.sizes))
        outside = self.outside(reach, zoning, self.areas, base)[:, None]
        if not squares.any() or outside.sum() < _PRIOR_ZONES:
            return None
        tilts = self.usual(reach)[:, None]
        leverage, to_rows = part.weights @ squares, zoning.to_rows
        expected = np.sqrt(to_rows @ (outside * np.square(tilts * leverage)))
        made = to_rows @ (part.weights @ values)
        totals, count = made.sum(axis=1, keepdims=True), zoning.count
        shares, sizes = reference.shares[:count], reference.sizes[:count, None]
        noise = to_rows @ (part.weights.power(2) @ squares + outside * leverage)
        noise += made * (totals - made) / np.maximum(sizes, 1)
        seen = shares.any(axis=1)
        misses = (shares * totals - made)[seen]
        return float(_drawn_toward(np.ones(()), misses, noise[seen], expected[seen], None))


def _drawn_toward(
    expected: Floats, misses: Floats, noise: Floats, leverage: Floats, axis: int | None
) -> Floats:
    """The spread that the misses show, trusted as far as they are many and clear of their noise."""
    signal = np.square(expected * leverage)
    clarity = np.square(signal / (signal + noise + 1e-300))
    zones = clarity.sum(axis=0) if axis == 0 else clarity.mean(axis=1).sum()
    seen = np.maximum(moment(misses, noise, leverage, axis), 0)
    # Noise cannot make up a spread that is far beyond it, however little was expected.
    signal = seen * np.square(leverage)
    clarity = np.square(signal / (signal + noise + 1e-300))
    zones = np.maximum(zones, clarity.sum(axis=0) if axis == 0 else clarity.mean(axis=1).sum())
    return np.asarray(np.sqrt((zones * seen + _PRIOR_ZONES * expected**2) / (zones + _PRIOR_ZONES)))


def _by_area(areas: Ints, weights: Floats) -> csr_array:
    at = np.flatnonzero(areas >= 0)
    return csr_array((weights[at], (areas[at], at)), shape=(areas.max() + 1, len(areas)))


def _largest(parts: Sequence[Part]) -> Part:
    return max(parts, key=lambda part: part.weights.nnz)


def _typical(lessons: Sequence[Lesson], name: Literal["spread", "between_areas"]) -> float:
    factor = _DEMOGRAPHIC_FACTOR if all(own.is_demographic for own in lessons) else 1.0
    return factor * float(np.mean([getattr(own, name) for own in lessons]))
