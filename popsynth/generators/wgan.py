"""WGAN-GP with the networks of Falck's study of EU-SILC populations."""

import numpy as np
import torch
from torch import Tensor, nn

from popsynth.generators.adversarial.loop import Minibatch, Schedule
from popsynth.generators.adversarial.networks import Critic, stack
from popsynth.generators.adversarial.persons import BATCH, PersonGan, weighted_choice

LATENT = 100
GENERATOR_LAYERS = (150, 100)
CRITIC_LAYERS = (100, 150)
STEPS = {"default": 2400, "quick": 600, "paper": 6000}


class Wgan(PersonGan):
    def build_networks(self) -> None:
        inputs = LATENT + self.layout.width - self.attributes.width
        self.generator = stack([inputs, *GENERATOR_LAYERS, self.attributes.width], self.rng)
        self.critic = Critic(self.layout.width, CRITIC_LAYERS, self.rng, normalise=True)
        for layer in (*self.generator.modules(), *self.critic.modules()):
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, 0.0, 0.02, generator=self.rng)

    def schedule(self) -> Schedule:
        length = self.epochs_for(STEPS[self.settings.preset]), self.steps_per_epoch
        if self.as_paper:
            # Adam without momentum is the paper's RMSprop.
            return Schedule(*length, critic_steps=5, betas=(0.0, 0.99))
        return Schedule(*length, generator_rate=2e-3, critic_rate=1e-3, falling_rates=True)

    def prepare_training(self, rng: np.random.Generator) -> None:
        super().prepare_training(rng)
        self._odds = self.weights.cumsum(0)

    def batch(self) -> Minibatch:
        real = self.layout.encode(self.rows[weighted_choice(self._odds, BATCH, self.rng)].long())
        area = self.area_part(real)
        logits = self._logits(area, self.rng)
        if self.as_paper:
            return Minibatch(real, torch.cat([logits.sigmoid(), area], 1))
        chances, fake = self.attributes.relaxed(logits, self.rng)
        return Minibatch(real, torch.cat([fake, area], 1), self.margin_loss(chances, area))

    def chances(self, templates: Tensor, attribute: int | None, rng: torch.Generator) -> Tensor:
        logits = self._logits(self.area_part(self.layout.encode(templates)), rng)
        # The paper's sigmoids are not probabilities: each attribute takes its highest.
        return self.attributes.softmax(logits * 1e4 if self.as_paper else logits)

    def _logits(self, area: Tensor, rng: torch.Generator) -> Tensor:
        noise = torch.randn(len(area), LATENT, generator=rng, device=rng.device)
        with self.fast_products():
            logits: Tensor = self.generator(torch.cat([noise, area], 1))
        return logits.float()
