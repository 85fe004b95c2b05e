"""With no sample, the people are those of maximum entropy, which is known in closed form."""

import pandas as pd
import pytest

import popsynth
from popsynth import InputError, InputWarning, Run, inputs
from popsynth.export.formats import export
from popsynth.export.report import write_report
from popsynth.scenarios.apply import apply_scenario
from popsynth.study.scenario import Scenario


def table(names, counts):
    rows = [(*key, count) for key, count in counts.items()]
    return pd.DataFrame(rows, columns=[*names.split(), "count"]).assign(zone="A")


AGE_SEX = table(
    "age sex",
    {("0-15", "f"): 1000, ("0-15", "m"): 1000, ("16+", "f"): 6000, ("16+", "m"): 2000},
)
SEX_TENURE = table(
    "Gender tenure",
    {
        ("Female", "own"): 3500,
        ("Female", "rent"): 3500,
        ("Male", "own"): 600,
        ("Male", "rent"): 2400,
    },
)


def test_attributes_that_no_table_links_are_independent_and_said_to_be(tmp_path):
    with pytest.warns(InputWarning, match="No table links age and tenure"):
        run = popsynth.synthesize(controls=[AGE_SEX, SEX_TENURE])
    assert run.persons.columns.tolist() == ["person_id", "zone", "age", "sex", "tenure"]
    # n(age, sex, tenure) = n(age, sex) * n(sex, tenure) / n(sex)
    owners = run.persons.query("tenure == 'own'").value_counts(["age", "sex"]).sort_index()
    assert owners.tolist() == pytest.approx([500, 200, 3000, 400], abs=2)

    saved = Run.open(run.save(tmp_path / "run").folder)
    pd.testing.assert_frame_equal(popsynth.synthesize(saved.study).persons, run.persons)
    assert saved.validate().grade == "good"
    assert "No table links" in write_report(saved).read_text(encoding="utf-8")
    export(saved, "excel", tmp_path / "excel")
    grown = apply_scenario(saved, Scenario(levers=[{"kind": "grow", "percent": 10}]))
    assert len(grown.persons) == 11_000


def test_bands_are_cut_to_fit_and_those_whom_a_table_leaves_out_have_no_value():
    work = table(
        "age work",
        {("16-64", "yes"): 4000, ("16-64", "no"): 2000, ("65+", "yes"): 100, ("65+", "no"): 1900},
    )
    run = popsynth.synthesize(controls=[AGE_SEX, work])
    persons = run.persons
    assert (run.record.control_error, len(persons)) == (0, 10_000)
    assert persons.age.cat.categories.tolist() == ["0-15", "16-64", "65+"]
    assert (persons.work.isna() == (persons.age == "0-15")).all()


def test_what_needs_a_sample_is_refused():
    with pytest.raises(InputError, match="only persons can be made"):
        popsynth.synthesize(controls={"ages": AGE_SEX, "Households by tenure": SEX_TENURE})
    with pytest.raises(InputError, match="no sample to weight or to learn from"):
        popsynth.synthesize(controls=[AGE_SEX], method="autoregressive")


def test_tables_side_by_side_are_not_added_up():
    heads = ["zone", "male", "female", "age_0_17", "age_18_64", "age_65p"]
    wide = pd.DataFrame(
        [["A", 210, 190, 100, 230, 70], ["B", 310, 290, 180, 340, 80]], columns=heads
    )
    study = popsynth.Study().updated(controls=[{"file": wide}])
    (asked,) = (problem for problem in inputs.check(study) if problem.severity == "error")
    with pytest.warns(InputWarning):
        persons = popsynth.synthesize(asked.remedies[0].applied(study)).persons
    assert (len(persons), (persons.sex == "male").sum(), persons.age.nunique()) == (1000, 520, 3)
    with pytest.raises(InputError, match="only persons can be made"):
        popsynth.synthesize(
            controls=[pd.DataFrame({"taz": [1, 2], "pop": [50, 60], "hh": [20, 25]})]
        )
