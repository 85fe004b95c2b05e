import math

import numpy as np
import pandas as pd
import pytest

from popsynth import inputs
from popsynth.errors import InputError
from popsynth.inputs.binding import bind_table
from popsynth.inputs.controls import edits
from popsynth.study import Study
from tests.inputs.studies import (
    CROSSWALK,
    HOUSEHOLDS,
    ONE_TOWN,
    PERSONS,
    QUARTERS,
    TENURE,
    remedied,
    said,
    study_in,
    targets,
)


def test_families_gives_the_files_own_counts(shared):
    case = shared / "cases/families"
    sample = {"persons": case / "persons.csv", "households": case / "households.csv"}
    files = [{"file": case / f"{name}.csv"} for name in ("size", "age_sex")]
    study = Study().updated(sample=sample, controls=files)
    found = targets(study, "age_sex")
    for zone, age, sex, count in pd.read_csv(case / "age_sex.csv", dtype={"zone": str}).to_numpy():
        assert found[zone][f"AGE={age}, SEX={sex}"] == count
    loaded = inputs.load(study)
    assert [table.counts for table in loaded.controls] == ["households", "persons"]
    assert {problem.severity for problem in loaded.problems} == {"note"}


def test_a_size_stands_in_for_controls(tmp_path):
    assert targets(study_in(tmp_path, also={"size": 50}), "size") == {"all": {"households": 50}}
    with pytest.raises(InputError, match="give a size"):
        inputs.load(study_in(tmp_path))


def test_a_cell_left_out_is_zero_and_a_suppressed_one_unknown(tmp_path):
    table = "zone,TENURE,count\na,own,6\nb,own,3\nb,rent,x"
    found = targets(study_in(tmp_path, tenure=table), "tenure")
    assert found["a"] == {"TENURE=own": 6, "TENURE=rent": 0}
    assert math.isnan(found["b"]["TENURE=rent"])


def test_a_stated_total_still_binds_a_zone_with_a_suppressed_cell(tmp_path):
    table = "zone,TENURE,count\na,Total,10\na,own,6\na,rent,4\nb,Total,9\nb,own,x\nb,rent,x"
    assert targets(study_in(tmp_path, tenure=table), "tenure total")["b"] == {"tenure total": 9}


def test_every_error_comes_in_one_list(tmp_path):
    study = study_in(
        tmp_path,
        crosswalk=CROSSWALK,
        tenure="zone,TENURE,count\na,own,6\na,rnet,4\nb,own,3\nb,rnet,1",
        size="zone,SIZE,count\na,1,-5\na,2,many\nb,1,3\nb,1,4\nb,2,5",
        sex="zone,SEX,count\na,f,5\na,m,5\nz,f,4\nz,m,2",
        nothing="",
    )
    with pytest.raises(InputError) as error:
        inputs.load(study)
    for words in ('tenure.csv, row 3: TENURE is "rnet"', "-5", "many", "row 5", "sex.csv, row 4"):
        assert words in str(error.value)
    assert "nothing.csv" in str(error.value)
    mended = remedied(study.updated(controls=study.controls[:1]), "rnet", "rnet is rent")
    assert targets(mended, "tenure")["a"] == {"TENURE=own": 6, "TENURE=rnet": 4}


def test_a_broken_sample_does_not_hide_the_controls_errors(tmp_path):
    study = study_in(tmp_path, persons="", crosswalk=CROSSWALK, tenure=TENURE + "\nz,own,1")
    errors = [problem.file for problem in inputs.check(study) if problem.severity == "error"]
    assert errors == ["persons.csv", "tenure.csv"]


def test_one_cell_under_two_spellings_is_not_added_up(tmp_path):
    with pytest.raises(InputError, match="row 6"):
        inputs.load(study_in(tmp_path, tenure=TENURE + "\na,OWN,1"))


def test_an_unnamed_attribute_is_asked_for_unless_its_labels_tell(tmp_path):
    assert targets(study_in(tmp_path, t=TENURE.replace("TENURE", "kind")), "t")["b"] == {
        "TENURE=own": 3,
        "TENURE=rent": 2,
    }
    study = study_in(tmp_path, t="zone,group,count\na,Under 18,30\na,18 and over,70")
    assert said(study, "not an attribute")[0].severity == "error"
    mended = remedied(study, "not an attribute", "AGE")
    assert targets(mended, "t") == {"a": {"AGE=Under 18": 30, "AGE=18 and over": 70}}


def test_a_table_is_added_up_over_a_column_that_the_sample_lacks(tmp_path):
    table = "zone,SEX,faith,count\na,f,none,1\na,f,some,2\na,m,none,4\na,m,some,9"
    study = study_in(tmp_path, t=(table, {"attributes": {"faith": ""}}))
    assert targets(study, "t") == {"a": {"SEX=f": 3, "SEX=m": 13}}


def test_uncovered_values_are_shown_unless_the_subset_is_stated(tmp_path):
    table = "zone,AGE,count\na,16-44,5\na,45+,7"
    assert "AGE 3 and 10 (70 persons" in said(study_in(tmp_path, t=table), "No label")[0].cause
    study = study_in(tmp_path, t=(table, {"where": "AGE >= 16"}))
    assert not said(study, "No label")


def test_a_table_that_may_or_may_not_count_everyone_is_asked_about(tmp_path):
    study = study_in(tmp_path, t="zone,INCOME,count\na,Under 20000,4\na,20000+,6")
    assert said(study, "INCOME (missing) (40 households")[0].severity == "error"
    sample = inputs.review(study).pool
    assert bind_table(study.controls[0], sample, inputs.review(study).geography)
    everyone = remedied(study, "No label", "counts everyone")
    assert list(targets(everyone, "t")["a"].values()) == [4, 6, 0]
    assert list(targets(remedied(study, "No label", "subset"), "t")["a"].values()) == [4, 6]
    with_total = study_in(tmp_path, tenure=TENURE, t="zone,INCOME,count\na,0+,4\nb,0+,1")
    assert said(with_total, "No label")[0].severity == "warning"


def test_bands_named_by_their_start_are_not_taken_for_a_subset(tmp_path):
    study = study_in(tmp_path, t="zone,AGE,count\na,03,4\na,30,6\na,70,2")
    assert said(study, "start of a band")[0].severity == "error"


def test_a_few_unanswered_records_do_not_add_to_the_total(tmp_path):
    households = HOUSEHOLDS.replace("1,north,10,1,own", "1,north,1,1,")
    loaded = inputs.load(study_in(tmp_path, households=households, tenure=TENURE))
    assert loaded.controls[0].targets.tolist() == [[6, 4, 0], [3, 2, 0]]
    assert loaded.controls[0].is_complete(loaded.sample)


@pytest.mark.parametrize(
    "shares",
    [
        "zone,TENURE,count\na,own,60.2\na,rent,39.9\nb,own,30\nb,rent,70",
        "zone,TENURE,count\na,own,0.6\na,rent,0.4\nb,own,0.3\nb,rent,0.7",
        "zone,TENURE,percent\na,own,60\na,rent,40\nb,own,30\nb,rent,70",
        "zone,own,rent\na,60,40\nb,30,70",
        "zone,TENURE,count\na,own,60%\na,rent,40%\nb,own,30%\nb,rent,70%",
        "zone,own,rent\na,60 %,40 %\nb,30.0%,70.0%",
    ],
)
def test_shares_become_counts_or_are_refused(tmp_path, shares):
    study = study_in(tmp_path, tenure=shares, total="zone,households\na,10\nb,20")
    assert inputs.load(study).controls[0].targets.tolist() == [[6, 4], [6, 14]]
    with pytest.raises(InputError, match="shares, not counts"):
        inputs.load(study_in(tmp_path, tenure=shares))
    wider = study_in(tmp_path, tenure=shares, total="town,count\nT,30", crosswalk=ONE_TOWN)
    with pytest.raises(InputError, match="shares, not counts"):
        inputs.load(wider)
    assert not said(remedied(wider, "shares, not counts", "are counts"), "shares")


@pytest.mark.parametrize(
    ("table", "counts"),
    [
        ("zone,TENURE,persons\na,own,6\na,rent,4", "persons"),
        ("zone,TENURE,count\na,own,6\na,rent,4", "households"),
        ("zone,households\na,6\nb,4", "households"),
    ],
)
def test_the_head_of_the_counts_says_what_is_counted(tmp_path, table, counts):
    assert inputs.load(study_in(tmp_path, population=table)).controls[0].counts == counts


def test_households_by_a_person_attribute_are_not_taken_for_persons(tmp_path):
    study = study_in(tmp_path, t="zone,AGE,households\na,0-40,5\na,41+,6")
    assert said(study, "which describes persons")[0].severity == "error"


def test_labels_match_without_their_accents(tmp_path):
    households = HOUSEHOLDS.replace("own", "propriétaire")
    study = study_in(tmp_path, households=households, t=TENURE.replace("own", "PROPRIETAIRE"))
    loaded = inputs.load(study)
    assert loaded.controls[0].weighted_totals(loaded.sample).tolist() == [80, 20]


@pytest.mark.parametrize("date", ["05-Sep", "Oct-14", "2014-10-01", "10/14/2026"])
def test_a_band_that_became_a_date_is_refused(tmp_path, date):
    study = study_in(tmp_path, t=f"zone,AGE,count\na,0-4,3\na,{date},4\na,15-44,5\na,45+,7")
    assert said(study, f"row 3: AGE is {date}: a spreadsheet")[0].severity == "error"


@pytest.mark.parametrize("value", ["#DIV/0!", "No answer", "N/A (under 16)"])
def test_a_sample_value_that_is_no_answer_is_in_no_range(tmp_path, value):
    table = "zone,INCOME,count\na,0-19999,4\na,20000+,6"
    assert said(study_in(tmp_path, households=HOUSEHOLDS + value, t=table), f"INCOME {value} (40")


@pytest.mark.parametrize("code", ["-9", "999"])
def test_a_code_for_no_answer_inside_a_range_is_asked_about(tmp_path, code):
    table = "zone,AGE,count\na,Under 18,30\na,18+,70"
    assert not said(study_in(tmp_path, t=table), "no answer")
    persons = PERSONS.replace("4,3,m", f"4,{code},m")
    study, words = study_in(tmp_path, persons=persons, t=table), f"AGE {code}, which may mean no"
    assert said(study, words)[0].severity == "error"
    assert not said(remedied(study, words, "real value"), words)


@pytest.mark.parametrize(
    ("own", "sample", "words"),
    [
        ({"sum_of": "INCOME", "mean_of": "SIZE"}, {}, "both sum_of and mean_of"),
        ({"cells": [{"label": "x", "column": "count"}] * 2}, {}, "have the label x"),
        ({}, {"merge": {"AGE": {"x": ["3", "10"], "y": ["10"]}}}, "AGE 10 is merged into two"),
    ],
)
def test_settings_that_contradict_themselves(tmp_path, own, sample, words):
    with pytest.raises(InputError, match=words):
        inputs.load(study_in(tmp_path, t=("zone,count\na,4\nb,9", own), also={"sample": sample}))


def test_records_that_cannot_be_drawn_are_said(tmp_path):
    households = HOUSEHOLDS.replace("1,north", "1,")
    study = study_in(tmp_path, households=households, tenure=TENURE, crosswalk=CROSSWALK)
    assert said(study, "1 of the sample's records have no district")
    also = {"size": 9, "sample": {"persons_only": True}}
    study = study_in(tmp_path, persons=PERSONS.removesuffix("40"), also=also)
    assert said(study, "persons.csv, row 9: Rows whose weight is zero or missing")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"persons": TENURE, "households": None}, "looks like a table of counts"),
        (
            {
                "persons": HOUSEHOLDS.replace("household_id", "hh_id"),
                "households": PERSONS.replace("household_id", "hh_id"),
            },
            "look swapped",
        ),
        ({"t": PERSONS}, "the sample's own file"),
        ({"t": TENURE, "crosswalk": TENURE}, "looks like a control table"),
    ],
)
def test_a_file_in_the_wrong_place(tmp_path, files, words):
    assert said(study_in(tmp_path, **files), words)


def test_a_condition_in_another_letter_case(tmp_path):
    table = "zone,SEX,count\na,f,5\na,m,7"
    loaded = inputs.load(study_in(tmp_path, t=(table, {"where": "age >= 16"})))
    assert loaded.controls[0].weighted_totals(loaded.sample).tolist() == [70, 90]
    assert said(study_in(tmp_path, t=(table, {"where": "TENURE != 'Own'"})), 'which has "own"')


@pytest.mark.parametrize(
    "changes",
    [
        {"also": {"size": 10**400}},
        {"t": (TENURE, {"importance": 1e308})},
        {"t": TENURE, "also": {"sample": {"bands": {"AGE": []}}}},
        {"t": TENURE, "also": {"sample": {"bands": {"AGE": [math.inf]}}}},
        {"t": TENURE, "crosswalk": "zone,taz,share\na,1,1e308\na,2,1e308\nb,2,1"},
        {"t": ("zone,count\na,1e300\nb,1", {"sum_of": "INCOME"})},
        {
            "t": ("zone,count\na,9\nb,1", {"sum_of": "INCOME"}),
            "households": HOUSEHOLDS + "1e308",
        },
    ],
)
def test_numbers_too_large_to_work_with_are_refused(tmp_path, changes):
    with pytest.raises(InputError, match=r"000,?000,?000|at least 1 item|finite"):
        inputs.load(study_in(tmp_path, **changes))


def test_a_subset_counts_only_its_members(tmp_path):
    table = "zone,SEX,count\na,f,5\na,m,7"
    loaded = inputs.load(study_in(tmp_path, t=(table, {"where": "AGE >= 16"})))
    assert loaded.controls[0].weighted_totals(loaded.sample).tolist() == [70, 90]


def test_overlapping_labels_are_shown_and_one_click_leaves_the_wider_out(tmp_path):
    table = "zone,SIZE,count\na,1,5\na,2,7\na,3,1\na,big,9"
    study = study_in(tmp_path, t=table, also={"categories": {"SIZE": {"big": ["2", "3"]}}})
    assert targets(remedied(study, "overlap", "big"), "t") == {
        "a": {"SIZE=1": 5, "SIZE=2": 7, "SIZE=3": 1}
    }


def test_cells_given_one_by_one(tmp_path):
    cells = [
        {"label": "all", "column": "hh", "importance": 1e6},
        {"label": "small", "column": "SMALL", "expression": "households.SIZE < 3"},
    ]
    settings = {"zone": "taz", "counts": "households", "cells": cells}
    study = study_in(tmp_path, t=("other,TAZ,HH,SMALL\n7,1,10,4\n8,2,5,0", settings))
    assert targets(study, "t") == {"1": {"all": 10, "small": 4}, "2": {"all": 5, "small": 0}}
    loaded = inputs.load(study)
    assert loaded.controls[0].weighted_totals(loaded.sample).tolist() == [100, 60]
    assert [cell.importance for cell in loaded.controls[0].cells] == [1e6, 1000]
    with pytest.raises(InputError, match=r'(?s)row 3: TAZ 1 came.*SMALL is "-4"'):
        inputs.load(study_in(tmp_path, t=("TAZ,HH,SMALL\n1,10,-4\n1,5,0", settings)))


def test_means_become_sums_over_those_who_have_a_value(tmp_path):
    means = ("zone,TENURE,mean\na,own,40000\na,rent,20000", {"mean_of": "INCOME"})
    found = targets(study_in(tmp_path, tenure=TENURE, income=means), "income")
    # Half of the owners' weight has no income.
    assert list(found["a"].values()) == [40_000 * 6 / 2, 20_000 * 4]
    with pytest.raises(InputError, match="needs the number of households"):
        inputs.load(study_in(tmp_path, income=means))


def test_sums_need_a_numeric_attribute(tmp_path):
    table = "zone,count\na,400000\nb,90000"
    loaded = inputs.load(study_in(tmp_path, t=(table, {"sum_of": "INCOME"})))
    assert loaded.controls[0].weighted_totals(loaded.sample).tolist() == [2_200_000]
    assert said(study_in(tmp_path, t=(table, {"sum_of": "TENURE"})), "not numeric")


def test_persons_only_names_the_household_controls_that_it_leaves_out(tmp_path):
    sex = "zone,SEX,count\na,f,5\na,m,7"
    study = study_in(tmp_path, tenure=TENURE, sex=sex, also={"sample": {"persons_only": True}})
    assert [table.name for table in inputs.load(study).controls] == ["sex"]
    assert said(study, "household controls tenure")


@pytest.mark.parametrize(("households", "held"), [(30, 7), (300, 70)])
def test_group_quarters_are_held_near_the_sample_or_in_step_with_it(tmp_path, households, held):
    table = f"zone,TENURE,count\na,own,{households - 20}\na,rent,20\nb,own,70"
    study = study_in(tmp_path, crosswalk=CROSSWALK, tenure=table, **QUARTERS)
    found = targets(study, "group quarters")
    assert found == {"north": {"group quarters": held}, "south": {"group quarters": 0}}


def test_a_control_on_group_quarters_replaces_the_hold(tmp_path):
    cells = [{"label": "gq", "column": "gq", "expression": "TENURE.isna()"}]
    own = ("zone,gq\na,3\nb,1", {"cells": cells, "counts": "persons"})
    loaded = inputs.load(study_in(tmp_path, tenure=TENURE, own=own, **QUARTERS))
    assert [table.name for table in loaded.controls] == ["tenure", "own"]


def test_sizes_past_the_limits_are_refused(tmp_path):
    assert said(study_in(tmp_path, also={"size": 10**8}), "at most 99,999,999")
    table = "zone,count\n" + "\n".join(f"z{n},{90_000_000 + n}" for n in range(6))
    assert said(study_in(tmp_path, t=table), "limit is 500,000,000")


def test_the_edited_matching_table_becomes_settings(tmp_path):
    table = "zone,SIZE,count\na,small,5\na,large,7\na,vacant,1"
    study = study_in(tmp_path, t=table)
    review = inputs.review(study)
    (source,) = review.sources
    context = source, review.dimensions[source][0], review.pool
    before = edits.matching_table(*context)
    picked = [["1,2"], ["3", "4 or more"], None]
    after = before.assign(**{edits.VALUES: picked, edits.USE: [1, 1, 0]})
    study = edits.matching_edits(*context, before, after.astype({edits.USE: bool})).applied(study)
    loaded = inputs.load(study)
    assert np.array_equal(loaded.controls[0].targets, [[5, 7]])
    assert loaded.controls[0].weighted_totals(loaded.sample).tolist() == [60, 40]


@pytest.mark.parametrize(
    "table",
    [
        "zone,AGE,SEX,count\nA,Under 18,f,1\nA,Under 18,m,2\nA,18+,f,4\nA,18+,m,8",
        "Sex;Age;Zone;Count\nF;under 18;A;1,0\nM;UNDER 18;a;2\n\nf ;18+;A;4\nm;18 +;a ;8",
    ],
)
def test_a_table_typed_another_way_gives_the_same_targets(tmp_path, table):
    (control,) = inputs.load(study_in(tmp_path, people=table)).controls
    assert (control.zones, control.targets.tolist()) == (("A",), [[1, 2, 4, 8]])


def test_columns_of_totals_become_a_table_each(tmp_path):
    study = study_in(tmp_path, t="zone,households,population\na,10,22\nb,4,9")
    loaded = inputs.load(remedied(study, "which attribute", "as a total"))
    assert [(table.counts, table.targets.tolist()) for table in loaded.controls] == [
        ("households", [[10], [4]]),
        ("persons", [[22], [9]]),
    ]


def test_a_row_with_no_zone_is_refused(tmp_path):
    study = study_in(tmp_path, tenure=TENURE + "\n,own,3")
    assert list(targets(remedied(study, "row 6: zone is empty", "Leave out"), "tenure")) == [
        "a",
        "b",
    ]
