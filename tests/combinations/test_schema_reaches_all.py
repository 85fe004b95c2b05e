"""What is settled about an attribute holds in controls, levers, exports and stored runs alike."""

import numpy as np
import pandas as pd
import pytest

import popsynth
from popsynth import InputError, Run
from popsynth.export.formats import export
from popsynth.generators.coding import Coding, code_names
from popsynth.scenarios.apply import apply_scenario
from popsynth.study.scenario import Scenario

BANDS = ["0-17", "18-29", "30-64", "65+"]


def town(age="Altersgruppe", ages=BANDS, sexes=("f", "m"), **sample):
    cells = pd.MultiIndex.from_product([ages, sexes, ["yes", "no"]], names=[age, "SEX", "work"])
    totals = pd.DataFrame({"zone": ["A", "B"], "count": [4000, 4000]})
    persons = cells.to_frame(index=False).assign(income=30_000, cars=1)
    return popsynth.synthesize(persons=persons, controls=[totals], sample=sample)


def pulled(run, **lever):
    return apply_scenario(run, Scenario(levers=[lever]))


def movers(run, age, folder):
    (folder / "forecast.csv").write_text("place,forecast\nA,1000\n")
    moved = pulled(run, kind="migration", file=folder / "forecast.csv")
    gain = moved.persons[age].value_counts() - run.persons[age].value_counts()
    return gain.sort_index().tolist(), [problem.cause for problem in moved.record.problems]


def test_movers_are_young_whatever_the_age_is_called(tmp_path):
    expected, _ = movers(town("age"), "age", tmp_path)
    assert expected[1] > 5 * expected[3]
    assert movers(town(), "Altersgruppe", tmp_path)[0] == expected
    labels = dict(zip("1234", BANDS, strict=True))
    coded = town("V7", [1, 2, 3, 4], columns={"V7": {"role": "age", "labels": labels}})
    assert movers(Run.open(coded.save(tmp_path / "run").folder), "V7", tmp_path)[0] == expected


def test_movers_without_an_age_are_said_to_be(tmp_path):
    gains, causes = movers(town("V7"), "V7", tmp_path)
    assert gains == pytest.approx([250] * 4, abs=5)
    assert any("since the run has no age" in cause for cause in causes)


def test_a_lever_takes_every_label_that_a_control_takes():
    lever = {"kind": "share", "attribute": "sex", "categories": ["female"], "percent": 60}
    assert (pulled(town(), **lever).persons.SEX == "f").sum() == 4800
    labelled = town(sexes=(1, 2), columns={"SEX": {"labels": {1: "Male", 2: "Female"}}})
    assert (pulled(labelled, **lever).persons.SEX == "2").sum() == 4800
    with pytest.raises(InputError, match='no SEX "female"'):
        pulled(town(sexes=(1, 2)), **lever)


def test_the_export_goes_by_roles(tmp_path):
    run = town("V7", columns={"V7": {"role": "age"}})
    export(run, "activitysim", tmp_path)
    ages = pd.read_csv(tmp_path / "persons.csv").age
    assert (ages >= 65).sum() == (run.persons.V7 == "65+").sum() == 2000


def test_a_missing_code_is_in_no_range_and_no_mean():
    persons = pd.DataFrame({"age": [10] * 40 + [70] * 59 + [999]})
    ages = pd.DataFrame({"age": ["0-64", "65+"], "count": [500, 1200]})
    study = popsynth.Study(sample={"persons": persons}, controls=[ages])
    with pytest.raises(InputError, match="take in age 999") as error:
        popsynth.synthesize(study)
    run = popsynth.synthesize(error.value.problems[0].remedies[0].applied(study))
    assert run.persons.age.value_counts(dropna=False).to_dict() == {70: 1200, 10: 500}
    assert run.estimate(mean="age").estimate[0] == pytest.approx((500 * 10 + 1200 * 70) / 1700)


def test_words_in_a_declared_number_are_a_question():
    persons = pd.DataFrame({"hours": ["40", "20", "refused"]})
    study = popsynth.Study(
        sample={"persons": persons, "columns": {"hours": {"type": "integer"}}}, size=3
    )
    with pytest.raises(InputError, match="it holds refused") as caught:
        popsynth.synthesize(study)
    as_missing, as_words = (remedy.applied(study) for remedy in caught.value.problems[0].remedies)
    assert popsynth.synthesize(as_missing).persons.hours.sum() == 60
    assert set(popsynth.synthesize(as_words).persons.hours) == {"40", "20", "refused"}


def test_declared_codes_are_not_banded_for_a_model():
    persons = pd.DataFrame({"trade": np.arange(100)[::-1], "hours": np.arange(100)[::-1]})
    columns = {"trade": {"type": "category"}}
    sample = popsynth.synthesize(persons=persons, size=5, sample={"columns": columns}).sample
    coding = Coding.of(sample.persons, sample.weights, bands=10, unbanded=code_names(sample))
    assert coding.sizes_by_name == {"trade": 100, "hours": 10}
