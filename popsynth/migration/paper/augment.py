"""Synthetic training rows, from the best of SDV's generators and from a guided WGAN."""

from dataclasses import dataclass
from typing import get_args

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from popsynth.generators.adversarial import networks
from popsynth.generators.adversarial.loop import Adversaries, Minibatch, Schedule
from popsynth.generators.device import running_on
from popsynth.generators.sdv.process import SdvModel, SdvProcess
from popsynth.migration.paper.training_sets import TARGET, at_most, centre_and_spread, quality
from popsynth.progress import Progress

_MAX_REAL_ROWS = 1_000
_SETS = 100
_MAX_DRAWN = 3_000
_SYNTHETIC_ROWS = 1_000
_LATENT, _HIDDEN, _BATCH, _STEPS_AN_EPOCH = 16, 64, 128, 3


@dataclass(frozen=True, eq=False)
class Augmented:
    """The real rows with synthetic ones added, once for each of the two tasks."""

    direction: pd.DataFrame
    amount: pd.DataFrame
    quality: pd.DataFrame
    """A row for each task and generator; `used` marks the winners."""


def augment(
    rows: pd.DataFrame,
    sdv: SdvProcess,
    *,
    epochs: int,
    seed: int,
    progress: Progress,
    generators: tuple[SdvModel, ...] = get_args(SdvModel),
) -> Augmented:
    real = at_most(rows, _MAX_REAL_ROWS, seed)
    tasks = {"direction": real.assign(**{TARGET: (real[TARGET] > 0).astype(int)}), "amount": real}
    count = min(_SETS * len(real), _MAX_DRAWN)
    best, measures = {}, []
    for task, table in tasks.items():
        drawn = {
            name: sdv.sample(
                name, table, rows=count, epochs=epochs, seed=seed, progress=progress, watched=False
            ).astype(float)
            for name in generators
        }
        found = {name: quality(table, made, seed) for name, made in drawn.items()}
        winner = max(found, key=lambda n: found[n]["correlation"] - found[n]["jensen_shannon"])
        best[task] = drawn[winner].head(_SYNTHETIC_ROWS)
        measures += [{"task": task, "generator": n, "used": n == winner} | found[n] for n in found]
    guided = guided_rows(
        pd.concat([real, best["amount"]]), epochs=epochs, seed=seed, progress=progress
    )
    about = {"task": "amount", "generator": "guided_wgan", "used": True}
    measures.append(about | quality(real, guided, seed))
    return Augmented(
        pd.concat([rows, best["direction"]], ignore_index=True),
        pd.concat([rows, guided], ignore_index=True),
        pd.DataFrame(measures),
    )


def guided_rows(rows: pd.DataFrame, *, epochs: int, seed: int, progress: Progress) -> pd.DataFrame:
    """Train a guided WGAN on `rows`, and draw as many new ones."""
    centre, spread = centre_and_spread(rows)
    scaled = torch.tensor(((rows - centre) / spread).to_numpy(), dtype=torch.float32)
    # The progress bar shows the whole evaluation, so this training only checks for a cancel.
    unseen = _CancelOnly(progress)
    with running_on("cpu", unseen):
        model = GuidedWgan(scaled, seed)
        model.fit_guide(epochs)
        model.train(Schedule(epochs, _STEPS_AN_EPOCH, 1e-3, 2e-3, falling_rates=True), unseen)
        with torch.no_grad():
            made = pd.DataFrame(model.draw(len(rows)).double().numpy(), columns=rows.columns)
    return (made * spread + centre).clip(rows.min(), rows.max(), axis=1)


class GuidedWgan(Adversaries):
    """A WGAN whose generator is penalized for targets that a regression network disagrees with."""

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
        """Return the squared error of the guide's forecast of each row's last column."""
        return functional.mse_loss(self.guide(rows[:, :-1]), rows[:, -1:])

    def draw(self, count: int) -> Tensor:
        made: Tensor = self.generator(torch.randn(count, _LATENT, generator=self.rng))
        return made

    def batch(self) -> Minibatch:
        fake = self.draw(_BATCH)
        return Minibatch(self._real(), fake, self.disagreement(fake))

    def _real(self) -> Tensor:
        return self.rows[torch.randint(len(self.rows), (_BATCH,), generator=self.rng)]


class _CancelOnly(Progress):
    def __init__(self, outer: Progress) -> None:
        super().__init__()
        self._outer = outer

    def check(self) -> None:
        self._outer.check()
