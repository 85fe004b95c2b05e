from benchmarks.harness import score
from popsynth.pipeline import synthesize
from popsynth.study import Study


def test_households_are_close_to_the_true_ones_by_the_independent_scorer(shared, tmp_path):
    case = shared / "cases/families"
    study = Study(
        method="autoregressive",
        sample={name: case / f"{name}.csv" for name in ("households", "persons")},
        controls=[
            {"file": case / f"{name}.csv"} for name in ("size", "income", "tenure", "age_sex")
        ],
    )
    scores = score(case, synthesize(study, tmp_path / "run").folder)
    assert scores["household_recall"] >= 0.40
    assert scores["household_precision"] >= 0.42
    assert scores["household_srmse_2"] <= 0.057  # Seeds give 0.051 to 0.056.
    assert scores["household_impossible"] <= 0.002
    assert scores["control_error"] <= 4
    assert scores["wrong_size_households"] == 0
