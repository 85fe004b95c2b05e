import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from popsynth.cli import main
from popsynth.demo.migration import simulated_panel
from popsynth.errors import CancelledError, InputError
from popsynth.migration import summary, whatif
from popsynth.migration.cross_validation import place_folds, with_auxiliary, year_folds
from popsynth.migration.evaluate import evaluate
from popsynth.migration.evaluation import Evaluation
from popsynth.migration.names import NAIVE
from popsynth.migration.reading import read_panel
from popsynth.migration.settings import Settings
from popsynth.progress import Progress

TARGET = "net migration next year"


def test_scores_are_those_of_the_predictions(evaluation):
    scores = evaluation.scores.set_index(["model", "split"])
    for split, rows in evaluation.predictions.groupby("split", observed=True):
        found, inflow = scores.loc["chosen", split], rows["actual"] > 0
        assert found.mae == pytest.approx(metrics.mean_absolute_error(rows.actual, rows.forecast))
        assert found.auc == pytest.approx(metrics.roc_auc_score(inflow, rows.forecast))
        assert found.f1 == pytest.approx(metrics.f1_score(inflow, rows.forecast > 0))
        assert found.coverage == rows.actual.between(rows.low, rows.high).mean()
        assert found.skill
    years = evaluation.predictions.groupby("split", observed=True)["year"]
    assert years.size().to_dict() == {"place": 120 * 5, "year": 120 * 2}
    assert years.min()["year"] == 2023


def test_a_held_out_target_changes_no_forecast_of_its_row(settings_for):
    # Without a current column, the changed target also enters its place's and region's history.
    towns = simulated_panel(18).query("2020 < year < 2025").drop(columns="net migration")
    row = towns.index[towns["year"] == 2023][4]
    changed = towns.copy()
    changed.loc[row, TARGET] = 50_000
    before, after = (evaluate(settings_for(table)).held_out for table in (towns, changed))
    own = (before["place"] == towns["town"][row]) & (before["year"] == 2023)
    assert set(before["split"][own]) == {"place", "year"}
    assert (after["actual"][own] == 50_000).all()
    made = ["model", "made_by", "forecast", "reach"]
    assert before[own][made].to_dict("list") == after[own][made].to_dict("list")
    assert not np.allclose(before["forecast"][~own], after["forecast"][~own])


def test_no_fold_learns_from_what_it_tests(settings_for):
    towns = simulated_panel(45)
    larger = towns["year"] % 2 == 1
    panel = read_panel(settings_for(towns[~larger], towns[larger]))
    rows = panel.rows
    for trial in place_folds(panel, 0):
        for fold in (trial.fold, *trial.inner):
            seen = rows[with_auxiliary(panel, fold.train)]
            assert seen["auxiliary"].any()
            assert set(seen["place"]).isdisjoint(rows["place"][fold.test | trial.fold.test])
    (trial,) = year_folds(panel)
    for fold in (trial.fold, *trial.inner):
        assert rows["year"][with_auxiliary(panel, fold.train)].max() < rows["year"][fold.test].min()
    assert not any((fold.test & trial.fold.test).any() for fold in trial.inner)


def test_a_shuffled_target_shows_no_skill(settings_for):
    towns = simulated_panel(60).query("2019 < year < 2025")
    # With most places shrinking, a model could beat zero without knowing anything about them.
    target = np.random.default_rng(0).permutation(towns[TARGET]) - 100
    found = evaluate(settings_for(towns.assign(**{TARGET: target}), repeats=2))
    for split in ("place", "year"):
        assert summary.verdict(found, split).text.startswith("No skill shown")
    assert set(found.forecasts["model"]) == {"typical_value"}
    assert summary.leaderboard(found, "place")["mae_sd"]["pooled"] > 0


def test_small_and_large_places_get_their_own_models(settings_for):
    towns = simulated_panel(60).query("year > 2021").copy()
    large = towns.groupby("town")["population"].transform("first") > 12_000
    towns.loc[large, "population"] *= 100
    towns.loc[large, [TARGET, "net migration"]] = 900
    towns.loc[~large, [TARGET, "net migration"]] -= 300
    found = evaluate(settings_for(towns, current="", exclude=["net migration"]))
    sizes = found.forecasters["chosen"].entries
    assert list(sizes) == ["small", "large"]
    assert sizes["large"].calibration != sizes["small"].calibration
    board = summary.leaderboard(found, "place", "large")
    assert board["mae"]["linear_real"] == pytest.approx(0, abs=1e-6)
    assert board["rows"]["chosen"] == large.sum()


def test_shap_adds_up_to_the_what_if(evaluation):
    row = whatif.row_of(evaluation, "ASHFORD")
    plain = whatif.what_if(evaluation, row, {})
    assert plain.forecast == pytest.approx(evaluation.forecasts["forecast"][row])
    assert (plain.change, plain.notices) == (0, [])
    few, many = (whatif.what_if(evaluation, row, {"New homes per 1000": n}) for n in (2, 99))
    assert many.forecast > few.forecast
    assert many.shap["new homes per 1000"] > 0 > few.shap["new homes per 1000"]
    assert "outside the training range" in str(many.notices[0])
    for answer in (plain, few, many):
        assert answer.base + answer.shap.sum() == pytest.approx(answer.forecast)
        assert answer.low < answer.forecast < answer.high
    with pytest.raises(InputError, match=r'(?s)no indicator "jobs".*population cannot be 0'):
        whatif.what_if(evaluation, row, {"jobs": 1, "population": 0})


def test_a_table_of_nothing_but_the_target(settings_for):
    towns = simulated_panel(6).query("2021 < year < 2025")[["town", "year", TARGET]]
    found = evaluate(settings_for(towns))
    assert "No column is given as the population" in str(found.panel.problems[0])
    answer = whatif.what_if(found, whatif.row_of(found, "Ashby"), {}, view="learnt")
    assert list(answer.shap.index) == ["Own past migration"]


def test_a_saved_evaluation_forecasts_the_same(evaluation, tmp_path):
    evaluation.save(tmp_path)
    evaluation.save(tmp_path)
    opened = Evaluation.open(tmp_path)
    pd.testing.assert_frame_equal(opened.forecasts, evaluation.forecasts)
    pd.testing.assert_frame_equal(opened.shap, evaluation.shap)
    record = json.loads((tmp_path / "evaluation.json").read_text())
    (tmp_path / "evaluation.json").write_text(json.dumps(record | {"format_version": 2}))
    with pytest.raises(InputError, match="format 2"):
        Evaluation.open(tmp_path)


def test_a_planners_file_is_not_overwritten(evaluation, tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(InputError, match="would overwrite"):
        evaluation.save(tmp_path)
    assert (tmp_path / "scores.csv").read_text() == "mine"


def test_cancel(evaluation):
    progress = Progress()
    progress.cancel()
    with pytest.raises(CancelledError):
        evaluate(evaluation.panel.settings, progress=progress)


def run(*arguments):
    with pytest.raises(SystemExit) as ending:
        main(["migration", *map(str, arguments)])
    return ending.value.code


def test_the_small_towns_from_the_command_line(shared, tmp_path, capsys):
    table, out = shared / "data/migration/small_towns_natural_units.csv", tmp_path / "out"
    flags = ["--table", table, "--place", "town", "--year", "year", "--target", "saldo"]
    assert run("evaluate", *flags, "--folds", 1, "--out", out) == 2
    assert run("evaluate", *flags, "--out", out) == 0
    assert "No skill shown" in capsys.readouterr().out
    mae = pd.read_csv(out / "scores.csv").query("split == 'place'").set_index("model")["mae"]
    assert mae["zero"] == pytest.approx(pd.read_csv(table)["saldo"].abs().mean())
    assert mae["chosen"] <= 1.05 * mae[list(NAIVE)].min()
    assert (pd.read_csv(out / "predictions.csv")["split"] == "place").sum() == 48
    change = ["--place", "azov", "--set", "invests=900", "--out", tmp_path / "azov.csv"]
    assert run("forecast", out, *change) == 0
    assert "outside the training range" in capsys.readouterr().err
    assert list(pd.read_csv(tmp_path / "azov.csv")["migration_year"]) == [2019]
    assert run("forecast", tmp_path) == 2


def test_the_small_counties(shared, tmp_path):
    counties = pd.read_csv(shared / "data/migration/us_county_migration.csv", dtype={"fips": str})
    counties.query("population < 50_000").to_csv(tmp_path / "counties.csv", index=False)
    settings = Settings(
        table=tmp_path / "counties.csv",
        place="fips",
        year="year",
        target="net_migration_next_year",
        exclude=["labor_force", "unemployment_rate", "employment_growth_pct"],
        folds=3,
    )
    board = summary.leaderboard(evaluate(settings), "year")
    assert board["rows"]["chosen"] == 4_310
    assert list(board["mae"][["zero", "last_value"]].round(1)) == [138.8, 109.1]
    assert board["mae"]["chosen"] <= 90
    assert 0.75 <= board["coverage"]["chosen"] <= 0.85
