import threading
from contextlib import nullcontext
from dataclasses import replace

import pandas as pd
import pytest

from popsynth.errors import CancelledError, PopsynthError
from popsynth.generators.methods import method_named
from popsynth.generators.sdv import generator
from popsynth.generators.sdv.process import sdv_process
from popsynth.progress import Progress
from popsynth.study.sections import GeneratorSettings
from tests.generators import survey

FRAME = survey.persons(60)[["stage", "pay"]].astype({"pay": float})


@pytest.fixture(scope="module")
def sdv():
    with sdv_process() as process:
        yield process


@pytest.fixture
def fit(sdv, monkeypatch):
    monkeypatch.setattr(generator, "sdv_process", lambda: nullcontext(sdv))
    monkeypatch.setattr(generator, "_MIN_ROWS", 100)

    def fitted(method, sample, progress=None):
        kind = method_named(method).load_generator()
        return kind.fit(
            sample, GeneratorSettings(training={"epochs": 2}), 0, progress or Progress()
        )

    return fitted


def draw(model, area=None, **conditions):
    return model.draw(500, area=area, conditions=conditions, seed=0, progress=Progress())


class Watching(Progress):
    """Acts once the first epoch is in."""

    def __init__(self, act):
        super().__init__()
        self.act = act

    def record(self, **values):
        super().record(**values)
        self.act(self)


@pytest.mark.parametrize("method", ["tvae", "copulagan", "sdv-ctgan"])
def test_each_method_yields_the_samples_categories_and_is_stored(fit, method, tmp_path):
    sample, progress = survey.pool(200), Progress()
    model = fit(method, sample, progress)
    drawn = draw(model, tenure=frozenset({"rent"})).persons
    assert (len(drawn), set(drawn.tenure)) == (500, {"rent"})
    assert drawn.dtypes.equals(sample.persons.dtypes)
    assert not drawn.isna().any(axis=None)
    assert [point["epoch"] for point in progress.curves] == [1, 2]
    model.save(tmp_path)
    assert draw(type(model).load(tmp_path, sample, GeneratorSettings())).persons.equals(
        draw(model).persons
    )


def test_weights_areas_and_missing_numbers(fit):
    sample = survey.pool(300)
    sample.persons["pay"] = sample.persons.pay.cat.rename_categories({"0": ""})
    areas = pd.Categorical(sample.persons.pop("region"))
    renters = (sample.persons.tenure == "rent").to_numpy(float)
    model = fit("sdv-ctgan", replace(sample, areas=areas, weights=renters + 1e-9))
    drawn = draw(model, "north")
    assert (set(drawn.areas), set(drawn.persons.tenure)) == ({"north"}, {"rent"})
    assert 0 < (drawn.persons.pay == "").mean() < 1
    assert len(draw(model, tenure=frozenset({"own"}))) == 0


def test_the_seed_decides(sdv):
    first, again, other = (
        sdv.sample("ctgan", FRAME, rows=30, epochs=2, seed=seed, progress=Progress())
        for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_an_early_stop_still_gives_rows(sdv):
    progress = Watching(Progress.stop_early)
    assert len(sdv.sample("tvae", FRAME, rows=30, epochs=10**5, seed=0, progress=progress)) == 30
    assert len(progress.curves) < 10**4


def test_cancel_ends_the_child_and_removes_the_records():
    progress = Watching(Progress.cancel)
    with pytest.raises(CancelledError), sdv_process() as process:
        process.sample("ctgan", FRAME, rows=1, epochs=10**6, seed=0, progress=progress)
    assert process._child.returncode is not None
    assert not process._folder.exists()


def test_a_child_that_dies_is_an_error_not_a_wait():
    with sdv_process() as process:
        threading.Timer(0.2, process._child.kill).start()
        with pytest.raises(PopsynthError, match="SDV stopped unexpectedly"):
            process.sample("ctgan", FRAME, rows=1, epochs=10**6, seed=0, progress=Progress())
