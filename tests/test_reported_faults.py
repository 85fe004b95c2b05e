"""The shared inputs that were once read wrongly give their right results."""

import pandas as pd
import pytest

import popsynth
from popsynth import Study, inputs
from popsynth.tables.marginals import read_marginals


def made(folder, table, answer=None, **sample):
    files = {unit: folder / name for unit, name in ({"persons": "persons.csv"} | sample).items()}
    study = Study(sample=files, controls=[folder / table])
    if answer:
        remedies = (own for problem in inputs.check(study) for own in problem.remedies)
        study = next(own for own in remedies if own.label == answer).applied(study)
    return popsynth.synthesize(study)


@pytest.mark.parametrize(
    ("folder", "table", "answer", "by", "counts"),
    [
        ("zone-taken-for-subtotal", "age.csv", None, None, [9, 8101]),
        ("category-columns-taken-for-zones", "age_marital.csv", None, "marital", [930, 520, 197]),
        ("shared-end-with-above", "age.csv", None, None, [1, 1000]),
        ("income-bands-in-thousands", "income.csv", "They are in thousands", None, [1, 770]),
        (
            "zone-column-also-in-sample",
            "sex.csv",
            "They are zones",
            "neighb_code",
            [84, 136, 53, 107],
        ),
        ("rows-without-zone-column", "age.csv", None, None, [3, 1934]),
        ("variable-over-category-header", "marginals.csv", None, None, [3, 398]),
        ("name-colon-value-heads", "wards.csv", None, None, [3, 857]),
    ],
)
def test_tables(shared, folder, table, answer, by, counts):
    run = made(shared / "faults/tables" / folder, table, answer)
    sizes = [run.record.zones, run.record.persons]
    assert (run.persons[by].value_counts(sort=False).tolist() if by else sizes) == counts
    assert run.record.control_error == 0


def test_no_child_works(shared):
    run = made(shared / "faults/tables/frequency-column-ignored", "age.csv", persons="seed.csv")
    assert run.estimate(where="age = 'child' and status = 'working'").estimate[0] == 0


@pytest.mark.parametrize(
    ("file", "zones", "total"),
    [
        ("tables/stepped-header-loses-zones/blocks.csv", 36, 6568),
        ("tables/japanese-year-column-counted/towns.csv", 3, 17_935),
        ("workbooks/age_by_sex.xlsx", 5, 25_407),
        ("census/api.csv", 2, 250),
    ],
)
def test_tables_alone(shared, file, zones, total):
    table = read_marginals(shared / "faults" / file)
    cells = table.tidy().query("not is_total")
    assert (cells.zone.nunique(), cells["count"].sum()) == (zones, total)
    assert all(problem.severity == "note" for problem in table.problems)


def test_census_files(shared):
    folder = shared / "faults/census"
    run = made(folder, "income.csv", persons="psam_p49.csv", households="psam_h49.csv")
    donors = pd.read_csv(folder / "psam_h49.csv", index_col="SERIALNO").loc[
        run.households.sample_id
    ]
    bands = pd.cut(donors.HINCP * donors.ADJINC / 1e6, [-1e9, 49_999.5, 99_999.5, 1e9])
    assert bands.value_counts(sort=False).tolist() == [200, 300, 500]

    zips = {"persons": folder / "csv_pus.zip", "households": folder / "csv_hus.zip"}
    parts = popsynth.synthesize(size=4000, sample=zips | {"attributes": ["PUMA"]})
    assert parts.households.PUMA.nunique() == 23

    homes = made(folder, "total.csv", persons="ipums.csv.gz").households
    donors = pd.read_csv(folder / "ipums.csv.gz").groupby("SERIAL").first()
    donors = donors.loc[homes.sample_id.astype(int)]
    assert (len(homes), donors.GQ.isin([3, 4]).sum()) == (4000, 0)
    assert set(homes.VEHICLES[(donors.VEHICLES == 9).to_numpy()]) == {0}
    assert (
        len(made(folder, "total.csv", "Only 2024", persons="ipums_two_years.csv.gz").households)
        == 4000
    )


def test_workbooks(shared):
    folder = shared / "faults/workbooks"
    run = made(folder, "age_by_sex.xlsx", persons="survey.xlsx", households="survey.xlsx")
    assert (len(run.sample.persons), run.record.persons) == (1444, 25_407)

    sample = {"persons": folder / "persons.csv", "households": folder / "households.csv"}
    tenures = {"Owner occupied": ["own_outright", "own_mortgage"]}
    tenures |= {"Private renters": ["rent_private"], "Council housing": ["rent_social"]}
    study = Study(
        sample=sample, controls=[folder / "marginals.xlsx"], categories={"Tenure": tenures}
    )
    study = inputs.review(study).errors[0].remedies[0].applied(study).model_dump()
    study["controls"][1]["attributes"] = {"column": "Tenure"}
    record = popsynth.synthesize(Study(**study)).record
    assert (record.persons, record.households) == (25_407, 10_802)

    wards = Study(sample=sample, controls=[folder / "wards.xlsx"])
    (asked,) = read_marginals(folder / "wards.xlsx").questions
    layout = asked.remedies[0].applied(wards.controls[0].layout)
    assert (
        read_marginals(folder / "corrected/wards.xlsx", layout).extent() == "6 zones, total 6,645"
    )


def test_salt_lake_county_from_the_files_of_the_state(shared):
    utah = shared / "data/utah"
    tracts = {"file": utah / "tract_households_2023.csv"}
    run = popsynth.synthesize(
        persons=utah / "pums_persons.parquet",
        households=utah / "pums_households.parquet",
        controls=[
            utah / "ACSDT5Y2023.B01001-Data.csv",
            tracts | {"leave_out": {"column": ["total_pop", "total_housing_units"]}},
            {"file": utah / "county_households_by_income.csv", "scale_to": tracts["file"].stem},
        ],
        geography={"crosswalk": utah / "tract_to_puma.csv", "only": ["Salt Lake County"]},
    )
    wanted = pd.read_csv(tracts["file"], dtype={"GEOID": str}).query(
        "GEOID.str.startswith('49035')"
    )
    renters = run.households.query("TEN in ['3', '4']").GEOID.astype(str).value_counts()
    assert renters.sub(wanted.set_index("GEOID").renter_occupied, fill_value=0).abs().sum() <= 10
    assert len(run.households) == wanted.households.sum()
