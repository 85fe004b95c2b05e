"""The WGAN whose generator is also paid for targets that a regression network agrees with."""

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from popsynth.generators.adversarial import networks
from popsynth.generators.adversarial.loop import Adversaries, Batch, Schedule
from popsynth.generators.device import running_on
from popsynth.migration.paper.training_sets import centre_and_spread
from popsynth.progress import Progress

_LATENT = 16
_HIDDEN = 64
_BATCH = 128
_STEPS_AN_EPOCH = 3


def guided_rows(rows: pd.DataFrame, *, epochs: int, seed: int, progress: Progress) -> pd.DataFrame:
    """As many new rows as `rows`, from a guided WGAN trained on them."""
    centre, spread = centre_and_spread(rows)
    scaled = torch.tensor(((rows - centre) / spread).to_numpy(), dtype=torch.float32)
    # The bar belongs to the whole evaluation, so this one training only listens for a cancel.
    unseen = _Listening(progress)
    with running_on("cpu", unseen):
        model = GuidedWgan(scaled, seed)
        model.fit_guide(epochs)
        model.train(Schedule(epochs, _STEPS_AN_EPOCH, 1e-3, 2e-3, falling_rates=True), unseen)
        with torch.no_grad():
            made = pd.DataFrame(model.draw(len(rows)).double().numpy(), columns=rows.columns)
    return (made * spread + centre).clip(rows.min(), rows.max(), axis=1)


class GuidedWgan(Adversaries):
    def __init__(self, rows: Tensor, seed: int) -> None:
        self.rows, width = rows, rows.shape[1]
        self.rng = rng = torch.Generator().manual_seed(seed)
        self.generator = networks.stack([_LATENT, _HIDDEN, _HIDDEN, width], rng)
        self.critic = networks.Critic(width, (_HIDDEN, _HIDDEN), rng)
        self.guide = nn.Sequential(
            networks.linear(width - 1, _HIDDEN, rng),
            nn.ReLU(),
            networks.linear(_HIDDEN, _HIDDEN, rng),
            nn.ReLU(),
            networks.linear(_HIDDEN, 1, rng),
        )

    def fit_guide(self, steps: int) -> None:
        optimiser = torch.optim.Adam(self.guide.parameters(), lr=3e-3, fused=True)
        for _ in range(steps):
            optimiser.zero_grad()
            self.disagreement(self._real()).backward()
            optimiser.step()
        self.guide.requires_grad_(False)

    def disagreement(self, rows: Tensor) -> Tensor:
        """The squared error of the guide's forecast of each row's last column."""
        return functional.mse_loss(self.guide(rows[:, :-1]), rows[:, -1:])

    def draw(self, count: int) -> Tensor:
        made: Tensor = self.generator(torch.randn(count, _LATENT, generator=self.rng))
        return made

    def batch(self) -> Batch:
        fake = self.draw(_BATCH)
        return Batch(self._real(), fake, self.disagreement(fake))

    def _real(self) -> Tensor:
        return self.rows[torch.randint(len(self.rows), (_BATCH,), generator=self.rng)]


class _Listening(Progress):
    def __init__(self, outer: Progress) -> None:
        super().__init__()
        self._outer = outer

    def check(self) -> None:
        self._outer.check()
