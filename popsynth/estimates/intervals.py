"""A figure's variance, for one population or the difference of two, and its 90% interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from popsynth.core.arrays import Floats, Ints
from popsynth.estimates.layers import Domains, Layer, Part
from popsynth.estimates.tallies import Tally
from popsynth.estimates.zone_spread import ZoneSpread

if TYPE_CHECKING:
    from popsynth.scenarios.projection_error import ProjectionError

Z_90 = 1.6448536269514722
# Where nobody was seen, there may be 2.3 respondents' worth at 90%, as in the rule of three.
_UNSEEN = (2.3 / Z_90) ** 2
MANY_RESPONDENTS = 20
"""One more falls outside the range of so many respondents less than one time in ten."""
_NUMBERS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class LayerInRows:
    """A layer's weights, added up into the rows of an answer. Every question reuses them."""

    layer: Layer
    domains: Domains
    areas: Ints
    """Each smallest zone's sample area."""
    spread: ZoneSpread

    @cached_property
    def parts(self) -> list[Part]:
        return self.layer.parts(self.domains)

    @cached_property
    def squared(self) -> list[csr_array]:
        return [part.weights.power(2) for part in self.parts]

    @cached_property
    def absolute(self) -> list[csr_array]:
        return [abs(part.weights) if self.layer.base else part.weights for part in self.parts]

    @cached_property
    def outside(self) -> Floats:
        base = self.layer.base or self.layer
        sizes = self.layer.effective_sizes(self.domains)
        return self.spread.share_outside(sizes, self.domains, self.areas, base)

    @cached_property
    def spreads(self) -> Floats:
        """The typical spread of each piece."""
        if not self.outside.any():
            return self.outside
        return self.spread.typical(self.layer.effective_sizes(self.domains)) * np.sqrt(self.outside)

    @cached_property
    def mean_weights(self) -> Floats:
        """What one respondent stands for in each row."""
        used = sum(np.diff(part.weights.indptr) for part in self.parts)
        sizes = self.domains.to_pieces @ self.layer.zone_sizes
        if self.layer.pool.donors is None:
            surveyed = self.spread.survey.by_area.sum(axis=1)
            used = np.minimum(sizes, surveyed[self.domains.area_of_piece])
        return np.asarray((self.domains.to_rows @ sizes) / (self.domains.to_rows @ used).clip(1))


class Side(NamedTuple):
    """One of an answer's populations: its layers, and what the question counts in them."""

    cuts: Sequence[LayerInRows]
    tally: Tally


class Figures(NamedTuple):
    """An answer's values and their variance, each as rows x cells."""

    values: list[Floats]
    """Of each side."""
    variance: Floats
    """Of the first, less any second."""


class _Term(NamedTuple):
    """The figure's error is a sum of these: `scale` x `part.weights` @ `residuals`."""

    cut: LayerInRows
    at: int
    """Which of the cut's parts."""
    residuals: Floats
    scale: Floats
    """Pieces x cells."""


def figures(sides: Sequence[Side], of_sample: Tally, spread: ZoneSpread) -> Figures:
    """The first side's figures and their variance, or that of its difference from a second."""
    domains, tally = sides[0].cuts[0].domains, sides[0].tally
    step = max(_NUMBERS_AT_ONCE // max(len(tally.pool), len(domains.row_of_piece)), 1)
    found = []
    for start in range(0, tally.width, step):
        cells = slice(start, start + step)
        own = [Side(side.cuts, side.tally.cells(cells)) for side in sides]
        found.append(_Batch(own, of_sample.cells(cells), spread).figures())
    values = [np.hstack(parts) for parts in zip(*(own.values for own in found), strict=True)]
    return Figures(values, np.hstack([own.variance for own in found]))


class _Batch:
    """Some cells of an answer. Shares and means are linearized: y - R x, over the total of x."""

    def __init__(self, sides: Sequence[Side], of_sample: Tally, spread: ZoneSpread) -> None:
        self._spread, self._survey = spread, spread.survey
        self._tally, self._domains = sides[0].tally, sides[0].cuts[0].domains
        self._values: list[Floats] = []
        self._amounts: dict[LayerInRows, list[Floats]] = {}
        self._scales: dict[LayerInRows, list[Floats]] = {}
        self._sizes: dict[LayerInRows, Floats] = {}
        for sign, side in zip((1.0, -1.0), sides, strict=False):
            self._add(side, sign)
        base, survey = sides[0].cuts[0], self._survey
        amounts = self._amounts[base]
        copies = sum(cut.layer.copies for cut in sides[0].cuts)
        self._ratios = [np.ones(self._tally.width)]
        if len(amounts) > 1:
            self._ratios.append(-(copies @ amounts[0]) / (copies @ amounts[1] + 1e-300))
        self._linear = self._linearized(amounts)
        self._of_sample = self._linear
        if not survey.is_pool:
            self._of_sample = self._linearized(of_sample.dense())
        self._sample_sizes, self._seen = of_sample.sizes, of_sample.counted.sum(axis=0)
        # The unit of a shift in log odds: 1 for a count, and for an amount its own deviation.
        self._unit = np.ones(self._tally.width)
        if self._tally.amounts is not None:
            squares = copies @ np.square(self._linear) / (copies @ amounts[1] + 1e-300)
            # A few respondents may be alike by chance, so all others count as one more.
            squares = (self._seen * squares + of_sample.deviation**2) / (self._seen + 1)
            self._unit = np.where(squares > 0, np.sqrt(squares), 1.0)
        elif not self._tally.attributes:
            # All persons: households' sizes differ by several, and there are no odds to shift.
            deviation = np.sqrt(np.cov(self._sizes[base], aweights=copies + 1e-300, ddof=0))
            self._unit *= max(2 * float(deviation), 1)

    def _add(self, side: Side, sign: float) -> None:
        amounts, to_rows = side.tally.dense(), self._domains.to_rows
        parts = [part.weights for cut in side.cuts for part in cut.parts]
        top, *bottom = (to_rows @ sum(own @ each for own in parts) for each in amounts)
        scales = [np.full(top.shape, sign)]
        if bottom:
            inverse = 1 / np.where(bottom[0] > 1e-9, bottom[0], np.inf)
            scales = [sign * inverse, -sign * top * inverse**2]
            top = np.where(inverse > 0, top * inverse, np.nan)
        self._values.append(top)
        for cut in side.cuts:
            before = self._scales.get(cut, [0.0, 0.0])
            self._scales[cut] = [own + was for own, was in zip(scales, before, strict=False)]
            self._amounts[cut], self._sizes[cut] = amounts, side.tally.sizes

    def _linearized(self, amounts: Sequence[Floats]) -> Floats:
        return np.asarray(
            sum(own * ratio for own, ratio in zip(amounts, self._ratios, strict=True))
        )

    def figures(self) -> Figures:
        domains, survey, unit = self._domains, self._survey, self._unit
        shape = len(domains.row_of_piece), self._tally.width
        variance, placing, learnt, zone_effect = np.zeros((4, *shape))
        unseen = np.zeros((domains.count, shape[1]))
        copied: list[_Term] = []
        for cut, scales in self._scales.items():
            for at in range(len(cut.parts) if any(scale.any() for scale in scales) else 0):
                terms, direction = self._terms(cut, at)
                unseen += self._unseen(cut, at, direction)
                chance = _quadratic(terms, shape, absolute=True)
                leverage = np.zeros(shape)
                for term in terms:
                    leverage += term.scale * (cut.parts[at].weights @ (term.residuals * direction))
                # The zone's real households are a draw too, and they all share the zone's shift.
                variance += chance * cut.outside[:, None]
                zone_effect += leverage * cut.spreads[:, None]
                if cut.layer.pool.donors is None:
                    # Generated households are placed one by one, and share the model's error.
                    variance += chance
                    learnt += leverage
                else:
                    placing += chance
                    copied += terms

        if copied or learnt.any():
            sample = self._of_sample, self._sample_sizes
            effect, independent = survey.design_effect(*sample), _quadratic(copied, shape)
            variance += independent + (effect - 1) * np.maximum(independent - placing, 0)
            if learnt.any():
                variance += (
                    learnt**2 * effect * survey.log_odds_variance(*sample)[domains.area_of_piece]
                )
        if zone_effect.any():
            factors = self._spread.factors(self._linear / unit, self._of_sample / unit, self._tally)
            variance += np.square(zone_effect * factors / unit)
        return Figures(self._values, domains.to_rows @ variance + unseen)

    def _terms(self, cut: LayerInRows, at: int) -> tuple[list[_Term], Floats]:
        """A part's terms, and the residuals of the whole area's figure, along which zones shift."""
        regression, rows = cut.parts[at].regression, self._domains.row_of_piece
        left = [regression.residuals(own, self._sizes[cut]) for own in self._amounts[cut]]
        pairs = zip(left, self._scales[cut], strict=True)
        terms = [_Term(cut, at, own, scale[rows]) for own, scale in pairs if own.any()]
        return terms, self._linearized(left)

    def _unseen(self, cut: LayerInRows, at: int, direction: Floats) -> Floats:
        """Return rows x cells: the variance from people whom the survey may have missed.

        Residuals of 0 prove nothing unless the controls have every attribute. Nor do they if few or
        none are counted: tables of age and of income do not say that no one has both.
        """
        part = cut.parts[at]
        is_open = np.abs(direction).max(axis=0) > 1e-9 * self._unit
        is_open |= not self._tally.attributes <= part.regression.attributes
        is_open |= (self._seen < MANY_RESPONDENTS) & (
            np.abs(self._linear).max(axis=0) <= 1e-9 * self._unit
        )
        step = self._scales[cut][0] * (cut.mean_weights * part.rows)[:, None] * self._unit
        return np.asarray(_UNSEEN * np.square(step * is_open))


def _quadratic(terms: Sequence[_Term], shape: tuple[int, int], *, absolute: bool = False) -> Floats:
    """Return the sum, over candidates, of the square of what each adds to the error.

    All copies of a candidate move together, so this is the variance from sampling and placing. With
    `absolute` each copy counts on its own, as a zone's real households would.
    """
    total = np.zeros(shape)
    products: dict[object, csr_array] = {}
    for one, other in combinations_with_replacement(terms, 2):
        if one.cut is other.cut:
            if one.at != other.at:
                continue
            weights = (one.cut.absolute if absolute else one.cut.squared)[one.at]
        elif one.cut.layer.pool is other.cut.layer.pool:
            if (key := (one.cut, one.at, other.cut, other.at)) not in products:
                first, second = (term.cut.parts[term.at].weights for term in (one, other))
                products[key] = csr_array(first.multiply(second))
            weights = products[key]
        else:
            continue
        if weights.nnz:
            twice = 1 if one is other else 2
            total += twice * one.scale * other.scale * (weights @ (one.residuals * other.residuals))
    return np.maximum(total, 0)


def projected(error: "ProjectionError", side: Side, rows: Ints, values: Floats) -> Floats:
    """The variance that a side's figures have from the projection that its levers followed."""
    tally, domains = side.tally, side.cuts[0].domains
    top = tally.of_persons(tally.top)
    if tally.among is None:
        return error.variance(top, rows, domains.count)
    weights = sum(part.weights for cut in side.cuts for part in cut.parts)
    among = (domains.to_rows @ (weights @ tally.of_candidates(tally.among))).toarray()
    variance = error.variance(top, rows, domains.count, (values, tally.of_persons(tally.among)))
    return np.asarray(variance / np.where(among > 0, among, np.inf) ** 2)


def bounds(
    values: Floats, variance: Floats, least: float | Floats = -np.inf, most: float | Floats = np.inf
) -> tuple[Floats, Floats]:
    """The 90% interval of a figure that lies from `least` to `most`."""
    low, high = (values + z * np.sqrt(variance) for z in (-Z_90, Z_90))
    return np.maximum(low, np.minimum(least, values)), np.minimum(high, np.maximum(most, values))
