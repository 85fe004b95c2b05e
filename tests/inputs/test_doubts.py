"""Inputs that could be misread, each beside a look-alike that is to be taken at its word."""

import numpy as np
import pytest

from popsynth import inputs
from popsynth.errors import InputError
from tests.inputs.studies import HOUSEHOLDS, PERSONS, TENURE, remedied, said, study_in, targets

EVERY_AGE = {"households": None, "persons": "AGE\n" + "\n".join(map(str, [*range(90)] * 2))}


def by_age(folder, counts):
    table = "zone,AGE,count\n" + "\n".join(f"a,{age},{n}" for age, n in counts.items())
    return study_in(folder, **EVERY_AGE, ages=table, total="zone,persons\na,900")


def severities(study, words):
    return [problem.severity for problem in said(study, words)]


@pytest.mark.parametrize(
    ("counts", "widths"),
    [
        ({0: 50, 5: 130, 18: 470, 65: 250}, [5, 13, 47, 25]),
        ({"0-17": 180, "18-64": 470, 65: 250}, [18, 47, 25]),
        (dict.fromkeys(range(85), 10) | {85: 50}, [1] * 85 + [5]),
        (dict.fromkeys(range(88), 10) | {"88 ja vanhemmat": 10}, [1] * 88 + [2]),
    ],
)
def test_numbers_that_start_bands_are_asked_about(tmp_path, counts, widths):
    study = by_age(tmp_path, counts)
    assert severities(study, "start of a band") == ["error"]
    table = inputs.load(remedied(study, "start of a band", "bands")).controls[0]
    assert [len(cell.values["AGE"]) for cell in table.cells] == widths
    assert table.targets.tolist() == [list(counts.values())]


@pytest.mark.parametrize("ages", [range(18), range(16, 65), (5, 11, 16)])
def test_some_single_ages_are_a_subset(tmp_path, ages):
    table = inputs.load(by_age(tmp_path, dict.fromkeys(ages, 10))).controls[0]
    assert [cell.values["AGE"] for cell in table.cells] == [{str(age)} for age in ages]


def test_a_stray_full_stop_makes_no_other_category_or_zone(tmp_path):
    files = {
        "persons": PERSONS.replace("70,f", "70,f."),
        "crosswalk": "zone,town\na,ELY.\nb,Ely\nc,Ely",
    }
    study = study_in(tmp_path, **files, sex="town,SEX,count\nEly,f,5\nEly,m.,6")
    assert targets(study, "sex") == {"Ely": {"SEX=f": 5, "SEX=m.": 6}}
    assert inputs.load(study).sample.categories("SEX") == ["f", "m"]


def towns(*names):
    return "zone,SEX,count\n" + "\n".join(f'"{name}",f,9\n"{name}",m,8' for name in names)


@pytest.mark.parametrize("names", [("a, Utah", "b, Utah"), ("a", "b (2)"), ("a*", "b")])
def test_an_ending_does_not_make_another_zone(tmp_path, names):
    for tables in ({"t": TENURE, "s": towns(*names)}, {"s": towns(*names), "t": TENURE}):
        loaded = inputs.load(study_in(tmp_path, **tables))
        assert [table.row_of_zone.tolist() for table in loaded.controls] == [[0, 1], [0, 1]]


@pytest.mark.parametrize("names", [("a town", "b town"), ("a", "bee"), ("a, IL", "b, MA")])
def test_zones_of_one_table_alone_do_not_swell_the_population(tmp_path, names):
    with pytest.raises(InputError, match="the other controls"):
        inputs.load(study_in(tmp_path, tenure=TENURE, sex=towns(*names)))


def test_a_table_may_come_in_a_file_for_each_area(tmp_path):
    study = study_in(tmp_path, tenure=TENURE, north=towns("a", "c"), south=towns("b", "d"))
    assert sorted(inputs.load(study).geography.zones["zone"]) == ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    ("own", "categories", "entry", "severity"),
    [
        ({"leave_out": {"TENURE": ["rnet"]}}, {}, "rnet", "error"),
        ({"leave_out": {"TENUR": ["rent"]}}, {}, "TENUR", "error"),
        ({"leave_out": {"zone": ["harbour"]}}, {}, "harbour", "warning"),
        ({}, {"TENURE": {"rents": ["own"]}}, "rents", "error"),
        ({}, {"TENUR": {"rent": ["own"]}}, "TENUR", "error"),
        ({}, {"TENURE": {"squat": ["rent"]}}, "squat", "warning"),
    ],
)
def test_a_setting_that_names_nothing(tmp_path, own, categories, entry, severity):
    study = study_in(tmp_path, tenure=(TENURE, own), also={"categories": categories})
    assert severities(study, f'"{entry}"') == [severity]
    assert not said(remedied(study, f'"{entry}"', "Remove"), f'"{entry}"')


def test_categories_may_name_a_label_that_is_left_out(tmp_path):
    table = TENURE, {"leave_out": {"TENURE": ["rent"]}}
    study = study_in(tmp_path, tenure=table, also={"categories": {"TENURE": {"rent": ["rent"]}}})
    assert not said(study, "[categories]")


def test_a_table_that_lacks_a_target_year(tmp_path):
    both = "zone,year,households\na,2030,10\nb,2030,5\na,2040,12\nb,2040,6"
    study = study_in(tmp_path, total=both, tenure=(TENURE, {"year": 2030}))
    assert severities(study, "no counts for 2040") == ["warning"]
    study = study_in(
        tmp_path, total=both, t30=(TENURE, {"year": 2030}), t40=(TENURE, {"year": 2040})
    )
    assert not said(study, "no counts for")
    assert said(study_in(tmp_path, total=both.rpartition("\n")[0]), "no counts for b in 2040")


@pytest.mark.parametrize("zones", [2, 12])
def test_whole_numbers_headed_count_are_counts_unless_a_total_says_otherwise(tmp_path, zones):
    table = "zone,TENURE,count\n" + "".join(f"z{n},own,60\nz{n},rent,40\n" for n in range(zones))
    loaded = inputs.load(study_in(tmp_path, tenure=table))
    assert loaded.controls[0].targets.tolist() == [[60, 40]] * zones
    assert any("taken as counts" in p.cause and p.severity == "warning" for p in loaded.problems)
    total = "zone,households\n" + "".join(f"z{n},10\n" for n in range(zones))
    loaded = inputs.load(study_in(tmp_path, tenure=table, total=total))
    assert loaded.controls[0].targets.tolist() == [[6, 4]] * zones


def test_totals_of_100_that_the_households_bear_out(tmp_path):
    people = "zone,SEX,count\na,f,52\na,m,48\nb,f,50\nb,m,51"
    study = study_in(tmp_path, sex=people, homes="zone,households\na,40\nb,47")
    assert inputs.load(study).controls[0].targets.tolist() == [[52, 48], [50, 51]]


def test_percentages_of_the_whole_area(tmp_path):
    shares = "TENURE,count\nown,60\nrent,40"
    study = study_in(tmp_path, tenure=shares, total="zone,households\na,100\nb,200")
    assert inputs.load(study).controls[0].targets.tolist() == [[180, 120]]
    assert inputs.load(study_in(tmp_path, tenure=shares)).controls[0].targets.tolist() == [[60, 40]]


@pytest.mark.parametrize(
    "table",
    [
        "zone,own,rent\na,60%,10%\nb,30%,50%",
        ("zone,SEX,count\na,f,52.5\na,m,47.5\nb,f,50.5\nb,m,49.5", {"where": "AGE >= 16"}),
    ],
)
def test_shares_of_an_unknown_whole_are_refused(tmp_path, table):
    totals = {"homes": "zone,households\na,10\nb,20", "people": "zone,persons\na,20\nb,40"}
    with pytest.raises(InputError, match=r"percentages|shares"):
        inputs.load(study_in(tmp_path, t=table, **totals))


@pytest.mark.parametrize(
    "rows",
    [[(60, 38), (51, 51), (70, 30)], [(60.5, 38.2), (51.4, 50.3)], [(1, 0), (0, 1)] * 6],
)
def test_counts_that_total_about_100_or_1(tmp_path, rows):
    table = "zone,own,rent\n" + "\n".join(f"z{n},{a},{b}" for n, (a, b) in enumerate(rows))
    found = targets(study_in(tmp_path, tenure=table), "tenure")
    assert [tuple(row.values()) for row in found.values()] == rows


@pytest.mark.parametrize(
    ("own", "theirs", "given"),
    [
        ("HHID", "hh_id", None),
        ("id", "household_id", None),
        ("id", "household_id", "id"),
        ("SERIALNO", "hh_id", "hh_id"),
        ("SERIALNO", "hh_id", "SERIALNO"),
    ],
)
@pytest.mark.parametrize("person_ids", [range(1, 9), [1, 1, 2, 1, 2, 1, 2, 3]])
def test_the_household_id_under_two_names(tmp_path, own, theirs, given, person_ids):
    lines = PERSONS.replace("household_id", theirs).splitlines()
    persons = "\n".join(f"{n},{line}" for n, line in zip(["id", *person_ids], lines, strict=True))
    files = {"households": HOUSEHOLDS.replace("household_id", own), "persons": persons}
    study = study_in(tmp_path, **files, tenure=TENURE, also={"sample": {"household_id": given}})
    for each in (study, study.model_copy(update={"sample": inputs.review(study).sample.settings})):
        sample = inputs.load(each).sample
        assert sample.sizes.tolist() == [1, 2, 2, 3]
        assert list(sample.households) == ["district", "SIZE", "TENURE", "INCOME"]


def test_a_party_id_is_no_person_id(tmp_path):
    homes = "household_id,CARS\n" + "\n".join(f"{n},{n % 2}" for n in range(20))
    persons = "household_id,pid\n" + "\n".join(f"{n // 2},{n // 2 % 3}" for n in range(40))
    study = study_in(tmp_path, households=homes, persons=persons, also={"size": 5})
    assert inputs.load(study).sample.sizes.tolist() == [2] * 20


@pytest.mark.parametrize("state", ["state", "ST", "STATEFIP"])
@pytest.mark.parametrize(
    ("rows", "level", "donors"),
    [
        ("a,00100,49\nb,00100,16\nc,00200,49", "STATEFP + PUMA5CE", [["1"], ["3", "4"], ["2"]]),
        ("a,00100,49\nb,00100,49\nc,00200,49", "PUMA5CE", [["1"], ["1"], ["2"]]),
    ],
)
def test_two_states_areas_of_one_number_keep_their_own_samples(
    tmp_path, state, rows, level, donors
):
    households = HOUSEHOLDS.replace("district", f"{state},PUMA")
    households = households.replace("1,north", "1,49,100").replace("north", "49,200")
    households = households.replace("south", "16,100")
    files = {"households": households, "crosswalk": f"zone,PUMA5CE,STATEFP\n{rows}"}
    study = study_in(
        tmp_path, **files, tenure=TENURE + "\nc,own,5", also={"sample": {"attributes": ["AGE"]}}
    )
    for each in (study, study.updated(geography={"sample_area": level})):
        loaded = inputs.load(each)
        sample, zones = loaded.sample, loaded.geography.zones
        assert loaded.geography.sample_area == level
        assert [list(sample.donors[sample.areas == area]) for area in zones[level]] == donors


@pytest.mark.parametrize("other", ["IL,Peoria,7\nIL,Elgin", "MA,Salem"])
def test_a_town_is_not_taken_for_its_namesake_in_another_state(tmp_path, other):
    table = f"State,Town,households\nMA,Springfield,5\n{other},7"
    crosswalk = (
        f"Town,State\nSpringfield,IL\nPeoria,IL\nElgin,IL\nSalem,{'MA' if 'IL' in other else 'IL'}"
    )
    with pytest.raises(InputError, match=r"Springfield.*the crosswalk"):
        inputs.load(study_in(tmp_path, homes=table, crosswalk=crosswalk))


def test_a_state_may_be_spelt_out_in_one_file(tmp_path):
    table = "State,Town,households\nIllinois,Springfield,5\nIllinois,Peoria,7"
    study = study_in(tmp_path, homes=table, crosswalk="Town,State\nSpringfield,IL\nPeoria,IL")
    assert inputs.load(study).controls[0].targets.tolist() == [[5], [7]]


def test_a_title_that_names_another_unit_is_asked_about(tmp_path):
    table = "by tenure\nzone,own,rent\na,30,20"
    assert not said(study_in(tmp_path, homes=f"Households {table}"), "title")
    study = study_in(tmp_path, homes=f"Population in households {table}")
    assert inputs.load(remedied(study, "title", "counts persons")).controls[0].counts == "persons"


@pytest.mark.parametrize(
    ("title", "table", "where"),
    [
        ("Population aged 16 and over", "zone,f,m\na,30,20", "AGE >= 16"),
        ("Persons 5 to 17 years by sex", "zone,f,m\na,30,20", "AGE >= 5 and AGE <= 17"),
        ("Population aged 1 and over", "zone,f,m\na,30,20", None),
        ("Population by sex, 2021", "zone,f,m\na,30,20", None),
        ("Rent persons by sex", "zone,f,m\na,30,20", "TENURE == 'rent'"),
    ],
)
def test_a_title_that_names_only_some_people_is_asked_about(tmp_path, title, table, where):
    asked = said(study_in(tmp_path, some=f"{title}\n{table}"), "title")
    edits = [value for problem in asked for value in problem.remedies[0].edits.values()]
    assert edits == [where] * bool(where)


def test_a_band_may_exclude_its_lower_end(tmp_path):
    study = by_age(tmp_path, {"<=17": 180, ">17-64": 470, "over 64": 250})
    assert [len(cell.values["AGE"]) for cell in inputs.load(study).controls[0].cells] == [
        18,
        47,
        25,
    ]


def test_rounded_regions_among_their_wards_are_asked_about(tmp_path):
    wards = np.random.default_rng(0).integers(90, 400, (3, 4, 2))
    rows = [row for region in wards for row in (region.sum(axis=0), *region)]
    lines = (
        f"{name}ton,{f},{m}"
        for name, (f, m) in zip("ABCDEFGHIJKLMNO", np.round(rows, -1), strict=True)
    )
    study = study_in(tmp_path, sexes="\n".join(["area,f,m", *lines]))
    table = inputs.load(remedied(study, "may be a total", "No")).controls[0]
    assert table.targets.sum() == np.round(wards, -1).sum()


@pytest.mark.parametrize("name", ["Value", "OBS_VALUE", "persons", "size"])
def test_the_counts_of_a_cross_table_are_asked_about_under_any_name(tmp_path, name):
    cells = f"sex,work,{name}\nf,yes,483\nf,no,235\nm,yes,0\nm,no,77"
    assert said(study_in(tmp_path, households=None, persons=cells), f"numbers of {name}")
