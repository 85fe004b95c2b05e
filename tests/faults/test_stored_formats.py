"""What earlier versions stored still opens.

Each zip in workspaces/ is a whole workspace of the simulated village: a study, a resampled run, a
scenario and its run, a trained autoregressive model, and an evaluation of simulated towns.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from popsynth import inputs
from popsynth.dashboard import workspace
from popsynth.dashboard.tasks import migration, synthesize
from popsynth.dashboard.tasks.scenario import Shelf
from popsynth.generators.methods import method_named
from popsynth.migration.evaluation import Evaluation
from popsynth.progress import Progress
from popsynth.run import Run
from tests.faults.village import ended


@pytest.fixture(params=range(1, workspace.FORMAT_VERSION + 1))
def stored(request, tmp_path):
    shutil.unpack_archive(
        Path(__file__).parent / f"workspaces/format-{request.param}.zip", tmp_path
    )
    (only,) = workspace.Workspace(home=tmp_path).studies()
    return only


def test_the_runs_open_and_the_scenario_runs_again(stored):
    grown, base = synthesize.finished(stored)
    for job, households in ((base, 8), (grown, 16)):
        run = Run.open(job.output)
        rows = pd.concat(batch.persons for batch in run.population.batches())
        written = pd.read_csv(job.output / "persons.csv", dtype=str)
        assert rows.astype(str).to_numpy().tolist() == written.to_numpy().tolist()
        assert run.fit.query("table == 'cars'")["achieved"].sum() == households
        assert (job.status, run.study.name) == ("done", "Village")
    shelf = Shelf(base)
    (scenario,) = map(shelf.load, shelf.ids())
    assert shelf.result(scenario) == grown
    again = shelf.start(scenario)
    assert ended(again) == "done"
    assert Run.open(again.output).record.households == 16


def test_the_study_is_read_and_its_model_draws(stored):
    study, (folder,) = stored.study, stored.models.iterdir()
    sample = inputs.load(study).whole_sample
    model = (
        method_named(study.method).load_generator().load(folder, sample, study.generator_settings)
    )
    drawn = model.draw(20, area=None, conditions={}, seed=0, progress=Progress())
    assert (len(drawn), drawn.attributes) == (20, sample.attributes)


def test_the_migration_models_give_the_stored_forecasts(stored):
    assert migration.draft(stored).table.is_file()
    output = migration.latest_finished(stored).output
    evaluation = Evaluation.open(output)
    # The mean size of this model's predictions, as the version that stored it gave them.
    predicted = evaluation.forecasters["learnt"].predict(evaluation.features)
    assert abs(predicted).mean() == pytest.approx(68.66, abs=0.01)
    forecasts = evaluation.forecasts["forecast"].tolist()
    assert len(forecasts) == 20
    assert forecasts == pytest.approx(pd.read_csv(output / "forecasts.csv")["forecast"], abs=0.01)
