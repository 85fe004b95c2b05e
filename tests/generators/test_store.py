from dataclasses import replace

import pytest

from popsynth.generators.methods import method_named
from popsynth.generators.store import load_or_train
from popsynth.generators.wgan import Wgan
from popsynth.progress import Progress
from popsynth.study import Study
from tests.generators import survey

STUDY = Study(training={"epochs": 2})


@pytest.fixture
def trains(tmp_path, monkeypatch):
    """Ask for a model, and say whether it had to be trained."""
    calls, train = [], Wgan.train
    monkeypatch.setattr(Wgan, "train", lambda *args: calls.append(train(*args)))

    def ask(study=STUDY, sample=None, progress=None):
        before = len(calls)
        sample = sample or survey.pool(100)
        load_or_train(
            method_named("wgan"), sample, study.generator_settings, tmp_path, progress or Progress()
        )
        return len(calls) > before

    return ask


def test_other_controls_reuse_the_model_and_its_curves(trains):
    first, second = Progress(), Progress()
    assert trains(progress=first)
    other = STUDY.updated(controls=[{"file": "2040.csv"}], training={"device": "cpu"})
    assert not trains(other, progress=second)
    assert second.curves == first.curves != []


def test_whatever_shapes_a_model_trains_another(trains):
    sample = survey.pool(100)
    assert trains()
    assert not trains(STUDY.updated(seed=1))
    assert trains(STUDY.updated(training={"seed": 1}))
    assert trains(STUDY.updated(training={"epochs": 3}))
    assert trains(STUDY.updated(training={"bands": 3}))
    assert trains(sample=replace(sample, weights=sample.weights[::-1]))
    assert trains(sample=replace(sample, persons=sample.persons[::-1].reset_index(drop=True)))


def test_a_model_that_was_stopped_early_is_not_kept(trains):
    stopped = Progress()
    stopped.stop_early()
    assert trains(progress=stopped)
    assert trains()


@pytest.mark.parametrize("name", ["generator.safetensors", "model.json"])
def test_a_damaged_model_is_trained_again(trains, tmp_path, name):
    trains()
    (file,) = tmp_path.glob(f"*/{name}")
    file.write_bytes(file.read_bytes()[:-9])
    assert trains()
    assert not trains()
