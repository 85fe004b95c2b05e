"""Compare's answer: what decides it, what is a tie, and what it is judged on."""

import json

import numpy as np
import pandas as pd
import pytest

from popsynth.cli import main
from popsynth.core.metrics.fidelity import srmse
from popsynth.errors import InputError
from popsynth.pipeline import synthesize
from popsynth.plots import shap
from popsynth.progress import Progress
from popsynth.study.references import ReferenceSettings
from popsynth.validation import Validation, method_scores, ranking_scores, trials
from popsynth.validation.classifier import ClassifierResult
from popsynth.validation.ranking_scores import Score
from popsynth.validation.recommendation import CONTROLS, RECALL, TABLES, Ranking, recommend
from tests.validation.town import WORKING, halved, with_slots


def judged(runs, file):
    validations = {title: Validation(run) for title, run in runs.items()}
    choice = ReferenceSettings(file=file)
    return recommend(validations, choice)


@pytest.mark.parametrize(
    ("errors", "recalls", "grades", "best", "words"),
    [
        ((0.1, 0.2), (0.5, 0.9), "good good", ["resample"], "cross-tables (0.100 against 0.200)"),
        ((0.1, 0.101), (0.5, 0.9), "good fair", ["wgan"], "people (90.0% against 50.0%)"),
        ((0.1, 0.101), (0.5, 0.9), "good poor", ["resample"], "is not graded Poor"),
        ((0.1, 0.2), (0.5, 0.9), "poor good", ["resample"], "but the grade is Poor"),
        ((0.1, 0.101), (0.5, 0.51), "good good", ["resample", "wgan"], "It is a tie"),
    ],
)
def test_accuracy_decides_before_variety(errors, recalls, grades, best, words):
    def by_run(values):
        return dict(zip("ab", values, strict=True))

    figures = {TABLES: errors, RECALL: recalls, CONTROLS: (0, 0)}
    scores = {measure: by_run(map(Score, values)) for measure, values in figures.items()}
    found = Ranking(by_run(["resample", "wgan"]), by_run(grades.split()), scores, "a survey")
    assert found.best == best
    assert words in found.sentence


@pytest.mark.parametrize("reference", ["survey_2030", "truth", "actual"])
def test_seeds_tie_and_a_spoiled_run_loses(run, files, reference):
    runs = {"spoiled": with_slots(run, halved(run, "WORK", WORKING)), "0": run}
    runs |= {str(seed): synthesize(run.study, seed=seed) for seed in (1, 2)}
    found = judged(runs, files / f"{reference}.csv")
    assert found.sentence.startswith("It is a tie between “0”, “1” and “2”")
    assert ["★" in cell for cell in found.table().iloc[:, 2]] == [False, True, True, True]


def test_the_error_is_the_usual_srmse(run, files):
    comparison = Validation(run).against(ReferenceSettings(file=files / "survey_2030.csv"))
    (score,) = ranking_scores.table_errors([comparison])
    assert score.value == pytest.approx(srmse(comparison.actual, comparison.synthetic, 3))


def test_runs_of_any_size_share_their_sets_of_attributes(run, monkeypatch):
    runs = {"few": Validation(run), "many": Validation(run)}
    for module in (method_scores, method_scores.scores):
        monkeypatch.setattr(module, "most_sets", lambda c: 2 if c is runs["few"].against() else 3)
    table = method_scores.method_scores(runs, "sample")
    (row,) = table[table["Measure"].str.contains("3-way")].itertuples()
    assert row.few == row.many


def test_no_trial_sees_a_held_out_record(run):
    held = set(trials.held_out({"run": Validation(run)}).pool.donors)
    assert len(held) == pytest.approx(600, abs=60)
    for study in (run.study, run.study.updated(method="fbs-co", seed=5)):
        trial = trials.make_trial(study, Progress())
        assert set(trial.pool.donors) == set(run.sample.donors) - held
        assert trial.record.persons == run.record.persons


def test_runs_of_different_samples_have_no_trials(run):
    other = with_slots(run, run.population.slots)
    other.sample = run.sample.take(np.arange(100))
    with pytest.raises(InputError, match="different samples"):
        trials.held_out({"run": Validation(run), "other": Validation(other)})


def test_json_is_all_that_is_printed(run, files, tmp_path, capsys):
    def answer(*arguments):
        with pytest.raises(SystemExit, match="0"):
            main(["compare", *map(str, arguments), "--json"])
        return json.loads(capsys.readouterr().out)

    other = synthesize(run.study, tmp_path / "other", method="fbs-co").folder
    found = answer(run.folder, other)
    assert "resample" in found["best"]
    assert "held-out sample records" in found["judged_on"]
    assert [each["method"] for each in found["runs"]] == ["resample", "fbs-co"]
    found = answer(run.folder, other, "--reference", files / "actual.csv")
    assert found["judged_on"] == "actual.csv"
    assert answer(run.folder)["best"] == ["resample"]


def test_only_ordered_categories_are_coloured_from_low_to_high():
    found = ClassifierResult(
        accuracy=0.5,
        margin=0,
        shap={"age": [-2, 2], "job": [-1, 1]},
        codes={"age": [0, 1], "job": [0, 1]},
        labels={"age": ["young", "old"], "job": ["cook", "nurse"]},
        ordered=["age"],
    )
    age, job = shap.beeswarm(*found.frames(), unit="log odds").data
    assert pd.Series(age.marker.color).tolist() == [0.5, 1]
    assert isinstance(job.marker.color, str)
    assert list(job.text) == ["cook", "nurse"]
