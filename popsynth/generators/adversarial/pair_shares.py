"""The sample's two-way and three-way margins, as a loss and as a measure of fit.

With the critic's loss alone, a generator drifts away from these margins.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from popsynth.generators.adversarial.networks import OneHot

_PAIR_WEIGHT = 0.2
_RARE_SHARE = 0.002
_CHUNK_VALUES = 4_000_000
_TRIPLES_PER_STEP = 32_768


class PairShares:
    """The share of every two categories of different attributes."""

    def __init__(self, layout: OneHot, codes: Tensor, weights: Tensor) -> None:
        self.shares = torch.zeros(layout.width, layout.width, device=codes.device)
        for rows, weighted in _chunks(layout, codes, weights):
            self.shares += rows.T @ weighted
        self._distinct = layout.attribute_of[:, None] != layout.attribute_of
        self._emphasis = _PAIR_WEIGHT * self._distinct / (self.shares + _RARE_SHARE)

    def loss(self, chances: Tensor) -> Tensor:
        return _chi_square(chances, chances, self.shares, self._emphasis)

    def conditional_loss(self, conditions: Tensor, chances: Tensor, attributes: int) -> Tensor:
        """Return the loss over the pairs of each row's condition with its other attributes.

        Without it, errors under one condition could cancel those under another.
        """
        known = conditions.shape[1]
        shares, emphasis = self.shares[:known, :known], self._emphasis[:known, :known]
        return _chi_square(conditions * attributes, chances, shares, emphasis)

    def distance(self, chances: Tensor) -> float:
        """Return the mean total variation distance over all two-way tables."""
        errors = (chances.T @ chances / len(chances) - self.shares).abs() * self._distinct
        tables = (self.shares * self._distinct).sum().clamp(min=1)
        return float(errors.sum() / tables / 2)


class TripleShares:
    """The share of every three categories of different attributes. A step uses a random part."""

    def __init__(self, layout: OneHot, codes: Tensor, weights: Tensor) -> None:
        width = layout.width
        self.shares = torch.zeros(width, width, width, device=codes.device)
        for rows, weighted in _chunks(layout, codes, weights):
            for column, having in enumerate(rows.T.bool()):
                self.shares[column] += rows[having].T @ weighted[having]
        pairs = layout.attribute_of[:, None] != layout.attribute_of
        distinct = pairs[:, :, None] & pairs[:, None, :] & pairs
        self._columns_per_step = min(_TRIPLES_PER_STEP // width**2, width)
        # The balance with pairs then holds for any number of attributes and columns.
        scale = width / self._columns_per_step / len(layout.sizes)
        self._emphasis = scale * distinct / (self.shares + _RARE_SHARE)

    @staticmethod
    def affordable(layout: OneHot) -> bool:
        return layout.width**2 <= _TRIPLES_PER_STEP

    def loss(self, chances: Tensor, rng: torch.Generator) -> Tensor:
        uniforms = torch.rand(len(self.shares), generator=rng, device=rng.device)
        columns = uniforms.argsort()[: self._columns_per_step]
        both = (chances.index_select(1, columns)[:, :, None] * chances[:, None, :]).flatten(1)
        shares, emphasis = (table[columns].flatten(0, 1) for table in (self.shares, self._emphasis))
        return _chi_square(both, chances, shares, emphasis)


def _chi_square(left: Tensor, right: Tensor, shares: Tensor, emphasis: Tensor) -> Tensor:
    """Return the weighted squared distance of two sets of columns' mean products from `shares`.

    It multiplies the errors of two halves of the batch, since squaring one error would also
    penalise the variety within a batch.
    """
    halves = zip(left.chunk(2), right.chunk(2), strict=True)
    first, second = (one.T @ other / len(one) - shares for one, other in halves)
    return (first * second * emphasis).sum()


def _chunks(layout: OneHot, codes: Tensor, weights: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield chunks of one-hot rows, plain and multiplied by their share of the weight."""
    step, shares = _CHUNK_VALUES // layout.width, (weights / weights.sum()).float()
    for part, share in zip(codes.split(step), shares.split(step), strict=True):
        rows = layout.encode(part)
        yield rows, rows * share[:, None]
