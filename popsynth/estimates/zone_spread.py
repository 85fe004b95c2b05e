"""How far zones differ beyond what their controls explain, estimated from the study itself.

Each zone is modelled as the sample with a random shift in the log odds of whatever is counted,
while the controls stay fixed. A shift of 1 moves a count by the sum of its households' squared
residuals, which is its *leverage*. The *spread* is the standard deviation of the zones' shifts.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from popsynth.core.arrays import Floats, Ints, sum_by
from popsynth.core.geography import Geography
from popsynth.estimates.layers import Domains, Layer, Part, Regression, summing
from popsynth.estimates.survey import Survey
from popsynth.estimates.tallies import Tally
from popsynth.scenarios.baseline import sizes_of

DEFAULT_SPREAD = 0.45
"""Used where no table can be held out. Real census tables show about this for a tract or a town."""
_MIN_SPREAD = 0.02
# Spread falls slowly as zones grow, because neighbours are alike.
_SIZE_EXPONENT = 0.1
# Age, sex and household size differ less between zones than most things that are asked about.
_DEMOGRAPHIC, _DEMOGRAPHIC_FACTOR = {"age", "sex", "household_size"}, 1.8
# How closely a figure's own spread follows what the controls explain, and the sample areas show.
_EXPLAINED_EXPONENT, _AREA_EXPONENT = 0.6, 0.75
_EXPLAINED_PRIOR = 0.05
_INTERACTION_FACTOR, _MAX_FACTOR = 0.4, 3.0
_PRIOR_ZONES = 3.0
_MIN_ZONES, _MAX_ZONES = 1.5, 1500
_MAX_CELLS = 60


class HoldOut(NamedTuple):
    """The spreads that were measured by leaving one control table out at one level."""

    table: str
    is_demographic: bool
    spread: float
    zone_size: float
    explained_spread: float
    """The spread in the part of the table that the other controls explain."""
    area_spread: float
    """The spread between whole sample areas."""


class ReferenceTable(NamedTuple):
    """One attribute of a reference, by zone."""

    title: str
    tally: Tally
    rows: Ints
    """For each smallest zone, its row of `shares` or -1."""
    shares: Floats
    sizes: Floats
    """How many independent observations each row rests on: infinite in a table of counts."""


@dataclass(frozen=True, eq=False)
class ZoneSpread:
    base: Layer
    geography: Geography
    areas: Ints
    """Each smallest zone's sample area."""
    survey: Survey
    read_references: Callable[[str], Sequence[ReferenceTable]]
    """Returns the references that have an attribute by zone."""
    _references: dict[str, list[tuple[str, float]]] = field(default_factory=dict)

    def share_outside(self, sizes: Floats, domains: Domains, areas: Ints, base: Layer) -> Floats:
        """Return the share of its sample area that lies outside each piece.

        The sample measures its area as a whole, so a piece that is all of it has no shift.
        """
        whole = sum_by(areas, base.zone_sizes * domains.year, domains.area_of_piece.max() + 1)
        covers = np.pad(self.survey.covers, (0, len(whole)))[: len(whole)]
        share = sizes / (np.maximum(whole, covers)[domains.area_of_piece] + 1e-300)
        return np.where(share < 1 - 1e-9, 1 - share, 0.0)

    def typical(self, sizes: Floats) -> Floats:
        """Return the spread of a typical attribute in zones of these sizes."""
        if not self.hold_outs:
            return np.full(len(sizes), DEFAULT_SPREAD)
        known = np.log([np.mean([own.zone_size for own in level]) for level in self.hold_outs])
        spreads = [_mean(level, "spread") for level in self.hold_outs]
        order, asked = np.argsort(known), np.log(np.maximum(sizes, 1))
        beyond = asked - asked.clip(known.min(), known.max())
        inside = np.interp(asked, known[order], np.log(spreads)[order])
        return np.asarray(np.exp(inside - _SIZE_EXPONENT * beyond))

    def factors(self, values: Floats, of_sample: Floats, tally: Tally) -> Floats:
        """Return each cell's spread as a multiple of the typical one. `values` are by candidate."""
        free = tally.attributes - self._main.regression.attributes
        measured = [[factor for _, factor in self.references(name)] for name in free]
        least = max((np.mean(own) for own in measured if own), default=0.0)
        if free and all(measured):
            return np.full(values.shape[1], least)
        factors = np.maximum(self._predicted_factors(values, of_sample, tally), least)
        return factors * _INTERACTION_FACTOR if not free and len(tally.attributes) > 1 else factors

    @cached_property
    def hold_outs(self) -> list[list[HoldOut]]:
        """The results for each level at which a table can be left out, finest first."""
        found = ([*self._hold_out_each(self._domains(level))] for level in self.geography.levels)
        return [level for level in found if level]

    def references(self, attribute: str) -> list[tuple[str, float]]:
        """Return each reference that has the attribute by zone, with the factor that it shows."""
        if attribute not in self._references:
            found = ((t.title, self._reference_factor(t)) for t in self.read_references(attribute))
            self._references[attribute] = [(title, own) for title, own in found if own is not None]
        return self._references[attribute]

    @property
    def has_areas(self) -> bool:
        return bool(self.areas.max() + 1 > _PRIOR_ZONES)

    def _domains(self, level: str | None) -> Domains:
        """Return evenly chosen zones of the level, in the year that has most people."""
        rows = self.geography.rows_by([level])[0]
        year = max(self.geography.by_year().values(), key=self.base.zone_sizes.__matmul__)
        used = np.unique(rows[year & (self.base.zone_sizes > 0)])
        chosen = np.full(rows.max() + 1, -1)
        kept = used[np.unique(np.linspace(0, len(used) - 1, _MAX_ZONES).astype(int))[: len(used)]]
        chosen[kept] = np.arange(len(kept))
        return Domains.of(chosen[rows] if len(kept) else rows, self.areas, year)

    @cached_property
    def _main(self) -> Part:
        """Most of the zones at the finest level that any table with categories has."""
        tables = [table for table in self.base.tables if len(table.cells) > 1]
        levels = [own for own in self.geography.levels if any(t.level == own for t in tables)]
        return _largest(self.base.parts(self._domains(next(iter(levels), None))))

    def _hold_out_each(self, domains: Domains) -> Iterator[HoldOut]:
        """Leave out each table in turn, and measure how far the others would miss it."""
        sizes = self.base.effective_sizes(domains)
        outside = self.share_outside(sizes, domains, self.areas, self.base) * (sizes > 0)
        if outside.sum() < _MIN_ZONES:
            return
        layer = self.base.merged
        weights, known = domains.to_pieces @ layer.weights, layer.known(domains)
        for at, table in enumerate(layer.tables):
            rows = np.asarray(known[at].all(axis=1))
            inside = rows[domains.row_of_piece] & (sizes > 0)
            # A county's table says nothing of tracts, although a few counties are one tract.
            enough = max(_MIN_ZONES, outside.sum() / 4)
            if table.sum_of or not table.attributes or outside[inside].sum() < enough:
                continue
            others = [(own[rows].mean(axis=0) > 0.5) & (own is not known[at]) for own in known]
            regression = layer.regression(others, table.counts)
            yield from self._hold_out(at, regression, weights[inside], outside[inside, None])

    def _hold_out(
        self, at: int, regression: Regression, weights: csr_array, outside: Floats
    ) -> Iterator[HoldOut]:
        """Yield the result for one table, unless the other controls fix it."""
        layer, table = self.base.merged, self.base.tables[at]
        step = -(-len(table.cells) // _MAX_CELLS)
        values = self.base.groups.incidences[at][:, ::step].toarray()
        if not (residuals := regression.residuals(values)).any():
            return
        sizes = sizes_of(layer.pool, table.counts)
        centred = regression.centred(residuals, sizes)
        leverage = weights @ np.square(centred)
        square = _squared_spread(weights @ centred, leverage * outside, leverage * np.sqrt(outside))
        between = 0.0
        if self.has_areas and layer.candidate_areas is not None:
            chance = layer.by_area @ np.square(centred)
            between = float(_squared_spread(layer.by_area @ residuals, chance, chance))
        explained = _explained_spread(layer, weights, regression, values, residuals, sizes, None)
        zone_sizes = weights.sum(axis=1)
        yield HoldOut(
            table.name,
            {layer.pool.schema[name].role for name in table.attributes} <= _DEMOGRAPHIC,
            max(float(square), _MIN_SPREAD**2) ** 0.5,
            float(zone_sizes @ zone_sizes / zone_sizes.sum()),
            float(explained[0]),
            max(between, _MIN_SPREAD**2) ** 0.5,
        )

    def _predicted_factors(self, values: Floats, of_sample: Floats, tally: Tally) -> Floats:
        """Return the factors that the controls and the sample's areas suggest."""
        (_, weights, regression), finest = self._main, next(iter(self.hold_outs), [])
        factors = np.ones(values.shape[1])
        if spreads := [own.explained_spread for own in finest if own.explained_spread > 0]:
            fit = values, regression.residuals(values), tally.sizes
            own, trust = _explained_spread(self.base, weights, regression, *fit, 0)
            ratios = np.nan_to_num(own / np.exp(np.log(spreads).mean()), nan=1.0)
            # Incomes and rents differ by place far more than household traits would suggest.
            ratios = ratios if tally.amounts is None else np.maximum(ratios, 1)
            factors = ratios ** (_EXPLAINED_EXPONENT * trust)
        if self.has_areas:
            typical = _mean(finest, "area_spread") if finest else DEFAULT_SPREAD
            between = self._area_spread(of_sample, tally, typical * factors) / typical
            factors = between**_AREA_EXPONENT * factors ** (1 - _AREA_EXPONENT)
        return factors.clip(1 / _MAX_FACTOR, _MAX_FACTOR)

    def _area_spread(self, values: Floats, tally: Tally, expected: Floats) -> Floats:
        """Return each cell's spread between the sample's areas, shrunk toward `expected`."""
        survey = self.survey
        sizes = sizes_of(survey.sample, tally.unit)
        residuals = survey.regression.residuals(values)
        squares = np.square(survey.regression.centred(residuals, sizes))
        by_area = summing(survey.areas, survey.areas.max() + 1, survey.weights)
        noise, leverage = by_area.power(2) @ squares, by_area @ squares
        return _shrunk_spread(expected, by_area @ residuals, noise, leverage, 0)

    def _reference_factor(self, reference: ReferenceTable) -> float | None:
        """Return how far the run misses the reference, as a multiple of the typical spread."""
        base, tally = self.base, reference.tally
        domains = Domains.of(reference.rows, self.areas, np.ones(len(self.areas), bool))
        part, piece_sizes = _largest(base.parts(domains)), base.effective_sizes(domains)
        (values,) = tally.dense()
        squares = np.square(part.regression.residuals(values, tally.sizes))
        outside = self.share_outside(piece_sizes, domains, self.areas, base)[:, None]
        if not squares.any() or outside.sum() < _PRIOR_ZONES:
            return None
        spreads = self.typical(piece_sizes)[:, None]
        leverage, to_rows = part.weights @ squares, domains.to_rows
        expected = np.sqrt(to_rows @ (outside * np.square(spreads * leverage)))
        made = to_rows @ (part.weights @ values)
        totals, count = made.sum(axis=1, keepdims=True), domains.count
        shares, sizes = reference.shares[:count], reference.sizes[:count, None]
        noise = to_rows @ (part.weights.power(2) @ squares + outside * leverage)
        noise += made * (totals - made) / np.maximum(sizes, 1)
        seen = shares.any(axis=1)
        misses = (shares * totals - made)[seen]
        return float(_shrunk_spread(np.ones(()), misses, noise[seen], expected[seen], None))


def _squared_spread(
    misses: Floats, noise: Floats, leverage: Floats, axis: int | None = None
) -> Floats:
    """Estimate the squared spread, by the method of moments, from the misses beyond their noise."""
    excess = (np.square(misses) - noise).sum(axis=axis)
    return np.asarray(excess / (np.square(leverage).sum(axis=axis) + 1e-300))


def _explained_spread(
    layer: Layer,
    weights: csr_array,
    regression: Regression,
    values: Floats,
    residuals: Floats,
    sizes: Floats,
    axis: int | None,
) -> tuple[Floats, Floats]:
    """Return the spread in the part of a figure that the controls explain, and its weight (0 to 1).

    Zones that differ in that part tend to differ in the rest as well. That says little if the part
    is small, and the spread is NaN if it is nothing or everything.
    """
    copies = layer.copies
    means = (copies @ values) / (copies @ sizes + 1e-300)
    explained = regression.centred(values - residuals - np.outer(sizes, means), sizes)
    squares = np.square(explained)
    some, rest = (np.sum((copies @ own)[None], axis) for own in (squares, np.square(residuals)))
    trust = (rest > 0) * some / (some + _EXPLAINED_PRIOR * rest + 1e-300)
    square = _squared_spread(weights @ explained, np.zeros(1), weights @ squares, axis)
    return np.where((trust > 0.01) & (square > 0), np.sqrt(square), np.nan), np.asarray(trust)


def _shrunk_spread(
    expected: Floats, misses: Floats, noise: Floats, leverage: Floats, axis: int | None
) -> Floats:
    """Return the spread that the misses show, shrunk toward `expected` if they are few or noisy."""

    def clear_zones(square: Floats) -> Floats:
        signal = square * np.square(leverage)
        clarity = np.square(signal / (signal + noise + 1e-300))
        return np.asarray(clarity.sum(axis=0) if axis == 0 else clarity.mean(axis=1).sum())

    seen = np.maximum(_squared_spread(misses, noise, leverage, axis), 0)
    # Noise cannot make up a spread that is far beyond it, however little was expected.
    zones = np.maximum(clear_zones(expected**2), clear_zones(seen))
    return np.asarray(np.sqrt((zones * seen + _PRIOR_ZONES * expected**2) / (zones + _PRIOR_ZONES)))


def _largest(parts: Sequence[Part]) -> Part:
    return max(parts, key=lambda part: part.weights.nnz)


def _mean(hold_outs: Sequence[HoldOut], name: Literal["spread", "area_spread"]) -> float:
    factor = _DEMOGRAPHIC_FACTOR if all(own.is_demographic for own in hold_outs) else 1.0
    return factor * float(np.mean([getattr(own, name) for own in hold_outs]))
