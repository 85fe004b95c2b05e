import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from popsynth.pipeline import synthesize
from popsynth.study import Study
from popsynth.study.references import ReferenceSettings
from popsynth.validation import Validation, scores
from popsynth.validation.cells import joint_cells
from tests.validation.town import HEALTH, IDLE, RARE, ZONES, people, with_slots


def against(run, file, **settings):
    return Validation(run).against(ReferenceSettings(file=file, **settings))


def written(run):
    return pd.read_csv(run.folder / "persons.csv", dtype=str)


def figures(table):
    return table.set_index("Measure")["Population"]


def test_tvc_and_adherence_equal_sdmetrics(run, tmp_path):
    from sdmetrics.single_column import CategoryAdherence, TVComplement

    survey = people(9, 5000).drop(columns="zone")
    survey[survey[HEALTH] != RARE].to_csv(tmp_path / "survey.csv", index=False)
    real, made = pd.read_csv(tmp_path / "survey.csv"), written(run)
    found = scores.attribute_scores(against(run, tmp_path / "survey.csv")).set_index("Attribute")
    for name, row in found.iterrows():
        assert row["TVC"] == pytest.approx(TVComplement.compute(real[name], made[name]), abs=1e-9)
        adherence = CategoryAdherence.compute(real[name], made[name])
        assert row["Adherence"] == pytest.approx(adherence, abs=1e-9)
        assert row["Missing, actual (%)"] == pytest.approx(100 * real[name].isna().mean())
    assert found.loc[HEALTH, "Adherence"] < 0.99


def test_a_household_run_scores_as_the_scorer_says(families, shared):
    case, scorer = shared / "cases" / "families", runpy.run_path(shared / "tools" / "score.py")
    comparison = against(families, case / "truth_persons.parquet")
    truth, made, sample = (
        scorer["read"](*where)
        for where in ((case, "truth_persons"), (families.folder, "persons"), (case, "persons"))
    )
    names, found = comparison.attributes, figures(scores.joint_scores(comparison))
    for k in (1, 2, 3):
        assert found[f"SRMSE, {k}-way"] == pytest.approx(scorer["srmse"](truth, made, names, k))
    expected = scorer["coverage"](truth, made, sample, names)
    found = figures(scores.combination_scores(comparison))
    assert found["Precision"] == pytest.approx(expected["precision"])
    assert found["Recall"] == pytest.approx(expected["recall"])
    homes = pd.read_csv(families.folder / "households.csv")
    assert found["Most copies of one donor"] == homes["sample_id"].value_counts().max()


def test_zone_counts_and_shares_are_those_of_the_rows(run, files):
    comparison, truth = against(run, files / "truth.csv"), pd.read_csv(files / "truth.csv")
    counts = comparison.by_zone("WORK")
    for found, rows in ((counts.actual, truth), (counts.synthetic, written(run))):
        expected = pd.crosstab(rows["zone"], rows["WORK"])
        assert found == pytest.approx(
            expected.loc[list(counts.zones), counts.categories].to_numpy()
        )
    shares = comparison.shares("WORK", "zone", counts.zones.index(ZONES[5]))
    assert shares.loc[IDLE, "actual"] == pytest.approx(
        (truth[truth["zone"] == ZONES[5]]["WORK"] == IDLE).mean()
    )


def test_the_cell_that_is_most_off_is_named_first(run):
    persons, slots = run.sample.persons, run.population.slots.copy()
    wanted = (persons["WORK"] == IDLE) & (persons["SEX"] == "f") & (persons["AGE"] == "65+")
    slots[::20] = np.resize(np.flatnonzero(wanted), len(slots[::20]))
    comparison = Validation(with_slots(run, slots)).against("reweighted")
    worst = joint_cells(comparison, 3).outliers().iloc[0]
    assert worst["Cell"] == f"AGE = 65+, SEX = f, WORK = {IDLE}"
    errors = scores.pair_errors(comparison)
    assert errors.loc["AGE", "WORK"] > errors.loc["SEX", HEALTH]


def test_numbers_are_banded_but_copies_are_judged_on_exact_values(tmp_path):
    random = np.random.default_rng(0)
    incomes = random.permutation(np.arange(1000, 1400))
    pd.DataFrame({"income": np.tile(incomes, 2), "even": np.tile(incomes % 2, 2)}).to_csv(
        tmp_path / "persons.csv", index=False
    )
    study = Study().updated(sample={"persons": tmp_path / "persons.csv"}, size=1600)
    run = synthesize(study, tmp_path / "run")
    persons = run.sample.persons.copy()
    persons.loc[:199, "even"] = persons["even"][:200].map({"0": "1", "1": "0"}).astype(str)
    generated = replace(run.sample, persons=persons, donors=None)
    comparison = Validation(with_slots(run, run.population.slots, generated)).against()
    labels = comparison.groupings["income"].labels
    assert (len(labels), labels[0], labels[-1]) == (24, "1000 to 1016", "1383 to 1399")
    assert scores.copied_share(comparison) == pytest.approx(0.75)
