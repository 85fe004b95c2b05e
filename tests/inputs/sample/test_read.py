import pytest

from popsynth.errors import InputError
from popsynth.inputs.sample.profile import profile
from popsynth.inputs.sample.read import read_sample
from popsynth.study.sections import SampleSettings

HOMES = "household_id,weight,tenure\n007,2,own\n008,6,rent\n"
PEOPLE = "household_id,member,age,job\n008,2,4,\n007,1,70,None\n008,1,35,nurse\n"


@pytest.fixture
def read(tmp_path):
    def read(persons, households=None, needed=None, **settings):
        for name, text in (("persons", persons), ("households", households)):
            if text is not None:
                settings[name] = tmp_path / f"{name}.csv"
                settings[name].write_text(text)
        return read_sample(SampleSettings(**settings), needed)

    return read


def said(sample):
    return "\n".join(map(str, sample.problems))


def test_members_follow_their_household_in_order(read):
    sample = read(PEOPLE, HOMES)
    pool = sample.pool
    assert pool.persons.to_dict("list") == {"age": ["70", "35", "4"], "job": ["None", "nurse", ""]}
    assert (list(pool.donors), list(pool.sizes), list(pool.weights)) == (
        ["007", "008"],
        [1, 2],
        [2, 6],
    )
    assert "weight is taken as the weight" in said(sample)


def test_ids_link_when_one_file_has_lost_its_leading_zeros(read):
    assert list(read(PEOPLE.replace("00", ""), HOMES).pool.sizes) == [1, 2]


def test_a_constant_weight_beside_a_likelier_one_is_a_question(read):
    text = "age,weight,rb050\n1,1,575.6\n2,1,20.5\n"
    with pytest.raises(InputError, match=r"same in every row.*sample.weight"):
        read(text)
    pool = read(text, weight="RB050").pool
    assert (list(pool.weights), pool.attributes) == ([575.6, 20.5], ["age"])


def test_what_people_weigh_is_not_taken_for_the_survey_weight(read):
    text = "Weight,Height,WTINT2YR\n80,180,1000\n60,165,3000\n"
    with pytest.raises(InputError, match="what people weigh"):
        read(text)
    assert read(text, weight="WTINT2YR").pool.attributes == ["Weight", "Height"]


def test_replicate_weights_are_neither_the_weight_nor_attributes(read):
    names = ",".join(f"PWGTP{number}" for number in range(1, 7))
    pool = read(f"age,PWGTP,{names}\n1,5,1,2,3,4,5,6\n2,7,1,2,3,4,5,6\n").pool
    assert (list(pool.weights), pool.attributes) == ([5, 7], ["age"])


def test_rows_that_stand_for_nobody_are_left_out_by_name(read):
    sample = read("age,weight\n1,2\n2,0\n3,\n4,1\n")
    assert sample.pool.categories("age") == ["1", "4"]
    assert list(sample.pool.donors) == ["1", "4"]
    assert "persons.csv, row 3 and row 4: Rows whose weight is zero or missing" in said(sample)


def test_all_errors_come_in_one_list(read):
    with pytest.raises(InputError) as raised:
        read(PEOPLE, HOMES + "008,1,own\n009,-3,own\n")
    assert [(p.file, p.place) for p in raised.value.problems] == [
        ("households.csv", "row 4"),
        ("households.csv", "row 5"),
    ]


def test_a_person_with_no_household_is_reported_and_a_wrong_link_refused(read):
    sample = read(PEOPLE + "999,1,50,\n", HOMES)
    assert len(sample.pool.persons) == 3
    assert "persons.csv, row 5: Persons whose household is not in" in said(sample)
    with pytest.raises(InputError, match="3 of 3 persons have no household"):
        read(PEOPLE.replace("00", "5"), HOMES)


def test_a_person_with_no_id_does_not_join_household_0(read):
    sample = read("id,age\n0,30\n,50\n1,9\n", "id,x\n0,a\n1,b\n")
    assert list(sample.pool.persons["age"]) == ["30", "9"]


def test_a_person_on_two_rows_is_refused_and_twins_are_not(read):
    with pytest.raises(InputError, match="row 5: member 2 is on an earlier row"):
        read(PEOPLE + "008,2,4,\n", HOMES)
    twins = "household_id,age\n007,70\n008,4\n008,4\n"
    assert list(read(twins, HOMES).pool.sizes) == [1, 2]


def lines(head, rows):
    return "\n".join([head, *rows])


@pytest.mark.parametrize("size", ["NP", "rooms"])
def test_a_person_file_that_was_cut_off_is_refused(read, size):
    homes = lines(f"id,{size}", (f"{n},2" for n in range(40)))
    with pytest.raises(InputError, match=r"row 36, .* have no person in persons.csv.*cut off"):
        read(lines("id,age", (f"{n // 2},{n % 7}" for n in range(67))), homes)


def test_vacant_homes_are_left_out_and_lacking_members_are_said(read):
    homes = lines("id,NP", (f"{n},{2 * (n < 34)}" for n in range(40)))
    sample = read(lines("id,age", (f"{n // 2},{n % 7}" for n in range(67))), homes)
    assert len(sample.pool) == 34
    (warning,) = (str(problem) for problem in sample.problems if problem.severity == "warning")
    assert "row 35: persons.csv has fewer members" in warning


def test_a_rename_of_no_column_is_said(read):
    assert "renames agep" in said(read(PEOPLE, HOMES, rename={"agep": "years", "job": "work"}))


def test_one_file_is_grouped_into_households(read):
    pool = read("hh,region,age,wt\n1,N,30,4\n2,S,50,1\n1,N,3,2\n", household_id="hh").pool
    assert pool.households.to_dict("list") == {"region": ["N", "S"]}
    assert (list(pool.persons["age"]), list(pool.weights)) == (["30", "3", "50"], [3, 1])


def test_a_row_with_no_household_id_is_no_sign_of_a_cut(read):
    sample = read("hh,NP,age\n1,2,30\n1,2,3\n2,1,50\n,1,9\n", household_id="hh")
    assert list(sample.pool.sizes) == [2, 1]


def test_group_quarters_carry_their_own_weights(read):
    persons = "id,age,pwgt\n1,30,9\n2,80,3\n2,90,4\n"
    pool = read(persons, "id,wgt,type\n1,5,1\n2,0,2\n", group_quarters="type > 1").pool
    assert (list(pool.weights), list(pool.is_household)) == ([5, 3, 4], [True, False, False])


def test_shaping_derives_from_exact_values_and_then_bands(read):
    pool = read(
        PEOPLE,
        HOMES,
        rename={"persons.job": "work"},
        derive={
            "children": {"where": "age < 18"},
            "oldest": {"how": "max", "of": "age"},
            "head": {"how": "first", "of": "work"},
        },
        bands={"age": [18, 65]},
        merge={"tenure": {"any": ["own", "rent"]}},
    ).pool
    assert pool.households.to_dict("list") == {
        "tenure": ["any", "any"],
        "children": ["0", "1"],
        "oldest": ["70", "35"],
        "head": ["None", "nurse"],
    }
    assert pool.categories("age") == ["Under 18", "18-64", "65+"]


def test_reading_only_the_columns_in_use_changes_nothing(read):
    settled = {"weight": "weight", "person_weight": "", "household_id": "household_id"}
    sample = read(
        PEOPLE, HOMES, ["AGE"], attributes=[], keep_households="tenure == 'rent'", **settled
    )
    assert sample.pool.persons.to_dict("list") == {"age": ["35", "4"]}


def test_persons_only_repeats_the_households_attributes(read):
    pool = read(PEOPLE, HOMES, persons_only=True).pool
    assert (list(pool.persons["tenure"]), list(pool.weights)) == (
        ["own", "rent", "rent"],
        [2, 6, 6],
    )
    assert not pool.has_households


def test_categories_are_in_reading_order_and_in_one_case(read):
    labels = ["100-150k", "", "25-50k", "other", "Other", "other", "Under 25k", "150k+"]
    pool = read("income,x\n" + "".join(f"{label},1\n" for label in labels)).pool
    assert pool.categories("income") == ["Under 25k", "25-50k", "100-150k", "150k+", "other", ""]


def test_the_profile_weighs_households_and_persons(read):
    found = profile(read(PEOPLE, HOMES).pool)
    assert found["job"][""] == pytest.approx(6 / 14)
    assert found["tenure"].to_dict() == {"own": 0.25, "rent": 0.75}


def test_attributes_with_misleading_names_stay_attributes(read):
    pool = read("birthweight,weight_kg,member\n3000,80,yes\n3500,60,no\n").pool
    assert list(pool.weights) == [1, 1]
    assert pool.attributes == ["birthweight", "weight_kg", "sample_member"]
