"""What earlier versions stored still opens.

Each format-N.zip in workspaces/ is a whole workspace of the simulated village: a study, a resampled
run, a scenario and its run, a trained autoregressive model, and an evaluation of simulated towns.
format-1-years.zip has a run of two target years, and a scenario that doubles the second.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import popsynth
from popsynth import inputs
from popsynth.dashboard import workspace
from popsynth.dashboard.tasks import migration, synthesize
from popsynth.dashboard.tasks.scenario import Shelf
from popsynth.generators.methods import method_named
from popsynth.migration.evaluation import Evaluation
from popsynth.progress import Progress
from popsynth.run import Run
from tests.faults.village import ended

STORED = Path(__file__).parent / "workspaces"


@pytest.fixture(params=sorted(STORED.glob("format-?.zip")), ids=lambda file: file.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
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


def test_a_stored_model_is_not_trained_again(stored):
    before = list(stored.models.iterdir())
    run = popsynth.synthesize(stored.study, models=stored.models)
    assert (run.record.method, list(stored.models.iterdir())) == ("autoregressive", before)


def test_years_that_were_stored_as_a_level_open_as_years(tmp_path):
    shutil.unpack_archive(STORED / "format-1-years.zip", tmp_path)
    base, grown = Run.open(tmp_path / "base"), Run.open(tmp_path / "grown")
    repeated = popsynth.synthesize(grown.study)
    saved = Run.open(Run.open(grown.folder).save(tmp_path / "copy").folder)
    for run, sizes in (
        (base, [5, 7, 3, 5]),
        *((r, [5, 14, 4, 11]) for r in (grown, repeated, saved)),
    ):
        assert (run.schema.levels, run.schema.years) == (("zone", "district"), ("2030", "2040"))
        counted = run.households.astype({"zone": str}).value_counts(["zone", "year"]).sort_index()
        assert counted.tolist() == sizes
        assert run.fit.groupby(["zone", "year"], observed=True).achieved.sum().tolist() == sizes
        assert run.record.by_year()["2030"].households == sizes[0] + sizes[2]
        assert run.validate().grade in ("good", "fair")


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
