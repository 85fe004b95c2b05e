"""Simulated files in the layouts of ACS PUMS and IPUMS, and a codebook of the planner's."""

import zipfile

import numpy as np
import pandas as pd
import pytest

import popsynth
from popsynth import InputError, Run, Study, inputs
from popsynth.export.formats import export
from popsynth.inputs.sample.read import read_sample
from popsynth.study.sections import SampleSettings
from popsynth.validation import Validation

HOMES = pd.DataFrame(
    {
        "SERIALNO": ["2023HU1", "2019HU2", "2023HU3", "2023GQ4", "2023GQ5"],
        "WGTP": [10, 10, 10, 0, 0],
        "NP": [1, 2, 1, 1, 1],
        "TYPEHUGQ": [1, 1, 1, 2, 3],
        "TEN": [1, 3, 4, None, None],
        "HINCP": [40_000, 45_000, 90_000, None, None],
        "RNTP": [None, 1000, None, None, None],
        "FS": [2, 2, 1, 1, 2],
        "ADJINC": [1_000_000, 1_200_000, 1_000_000, 1_000_000, 1_000_000],
        "ADJHSG": [1_000_000, 1_150_000, 1_000_000, 1_000_000, 1_000_000],
    }
)
PEOPLE = pd.DataFrame(
    {
        "SERIALNO": ["2023HU1", "2019HU2", "2019HU2", "2023HU3", "2023GQ4", "2023GQ5"],
        "PWGTP": 10,
        "AGEP": [70, 40, 9, 30, 88, 19],
        "SEX": [2, 1, 2, 1, 2, 1],
        "JWTRNS": [None, "02", None, "10", None, None],
    }
)
IPUMS = pd.DataFrame(
    [
        (2024, 1, 10, 1, 50_000, 9, 1, 10, 2, 70, 3),
        (2024, 2, 10, 5, 80_000, 2, 1, 12, 1, 40, 1),
        (2024, 2, 10, 5, 80_000, 2, 2, 11, 2, 9, 0),
        (2024, 3, 10, 3, 9_999_999, 0, 1, 10, 1, 88, 3),
    ],
    columns=[
        "YEAR",
        "SERIAL",
        "HHWT",
        "GQ",
        "HHINCOME",
        "VEHICLES",
        "PERNUM",
        "PERWT",
        "SEX",
        "AGE",
        "EMPSTAT",
    ],
)


def pums(**sample):
    return popsynth.synthesize(persons=PEOPLE, households=HOMES, size=30, sample=sample)


def test_pums_has_labels_adjusted_dollars_and_the_usual_few_attributes(tmp_path):
    run = pums().save(tmp_path / "run")
    for each in (run, Run.open(run.folder), popsynth.synthesize(run.study)):
        assert sorted(each.households.HINCP.unique()) == [40_000, 54_000, 90_000]
        assert set(each.schema.attributes) == {"AGEP", "SEX", "TYPEHUGQ", "NP", "TEN", "HINCP"}
        assert each.estimate(count="households", where="TEN = 'Rented'").estimate[0] == 10
    codebook = pd.read_csv(run.folder / "codebook.csv").set_index(["variable", "code"]).label
    assert codebook["TEN", 3] == "Rented"
    shares = Validation(run).against(unit="households").shares("TEN")
    assert shares.synthetic["Rented"] == pytest.approx(1 / 3)


def test_housing_costs_and_padded_codes():
    run = pums(attributes=["RNTP", "JWTRNS"])
    assert run.households.RNTP.max() == 1150
    assert run.schema["JWTRNS"].labels == {"02": "Bus", "10": "Walked"}


def test_dollars_are_never_adjusted_twice_or_against_the_planners_will():
    own = pums(compute={"income": "HINCP * ADJINC / 1e6"}).households
    assert (own.income.max(), sorted(own.income.unique())[1]) == (90_000, 54_000)
    steps = pums(compute={"factor": "ADJINC / 1e6", "income": "HINCP * factor"}).households
    assert sorted(steps.income.unique())[1] == 54_000
    assert 54_000 in set(pums(compute={"other": "NP * ADJINC"}).households.HINCP)
    assert 45_000 in set(pums(recognize=False).households.HINCP)


def test_a_table_may_use_the_names_that_census_tables_do():
    tenure = pd.DataFrame({"zone": ["a"], "owner_occupied": [7], "Renter occupied": [20]})
    sexes = pd.DataFrame({"zone": "a", "Sex": ["Male", "Female"], "count": [30, 30]})
    run = popsynth.synthesize(persons=PEOPLE, households=HOMES, controls=[tenure, sexes])
    assert (run.households.TEN == "1").sum() == 7
    assert (run.persons.SEX == "1").sum() == 30


def test_residents_of_group_quarters_keep_their_type_and_their_own_attributes(tmp_path):
    run = Run.open(pums(attributes=["AGEP", "FS", "TEN"]).save(tmp_path).folder)
    residents = run.persons[run.persons.household_id.isna()]
    kinds = residents[["AGEP", "TYPEHUGQ", "person_FS"]].astype(int).value_counts().to_dict()
    assert kinds == {(88, 2, 1): 10, (19, 3, 2): 10}
    assert run.persons.person_FS.count() == 20


def test_a_zip_in_parts_is_one_table(tmp_path):
    for unit, table in (("h", HOMES), ("p", PEOPLE)):
        with zipfile.ZipFile(tmp_path / f"{unit}.zip", "w") as archive:
            archive.writestr(f"psam_{unit}usa.csv", table[:2].to_csv(index=False))
            archive.writestr(f"psam_{unit}usb.csv", table[2:].to_csv(index=False))
    run = popsynth.synthesize(persons=tmp_path / "p.zip", households=tmp_path / "h.zip", size=30)
    assert sorted(run.persons.AGEP) == sorted(pums().persons.AGEP)


def test_a_study_of_format_1_keeps_every_column(tmp_path):
    HOMES.to_csv(tmp_path / "h.csv", index=False)
    PEOPLE.to_csv(tmp_path / "p.csv", index=False)
    text = 'format_version = 1\nsize = 30\n[sample]\npersons = "p.csv"\nhouseholds = "h.csv"'
    (tmp_path / "study.toml").write_text(text)
    assert {"FS", "RNTP", "JWTRNS"} < set(
        popsynth.synthesize(tmp_path / "study.toml").schema.attributes
    )


def test_ipums_has_households_and_no_codes_among_its_numbers(tmp_path):
    run = popsynth.synthesize(persons=IPUMS, size=20)
    assert run.households.value_counts(["HHINCOME", "VEHICLES"]).to_dict() == {
        (50_000, 0): 10,
        (80_000, 2): 10,
    }
    assert set(run.persons.query("household_id.isna()").GQ) == {"3"}
    export(run, "activitysim", tmp_path)
    written = pd.read_csv(tmp_path / "households.csv")
    assert (written.income.max(), written.auto_ownership.max()) == (80_000, 2)


def test_ipums_with_labels_for_codes_still_has_its_group_quarters():
    labels = {1: "Households under 1970 definition", 3: "Group quarters--Institutions"}
    run = popsynth.synthesize(persons=IPUMS.assign(GQ=IPUMS.GQ.map(labels)), size=20)
    assert set(run.persons.query("household_id.isna()").GQ) == {"3"}


def test_ipums_of_two_years_is_pooled_in_one_years_dollars_or_asked_about():
    both = pd.concat([IPUMS.assign(YEAR=2020), IPUMS])
    study = Study(sample={"persons": both}, size=20)
    (asked,) = (problem for problem in inputs.check(study) if problem.severity == "error")
    pools = [inputs.load(answer.applied(study)).sample for answer in asked.remedies]
    assert [(len(pool), pool.weights.sum()) for pool in pools] == [(3, 30), (3, 30), (6, 30)]
    indexed = both.assign(CPI99=np.where(both.YEAR == 2020, 0.6, 0.5))
    incomes = popsynth.synthesize(persons=indexed, size=20).households.HHINCOME
    assert sorted(incomes.unique()) == [50_000, 60_000, 80_000, 96_000]


def test_the_planners_codebook_fills_the_schema():
    persons = pd.DataFrame({"V1": [1, 2, 2, 9], "V2": [30, 40, 999, 50]})
    rows = [("v1", 1, "Owner", "", ""), ("", 2, "Tenant", "", ""), ("", 9, "Refused", "yes", "")]
    rows += [("V2", 999, "", "x", "Age"), ("V3", 1, "Absent", "", "")]
    codebook = pd.DataFrame(rows, columns=["Variable", "Value", "Label", "Missing", "Role"])
    own = {"V1": {"labels": {1: "Owner-occupier"}}}
    schema = read_sample(
        SampleSettings(persons=persons, codebook=codebook, columns=own)
    ).pool.schema
    assert list(map(schema["V1"].label_of, schema["V1"].categories)) == [
        "Owner-occupier",
        "Tenant",
        "(missing)",
    ]
    assert (schema["V2"].role, np.nanmax(schema["V2"].numbers)) == ("age", 50)
    with pytest.raises(InputError, match="needs the columns variable, code and label"):
        read_sample(SampleSettings(persons=persons, codebook=persons))
