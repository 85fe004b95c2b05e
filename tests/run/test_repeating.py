"""A run's bundle makes the same population, however the run came about."""

import io

import pandas as pd
import pytest

from popsynth.dashboard.tasks.synthesize import start
from popsynth.dashboard.workspace import Workspace
from popsynth.errors import InputError
from popsynth.export.downloads import make_bundle, open_bundle
from popsynth.generators.methods import method_named
from popsynth.pipeline import synthesize
from popsynth.progress import Progress
from popsynth.scenarios.apply import apply_scenario
from popsynth.study.scenario import Scenario
from tests.faults.village import ended, exit_code, write_village

ZONE_1 = {"zones": {"zone": ["01"]}}
PERSONS = pd.DataFrame(
    [(age, sex, job) for age in ("young", "old") for sex in "fm" for job in "abc"] * 20,
    columns=["age", "sex", "job"],
)


class Stopping(Progress):
    """A planner who stops training at some step of the first model, or of a top-up's second."""

    def __init__(self, step, model=1):
        super().__init__()
        self.moment, self.models = (step, model), set()

    def count_step(self):
        super().count_step()
        self.models.add(self.model)
        if (self.steps, len(self.models)) == self.moment:
            self.stop_early()


@pytest.fixture
def village(tmp_path):
    return write_village(tmp_path / "village")


def bundled(run, folder):
    folder.mkdir()
    return open_bundle(io.BytesIO(make_bundle(run.study)), "bundle.zip", folder)


def assert_repeats(run, tmp_path, **options):
    again = synthesize(bundled(run, tmp_path / "bundle"), tmp_path / "again", **options)
    for name in ("persons.csv", "fit.csv"):
        assert (again.folder / name).read_text() == (run.folder / name).read_text()
    assert again.record.settings == run.record.settings
    return again


def test_zones_changed_twice_around_a_scenario_repeat(village, tmp_path):
    first = synthesize(village, tmp_path / "first")
    second = synthesize(village, tmp_path / "second", base=first, seed=2, repopulate=ZONE_1)
    grown = apply_scenario(second, Scenario(levers=[{"kind": "grow", "percent": 50}]))
    run = synthesize(village, tmp_path / "run", base=grown, repopulate=ZONE_1 | {"mode": "add"})
    assert sorted(run.record.inputs) == sorted(first.record.inputs)
    assert_repeats(run, tmp_path)
    assert not exit_code(
        "synthesize", "--study", tmp_path / "bundle/study.toml", "--out", tmp_path / "typed"
    )
    assert (tmp_path / "typed/persons.csv").read_text() == (run.folder / "persons.csv").read_text()


def test_a_file_that_was_edited_after_the_base_is_kept_both_ways(village, tmp_path):
    base, cars = synthesize(village), village.controls[0].file
    cars.write_text(cars.read_text().replace("01,0,2", "01,0,4"))
    assert_repeats(synthesize(village, tmp_path / "run", base=base, repopulate=ZONE_1), tmp_path)


def test_a_base_that_is_given_takes_the_place_of_the_studys_own(village, tmp_path):
    run = synthesize(village, base=synthesize(village), repopulate=ZONE_1)
    other = synthesize(run.study, base=synthesize(village, seed=7))
    assert (run.study.base.seed, other.study.base.seed, other.study.base.base) == (1, 7, None)


def test_an_error_in_the_base_says_so(village):
    with pytest.raises(InputError, match="base run's study"):
        synthesize(village.updated(base=village.updated(method="guess")))


def stopped(method, out, progress, **training):
    if method_named(method).missing:
        pytest.skip(f"{method} is not installed")
    training = {"epochs": 12, "device": "cpu"} | training
    return synthesize(
        None, out, persons=PERSONS, size=300, method=method, training=training, progress=progress
    )


@pytest.mark.parametrize("method", ["autoregressive", "ctgan", "tvae"])
def test_a_training_that_was_stopped_stops_there_again(method, tmp_path):
    run = stopped(method, tmp_path / "run", Stopping(2), epochs=500)
    again = assert_repeats(run, tmp_path)
    assert again.record.curves == run.record.curves
    assert any("stopped early" in problem.cause for problem in again.record.problems)


@pytest.mark.parametrize("model", [1, 2])
def test_either_model_of_a_top_up_stops_there_again(model, tmp_path):
    ages = pd.DataFrame({"age": ["young", "old"], "count": [70, 30]})
    run = stopped("wgan", tmp_path / "run", Stopping(5, model), balancing="top-up", marginals=ages)
    assert run.study.training.stop.steps == 5
    assert_repeats(run, tmp_path)


def test_a_stop_is_about_its_own_model_alone(tmp_path):
    run, models = stopped("wgan", tmp_path / "run", Stopping(3)), tmp_path / "models"
    synthesize(run.study, training={"stop": None}, models=models)
    assert_repeats(run, tmp_path, models=models)
    other = synthesize(run.study, training={"seed": 1})
    assert (other.study.training.stop, other.record.curves[-1]["epoch"]) == (None, 12)


def test_the_stop_of_a_base_does_not_reach_the_run_on_it(tmp_path):
    base = stopped("wgan", tmp_path / "base", Stopping(3))
    run = synthesize(
        base.study, tmp_path / "run", base=base, training={"seed": 1}, repopulate={"mode": "add"}
    )
    assert assert_repeats(run, tmp_path).record.curves[-1]["epoch"] == 12


def test_the_dashboard_runs_a_bundle_with_its_base(village, tmp_path):
    run = synthesize(village, tmp_path / "run", base=synthesize(village), seed=2, repopulate=ZONE_1)
    bundle = io.BytesIO(make_bundle(run.study))
    stored = Workspace().create(lambda into: open_bundle(bundle, "bundle.zip", into))
    assert ended(job := start(stored, stored.study)) == "done"
    assert (job.output / "persons.csv").read_text() == (run.folder / "persons.csv").read_text()
