"""A figure's variance, for one population or the difference of two, and its 90% interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from popsynth.core.arrays import Floats, Ints
from popsynth.estimates.layers import Layer, Part, Zoning
from popsynth.estimates.tallies import Tally
from popsynth.estimates.zone_spread import ZoneSpread

if TYPE_CHECKING:
    from popsynth.scenarios.projection_error import ProjectionError

Z_90 = 1.6448536269514722
# Where nobody was seen, there may be 2.3 respondents' worth at 90%, as in the rule of three.
_UNSEEN = (2.3 / Z_90) ** 2
MANY = 20
"""One more falls outside the range of so many respondents less than one time in ten."""
_NUMBERS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Cut:
    """A layer in the rows of an answer. All of this is the same for every question."""

    layer: Layer
    zoning: Zoning
    areas: Ints
    """Each smallest zone's sample area."""
    spread: ZoneSpread

    @cached_property
    def parts(self) -> list[Part]:
        return self.layer.parts(self.zoning)

    @cached_property
    def squared(self) -> list[csr_array]:
        return [part.weights.power(2) for part in self.parts]

    @cached_property
    def absolute(self) -> list[csr_array]:
        return [abs(part.weights) if self.layer.base else part.weights for part in self.parts]

    @cached_property
    def outside(self) -> Floats:
        base = self.layer.base or self.layer
        return self.spread.outside(self.layer.reach(self.zoning), self.zoning, self.areas, base)

    @cached_property
    def tilts(self) -> Floats:
        """The usual spread of each piece."""
        if not self.outside.any():
            return self.outside
        return self.spread.usual(self.layer.reach(self.zoning)) * np.sqrt(self.outside)

    @cached_property
    def mean_weights(self) -> Floats:
        """What one respondent stands for in each row."""
        used = sum(np.diff(part.weights.indptr) for part in self.parts)
        sizes = self.zoning.to_pieces @ self.layer.zone_sizes
        if self.layer.pool.donors is None:
            surveyed = self.spread.survey.by_area.sum(axis=1)
            used = np.minimum(sizes, surveyed[self.zoning.area_of_piece])
        return np.asarray((self.zoning.to_rows @ sizes) / (self.zoning.to_rows @ used).clip(1))


class Side(NamedTuple):
    """A population in an answer: its layers added up."""

    cuts: Sequence[Cut]
    tally: Tally


class Figures(NamedTuple):
    """Rows x cells."""

    values: list[Floats]
    """Of each side."""
    variance: Floats
    """Of the first, less any second."""


class _Term(NamedTuple):
    """The figure's error is a sum of these: `scale` x `part.weights` @ `residuals`."""

    cut: Cut
    at: int
    """Which of the cut's parts."""
    residuals: Floats
    scale: Floats
    """Pieces x cells."""


def figures(sides: Sequence[Side], of_sample: Tally, spread: ZoneSpread) -> Figures:
    """The first side's figures and their variance, or that of its difference from a second."""
    zoning, tally = sides[0].cuts[0].zoning, sides[0].tally
    step = max(_NUMBERS_AT_ONCE // max(len(tally.pool), len(zoning.row_of_piece)), 1)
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
        self._tally, self._zoning = sides[0].tally, sides[0].cuts[0].zoning
        self._values: list[Floats] = []
        self._amounts: dict[Cut, list[Floats]] = {}
        self._scales: dict[Cut, list[Floats]] = {}
        self._sizes: dict[Cut, Floats] = {}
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
        # What a tilt is measured against: 1 for a count, and for an amount its own deviation.
        self._unit = np.ones(self._tally.width)
        if self._tally.amounts is not None:
            squares = copies @ np.square(self._linear) / (copies @ amounts[1] + 1e-300)
            # A few respondents may be alike by chance, so all others count as one more.
            squares = (self._seen * squares + of_sample.deviation**2) / (self._seen + 1)
            self._unit = np.where(squares > 0, np.sqrt(squares), 1.0)
        elif not self._tally.attributes:
            # All persons: households' sizes differ by several, and no odds are tilted.
            deviation = np.sqrt(np.cov(self._sizes[base], aweights=copies + 1e-300, ddof=0))
            self._unit *= max(2 * float(deviation), 1)

    def _add(self, side: Side, sign: float) -> None:
        amounts, to_rows = side.tally.dense(), self._zoning.to_rows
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
        zoning, survey, unit = self._zoning, self._survey, self._unit
        shape = len(zoning.row_of_piece), self._tally.width
        variance, placing, learnt, tilted = np.zeros((4, *shape))
        unseen = np.zeros((zoning.count, shape[1]))
        copied: list[_Term] = []
        for cut, scales in self._scales.items():
            for at in range(len(cut.parts) if any(scale.any() for scale in scales) else 0):
                terms, direction = self._terms(cut, at)
                unseen += self._unseen(cut, at, direction)
                chance = _quadratic(terms, shape, absolute=True)
                leverage = np.zeros(shape)
                for term in terms:
                    leverage += term.scale * (cut.parts[at].weights @ (term.residuals * direction))
                # The zone's real households are a draw too, and they are tilted as a whole.
                variance += chance * cut.outside[:, None]
                tilted += leverage * cut.tilts[:, None]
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
                variance += learnt**2 * effect * survey.tilt_variance(*sample)[zoning.area_of_piece]
        if tilted.any():
            factors = self._spread.factors(self._linear / unit, self._of_sample / unit, self._tally)
            variance += np.square(tilted * factors / unit)
        return Figures(self._values, zoning.to_rows @ variance + unseen)

    def _terms(self, cut: Cut, at: int) -> tuple[list[_Term], Floats]:
        """A part's terms, and the residuals of the whole area's figure, along which zones tilt."""
        regression, rows = cut.parts[at].regression, self._zoning.row_of_piece
        left = [regression.residuals(own, self._sizes[cut]) for own in self._amounts[cut]]
        pairs = zip(left, self._scales[cut], strict=True)
        terms = [_Term(cut, at, own, scale[rows]) for own, scale in pairs if own.any()]
        return terms, self._linearized(left)

    def _unseen(self, cut: Cut, at: int, direction: Floats) -> Floats:
        """Rows x cells. Residuals of 0 prove nothing, unless the controls have every attribute.

        Nor do they if nobody is counted, or a few who are all alike: tables of age and of income
        do not say that no one has both.
        """
        part = cut.parts[at]
        is_open = np.abs(direction).max(axis=0) > 1e-9 * self._unit
        is_open |= not self._tally.attributes <= part.regression.attributes
        is_open |= (self._seen < MANY) & (np.abs(self._linear).max(axis=0) <= 1e-9 * self._unit)
        step = self._scales[cut][0] * (cut.mean_weights * part.rows)[:, None] * self._unit
        return np.asarray(_UNSEEN * np.square(step * is_open))


def _quadratic(terms: Sequence[_Term], shape: tuple[int, int], *, absolute: bool = False) -> Floats:
    """Over the candidates, the sum of the squares of what each adds to the error.

    All copies of one move together, so this is the variance from the sample and the placing.
    With `absolute` each copy counts apart, as the real households of a zone would.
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
    tally, zoning = side.tally, side.cuts[0].zoning
    top = tally.of_persons(tally.top)
    if tally.among is None:
        return error.variance(top, rows, zoning.count)
    weights = sum(part.weights for cut in side.cuts for part in cut.parts)
    among = (zoning.to_rows @ (weights @ tally.of_candidates(tally.among))).toarray()
    variance = error.variance(top, rows, zoning.count, (values, tally.of_persons(tally.among)))
    return np.asarray(variance / np.where(among > 0, among, np.inf) ** 2)


def bounds(
    values: Floats, variance: Floats, least: float | Floats = -np.inf, most: float | Floats = np.inf
) -> tuple[Floats, Floats]:
    """The 90% interval of a figure that lies from `least` to `most`."""
    low, high = (values + z * np.sqrt(variance) for z in (-Z_90, Z_90))
    return np.maximum(low, np.minimum(least, values)), np.minimum(high, np.maximum(most, values))
