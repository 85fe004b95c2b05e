"""CT-GAN (Xu et al. 2019) for persons, whose attributes are all categories or bands."""

import numpy as np
import torch
from torch import Tensor, nn

from popsynth.generators.adversarial.loop import Minibatch, Schedule
from popsynth.generators.adversarial.networks import Critic, Residual, linear
from popsynth.generators.adversarial.persons import BATCH, PersonGan, weighted_choice

LATENT = 128
HIDDEN = 256
PACK = 10
PAPER_EPOCHS = 400
STEPS = {"default": 2400, "quick": 600}
_CERTAIN = 30.0
"""Adding this to a logit makes its category all but certain."""


class CtGan(PersonGan):
    def build_networks(self) -> None:
        rng, inputs = self.rng, LATENT + self.layout.width
        self.generator = nn.Sequential(
            Residual(inputs, HIDDEN, rng),
            Residual(inputs + HIDDEN, HIDDEN, rng),
            linear(inputs + 2 * HIDDEN, self.attributes.width, rng),
        )
        width = self.layout.width + self.attributes.width
        self.critic = Critic(width, (HIDDEN, HIDDEN), rng, pack=PACK, dropout=True)

    def schedule(self) -> Schedule:
        if self.as_paper:
            epochs = self.settings.epochs or PAPER_EPOCHS
            return Schedule(epochs, self.steps_per_epoch, weight_decay=1e-6)
        return Schedule(
            self.epochs_for(STEPS[self.settings.preset]),
            self.steps_per_epoch,
            generator_rate=1e-3,
            critic_rate=1e-3,
            falling_rates=True,
        )

    def prepare_training(self, rng: np.random.Generator) -> None:
        """Training by sampling: the paper draws a condition by its category's log frequency."""
        super().prepare_training(rng)
        odds = self.weights[None, :]
        if self.as_paper:
            columns = (self.rows + self.layout.starts).T[: len(self.attributes.sizes)]
            counts = (self.pairs.shares.diagonal() * len(self.rows)).clamp(min=1e-6)
            odds = odds * (counts.log1p() / counts)[columns]
        # For the paper, one draw picks both the condition's attribute and a row.
        self._odds = (odds / odds.sum(1, keepdim=True)).flatten().cumsum(0)

    def batch(self) -> Minibatch:
        drawn = weighted_choice(self._odds, BATCH, self.rng)
        codes = self.rows[drawn % len(self.rows)].long()
        attributes = (
            drawn // len(self.rows) if self.as_paper else self._any_attribute(BATCH, self.rng)
        )
        real, condition = self.layout.encode(codes), self._condition(codes, attributes)
        area = self.area_part(real)
        chances, fake = self.attributes.relaxed(self._logits(condition, area, self.rng), self.rng)
        if self.as_paper:
            loss = -(chances * condition).sum(1).log().mean()
        else:
            with self.fast_products():
                loss = self.pairs.conditional_loss(condition, chances, len(self.attributes.sizes))
            loss = loss + self.margin_loss(chances, area)
        return Minibatch(
            torch.cat([real, condition], 1), torch.cat([fake, area, condition], 1), loss
        )

    def chances(self, templates: Tensor, attribute: int | None, rng: torch.Generator) -> Tensor:
        # Conditions come at the sample's own shares, not the flattened ones of training.
        attributes = self._any_attribute(len(templates), rng)
        if attribute is not None:
            attributes.fill_(attribute)
        area = self.area_part(self.layout.encode(templates))
        logits = self._logits(self._condition(templates, attributes), area, rng)
        return self.attributes.softmax(logits)

    def _any_attribute(self, count: int, rng: torch.Generator) -> Tensor:
        return torch.randint(len(self.attributes.sizes), (count,), generator=rng, device=rng.device)

    def _condition(self, codes: Tensor, attributes: Tensor) -> Tensor:
        """Return the conditional vectors, which mark each row's category of one attribute."""
        return self.attributes.marked((codes + self.layout.starts).gather(1, attributes[:, None]))

    def _logits(self, condition: Tensor, area: Tensor, rng: torch.Generator) -> Tensor:
        noise = torch.randn(len(condition), LATENT, generator=rng, device=rng.device)
        with self.fast_products():
            logits: Tensor = self.generator(torch.cat([noise, condition, area], 1))
        # The paper teaches the generator to meet its condition. Our presets enforce it.
        return logits.float() if self.as_paper else logits.float() + _CERTAIN * condition
