"""The layers that the GANs are built from, and the one-hot vectors that they read and write."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

LEAK = 0.2
GUMBEL_TEMPERATURE = 0.2


def linear(inputs: int, outputs: int, rng: torch.Generator) -> nn.Linear:
    """Make a layer on the device of `rng`, with torch's usual starting weights drawn from it."""
    layer = nn.Linear(inputs, outputs, device="meta").to_empty(device=rng.device)
    for parameter in layer.parameters():
        nn.init.uniform_(parameter, -(inputs**-0.5), inputs**-0.5, generator=rng)
    return layer


def stack(sizes: Sequence[int], rng: torch.Generator) -> nn.Sequential:
    """A generator of normalised leaky layers, from `sizes[0]` inputs to `sizes[-1]` outputs."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes[:-1]):
        normalise = nn.BatchNorm1d(outputs, device=rng.device)
        layers += [linear(inputs, outputs, rng), normalise, nn.LeakyReLU(LEAK)]
    return nn.Sequential(*layers, linear(sizes[-2], sizes[-1], rng))


class Residual(nn.Module):
    """CT-GAN's generator layer, which passes its input on beside its output."""

    def __init__(self, inputs: int, outputs: int, rng: torch.Generator) -> None:
        super().__init__()
        self.linear = linear(inputs, outputs, rng)
        self.normalise = nn.BatchNorm1d(outputs, device=rng.device)

    def forward(self, rows: Tensor) -> Tensor:
        made = self.normalise(self.linear(rows)).relu()
        return torch.cat([made, rows.to(made.dtype)], dim=1)


class Critic(nn.Module):
    """Scores rows, `pack` of them at a time, through leaky layers.

    `dropout` drops half of each layer's units; `normalise` standardises each row in each layer.
    """

    def __init__(
        self,
        width: int,
        hidden: Sequence[int],
        rng: torch.Generator,
        *,
        pack: int = 1,
        dropout: bool = False,
        normalise: bool = False,
    ) -> None:
        super().__init__()
        self.inputs = width * pack
        self.layers = [linear(*pair, rng) for pair in pairwise([self.inputs, *hidden])]
        self.last = linear(hidden[-1], 1, rng)
        self._registered = nn.ModuleList(self.layers)  # For torch; the list is for mypy.
        self.rng, self.dropout, self.normalise = rng, dropout, normalise

    def forward(self, rows: Tensor) -> Tensor:
        return self._scores_and_gates(rows.reshape(-1, self.inputs))[0]

    def gap_and_penalty(self, real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean score of fake rows less that of real ones, and the gradient penalty."""
        real, fake = real.reshape(-1, self.inputs), fake.reshape(-1, self.inputs)
        mix = torch.rand(len(real), 1, generator=self.rng, device=real.device)
        slopes = self.slopes(torch.lerp(fake, real, mix)).float()
        real_scores, fake_scores = self(torch.cat([real, fake])).chunk(2)
        return (fake_scores - real_scores).mean(), (slopes.norm(dim=1) - 1).square().mean()

    def slopes(self, packs: Tensor) -> Tensor:
        """Return the gradient of each pack's score, differentiable in the weights."""
        if self.normalise:
            scores = self(packs.requires_grad_())
            return torch.autograd.grad(scores.sum(), packs, create_graph=True)[0]
        # Between its kinks the critic is linear, so its slope is a product of its weights,
        # and nothing has to be differentiated twice.
        with torch.no_grad():
            gates = self._scores_and_gates(packs)[1]
        slopes: Tensor = self.last.weight
        for layer, gate in zip(self.layers[::-1], gates[::-1], strict=True):
            slopes = (slopes * gate) @ layer.weight
        return slopes

    def _scores_and_gates(self, units: Tensor) -> tuple[Tensor, list[Tensor]]:
        """A gate is the factor by which the leak and dropout scale a unit."""
        gates = []
        for layer in self.layers:
            units = layer(units)
            if self.normalise:
                units = functional.layer_norm(units, units.shape[1:])
            gate = units.detach().sign().clamp_(min=LEAK)
            if self.dropout:
                gate *= self._zeros_and_twos(units)
            gates.append(gate)
            units = units * gate
        return self.last(units).float(), gates

    def _zeros_and_twos(self, like: Tensor) -> Tensor:
        # One random number serves eight units, at a fifth of the cost of one each.
        words = torch.empty((like.numel() + 7) // 8, dtype=torch.int64, device=like.device)
        bits = words.random_(generator=self.rng).view(torch.uint8)[: like.numel()] & 2
        return bits.view_as(like).to(like.dtype)


class OneHot:
    """The layout of a vector that has one block of columns for each attribute."""

    def __init__(self, sizes: Sequence[int], device: torch.device) -> None:
        self.sizes = list(sizes)
        self.width = sum(sizes)
        counts = torch.tensor(self.sizes, device=device)
        self.starts = counts.cumsum(0) - counts
        self.attribute_of = torch.repeat_interleave(counts)

    def encode(self, codes: Tensor) -> Tensor:
        return self.marked(codes + self.starts)

    def marked(self, columns: Tensor) -> Tensor:
        """Return vectors with a 1 in each of these columns."""
        zeros = torch.zeros(len(columns), self.width, device=columns.device)
        return zeros.scatter_(1, columns, 1.0)

    def softmax(self, logits: Tensor) -> Tensor:
        return self._softmax_down(logits.T.contiguous()).T

    def relaxed(self, logits: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        """Return the categories' probabilities, and a Gumbel-softmax draw from them."""
        columns = logits.T.contiguous()
        noisy = (columns + _gumbel(columns, rng)) / GUMBEL_TEMPERATURE
        return self._softmax_down(columns).T.contiguous(), self._softmax_down(noisy).T.contiguous()

    def _softmax_down(self, columns: Tensor) -> Tensor:
        """Take each attribute's softmax down the columns, which vectorises best."""
        # The floor keeps out subnormal numbers, whose products are very slow.
        return torch.cat([block.softmax(0) for block in columns.split(self.sizes)]) + 1e-12


def _gumbel(like: Tensor, rng: torch.Generator) -> Tensor:
    uniform = torch.rand(like.shape, generator=rng, device=like.device)
    return uniform.clamp_(min=1e-10).log_().neg_().log_().neg_()
