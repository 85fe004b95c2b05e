import pytest
import torch

from popsynth.errors import CancelledError, PopsynthError
from popsynth.generators.adversarial.loop import Adversaries, Minibatch, Schedule
from popsynth.generators.adversarial.networks import Critic, linear
from popsynth.progress import Progress


class Bell(Adversaries):
    """Learns a normal distribution around 3, with no loss but the critic's."""

    def __init__(self, on_batch=lambda: 0.0):
        self.rng, self.on_batch = torch.Generator().manual_seed(0), on_batch
        self.generator, self.critic = linear(2, 2, self.rng), Critic(2, (32,), self.rng)

    def batch(self):
        real, noise = torch.randn(2, 64, 2, generator=self.rng)
        return Minibatch(real / 2 + 3, self.generator(noise), self.on_batch())


def test_the_critic_alone_leads_the_generator_to_the_data():
    model, progress = Bell(), Progress()
    model.train(Schedule(8, 50, 0.03, 0.02, critic_steps=2, falling_rates=True), progress)
    assert model.batch().fake.mean(0).tolist() == pytest.approx([3, 3], abs=0.4)
    assert [point["epoch"] for point in progress.curves] == [1, 2, 3, 4, 5, 6, 7, 8]
    assert progress.fraction == 1


def test_an_early_stop_ends_in_mid_epoch_with_a_usable_generator():
    progress = Progress()
    model = Bell(lambda: progress.stop_early() or 0.0)
    model.train(Schedule(100, 50), progress)
    assert [point["epoch"] for point in progress.curves] == [1 / 50]
    assert not model.generator.training


def test_cancel():
    progress = Progress()
    with pytest.raises(CancelledError):
        Bell(lambda: progress.cancel() or 0.0).train(Schedule(100, 50), progress)


def test_a_loss_that_is_no_number_is_an_error():
    with pytest.raises(PopsynthError, match="broke down in epoch 1"):
        Bell(lambda: float("nan")).train(Schedule(5, 2), Progress())


def test_falling_rates_shrink_the_last_steps():
    biases = []
    model = Bell(lambda: biases.append(model.generator.bias.detach().clone()) or 0.0)
    model.train(Schedule(1, 100, generator_rate=0.01, falling_rates=True), Progress())
    steps = torch.stack(biases).diff(dim=0).abs().amax(1)
    assert steps[0] == pytest.approx(0.01, rel=0.01)
    assert steps[-1] < 0.0005
