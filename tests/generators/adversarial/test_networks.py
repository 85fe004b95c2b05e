import pytest
import torch
from torch.nn import functional

from popsynth.generators.adversarial.networks import Critic


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def gradients(loss, critic):
    weights = [layer.weight for layer in (*critic.layers, critic.last)]
    return torch.cat([gradient.flatten() for gradient in torch.autograd.grad(loss, weights)])


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-5), (True, 0.1)])
def test_the_closed_form_penalty_trains_as_double_backward_does(bfloat16, tolerance):
    critic = Critic(6, (16, 16), seeded(), pack=2, dropout=True)
    packs = torch.randn(40, 12, generator=seeded(1))

    critic.rng.manual_seed(2)
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        slopes = critic.slopes(packs).float()
    ours = gradients((slopes.norm(dim=1) - 1).square().mean(), critic)

    critic.rng.manual_seed(2)
    scores = critic(packs.requires_grad_())
    (slopes,) = torch.autograd.grad(scores.sum(), packs, create_graph=True)
    theirs = gradients((slopes.norm(dim=1) - 1).square().mean(), critic)
    assert (ours - theirs).norm() < tolerance * theirs.norm()


@pytest.mark.filterwarnings("ignore:input's size at dim=0")
def test_the_normalised_critic_is_the_papers():
    critic = Critic(5, (7, 9), seeded(), normalise=True)
    rows = units = torch.randn(4, 5, generator=seeded(1))
    for layer in critic.layers:
        units = functional.leaky_relu(
            torch.nn.InstanceNorm1d(layer.out_features)(layer(units)), 0.2
        )
    assert torch.allclose(critic(rows), critic.last(units), atol=1e-5)


def test_dropout_leaves_the_mean_score_as_it_is():
    plain, dropping = (Critic(3, (8,), seeded(), dropout=on) for on in (False, True))
    rows = torch.ones(40_000, 3)
    scores = dropping(rows)
    assert scores.std() > 0.05
    assert scores.mean().item() == pytest.approx(plain(rows[:1]).item(), abs=0.01)
