import pytest
import torch

from popsynth.generators.adversarial.networks import OneHot
from popsynth.generators.adversarial.pair_shares import PairShares, TripleShares

CPU = torch.device("cpu")
EVEN = torch.tensor([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]])


def test_pair_distance_by_hand():
    layout = OneHot([2, 2], CPU)
    pairs = PairShares(layout, torch.tensor([[0, 0], [1, 1]]), torch.tensor([3.0, 1.0]))
    assert pairs.distance(torch.full((2, 4), 0.5)) == pytest.approx(0.5)


def test_triples_see_what_pairs_cannot():
    layout, rng = OneHot([2, 2, 2], CPU), torch.Generator()
    pairs, triples = (kind(layout, EVEN, torch.ones(4)) for kind in (PairShares, TripleShares))
    even, odd = (layout.encode(rows).repeat(2, 1) for rows in (EVEN, 1 - EVEN))
    assert pairs.loss(odd) == triples.loss(even, rng) == 0
    assert triples.loss(odd, rng) > 1


def test_relaxed_categories_follow_their_chances():
    layout, rng = OneHot([3, 1, 2], CPU), torch.Generator().manual_seed(0)
    wanted = torch.tensor([0.1, 0.2, 0.7, 1.0, 0.95, 0.05])
    chances, relaxed = layout.relaxed(wanted.log().repeat(20_000, 1) + 3, rng)
    assert torch.allclose(chances[0], wanted)
    hardened = torch.stack([block.argmax(1) for block in relaxed.split(layout.sizes, 1)], 1)
    assert torch.allclose(layout.encode(hardened).mean(0), wanted, atol=0.01)
