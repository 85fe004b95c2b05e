"""Rows of codes as one-hot vectors."""

from collections.abc import Sequence

import torch
from torch import Tensor

GUMBEL_TEMPERATURE = 0.2


class OneHot:
    """The layout of a vector that has one block of columns an attribute."""

    def __init__(self, sizes: Sequence[int], device: torch.device) -> None:
        self.sizes = list(sizes)
        self.width = sum(sizes)
        counts = torch.tensor(self.sizes, device=device)
        self.starts = counts.cumsum(0) - counts
        self.attribute_of = torch.repeat_interleave(counts)

    def encode(self, codes: Tensor) -> Tensor:
        return self.marked(codes + self.starts)

    def marked(self, columns: Tensor) -> Tensor:
        """Vectors with a 1 in each of these columns."""
        zeros = torch.zeros(len(columns), self.width, device=columns.device)
        return zeros.scatter_(1, columns, 1.0)

    def softmax(self, logits: Tensor) -> Tensor:
        return self._softmax_down(logits.T.contiguous()).T

    def relaxed(self, logits: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        """The categories' chances, and a nearly one-hot draw from them (Gumbel-softmax)."""
        columns = logits.T.contiguous()
        noisy = (columns + _gumbel(columns, rng)) / GUMBEL_TEMPERATURE
        return self._softmax_down(columns).T.contiguous(), self._softmax_down(noisy).T.contiguous()

    def _softmax_down(self, columns: Tensor) -> Tensor:
        """Down columns, softmax runs on whole vector registers; along short rows it does not."""
        # The floor keeps out subnormal numbers, whose products are very slow.
        return torch.cat([block.softmax(0) for block in columns.split(self.sizes)]) + 1e-12


def _gumbel(like: Tensor, rng: torch.Generator) -> Tensor:
    uniform = torch.rand(like.shape, generator=rng, device=like.device)
    return uniform.clamp_(min=1e-10).log_().neg_().log_().neg_()
