from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from popsynth.core.pool import numbers
from popsynth.errors import InputError
from popsynth.generators.adversarial import persons
from popsynth.generators.ctgan import CtGan
from popsynth.generators.wgan import Wgan
from popsynth.progress import Progress
from popsynth.study.sections import GeneratorSettings
from tests.generators import survey
from tests.generators.town import persons_pool

BOTH = pytest.mark.parametrize("kind", [CtGan, Wgan])


def fit(kind, sample, seed=0, progress=None, **training):
    return kind.fit(sample, GeneratorSettings(training=training), seed, progress or Progress())


def draw(model, count=8000, area=None, seed=0, **conditions):
    conditions = {name: frozenset(labels) for name, labels in conditions.items()}
    return model.draw(count, area=area, conditions=conditions, seed=seed, progress=Progress())


@pytest.fixture(scope="module", params=[CtGan, Wgan])
def model(request):
    sample = survey.pool()
    areas = pd.Categorical(sample.persons.pop("region"))
    progress = Progress()
    trained = fit(request.param, replace(sample, areas=areas), progress=progress, epochs=80)
    trained.curves = progress.curves
    return trained


def test_drawn_persons_follow_the_weights_and_the_links(model):
    drawn = draw(model).persons
    assert (drawn.tenure == "rent").mean() == pytest.approx(0.8, abs=0.04)
    assert (drawn.stage == "old").mean() == pytest.approx(0.05, abs=0.025)
    assert set(drawn[drawn.stage == "child"].work) == {"no"}
    assert model.curves[-1]["held_out_error"] < model.curves[0]["held_out_error"] / 2


def test_a_banded_attribute_comes_back_as_the_samples_numbers(model):
    pay = numbers(draw(model).persons.pay)
    assert set(pay) == set(numbers(model.sample.persons.pay))
    assert model.coding.attributes["pay"].is_banded


def test_areas_keep_their_character(model):
    north, south = (draw(model, area=area) for area in ("north", "south"))
    assert set(north.areas) == {"north"}
    assert (north.persons.skis == "yes").mean() > 0.8 > 0.2 > (south.persons.skis == "yes").mean()


def test_conditions_are_met_exactly(model):
    drawn = draw(model, 300, stage=["adult"], pay=["700", "707"]).persons
    assert (len(drawn), set(drawn.stage), set(drawn.pay)) == (300, {"adult"}, {"700", "707"})


def test_a_condition_that_cannot_be_met_ends_with_nobody(model):
    assert len(draw(model, stage=["unborn"])) == 0


def test_rejection_gives_up_on_a_model_that_never_obliges(model, monkeypatch):
    never = torch.zeros(1, model.attributes.width).index_fill_(1, model.attributes.starts, 1)
    monkeypatch.setattr(model, "chances", lambda rows, *_: never.repeat(len(rows), 1))
    assert len(draw(model, tenure=["rent"])) == 0


def test_a_saved_model_draws_the_same_persons(model, tmp_path):
    model.save(tmp_path)
    loaded = type(model).load(tmp_path, model.sample, GeneratorSettings())
    assert draw(loaded).persons.equals(draw(model).persons)


@BOTH
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_seed_alone_decides(kind, preset):
    def persons_of(seed):
        torch.rand(1)
        return draw(fit(kind, survey.pool(200), seed, epochs=2, preset=preset), 50).persons

    assert persons_of(1).equals(persons_of(1))
    assert not persons_of(1).equals(persons_of(2))


def test_the_paper_trains_on_flattened_conditions_and_draws_on_true_ones(monkeypatch):
    sample = persons_pool(kind=["common"] * 990 + ["rare"] * 10)
    model = fit(CtGan, sample, preset="paper", epochs=1)
    model.prepare_training(np.random.default_rng(0))
    rare = torch.cat([model.batch().real[:, 1] for _ in range(10)]).mean().item()
    assert rare == pytest.approx(np.log(10) / np.log(10 * 892), abs=0.04)
    monkeypatch.setattr(model, "_logits", lambda condition, *_: 50 * condition)
    assert (draw(model).persons.kind == "rare").mean() == pytest.approx(0.01, abs=0.005)


@BOTH
def test_a_sample_of_one_row(kind):
    assert list(draw(fit(kind, persons_pool(age=["7"]), epochs=2), 2).persons.age) == ["7", "7"]


def test_too_many_categories_are_refused_by_name(monkeypatch):
    monkeypatch.setattr(persons, "MAX_GAN_CODES", 20)
    with pytest.raises(InputError, match=r"a GAN takes 20\. Leave out or merge some: pay"):
        fit(Wgan, survey.pool())
