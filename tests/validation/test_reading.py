import pandas as pd
import pytest

from popsynth.errors import InputError
from popsynth.pipeline import synthesize
from popsynth.study.references import ReferenceSettings
from popsynth.validation import Validation, scores
from popsynth.validation.reference_files import answered
from tests.validation.town import IDLE, PART_TIME, WORKING, ZONES, counts, people


@pytest.fixture
def compare(run, tmp_path):
    def compared(frame, *, name="reference.csv", on=run, sep=",", **settings):
        frame.to_csv(tmp_path / name, index=False, sep=sep)
        return Validation(on).against(ReferenceSettings(file=tmp_path / name, **settings))

    return compared


@pytest.fixture
def actual(files):
    return pd.read_csv(files / "actual.csv")


def said(comparison):
    return " ".join(map(str, comparison.reference.problems))


def tvc(comparison, name):
    return scores.attribute_scores(comparison).set_index("Attribute").loc[name, "TVC"]


def test_a_tables_coarser_category_is_guessed_and_said(compare, actual):
    guessed = compare(actual)
    assert f"WORK {PART_TIME} is counted as {WORKING}" in said(guessed)
    assert tvc(guessed, "WORK") > 0.97
    assert tvc(compare(actual, merge={"WORK": {IDLE: [PART_TIME]}}), "WORK") < 0.75


def test_a_category_that_a_table_lacks_is_asked_about_until_it_is_answered(compare, actual):
    for table, count in ((actual, 1), (actual[actual["AGE"] != "0-19"], 2)):
        reference = compare(table).reference
        questions = [own for own in reference.problems if own.remedies]
        assert [own.cause for own in questions] == reference.unused
        assert len(questions) == count
    answers = compare(actual).reference.problems[-1].remedies
    assert [own.label for own in answers] == [
        f"They are in {WORKING}",
        f"They are in {IDLE}",
        "It does not cover them",
    ]
    found = []
    for answer in answers:
        settings = answered(ReferenceSettings(file=actual), answer)
        comparison = compare(actual, merge=settings.merge, leave_out=settings.leave_out)
        assert not comparison.reference.unused
        found.append(tvc(comparison, "WORK") > 0.97)
    assert found == [True, False, False]


def test_a_label_of_the_tables_own_takes_the_categories_that_add_up_to_it(compare, actual):
    assert tvc(compare(actual.replace({"WORK": {WORKING: "employed"}})), "WORK") > 0.97


def test_a_control_given_as_a_reference_is_no_test(compare, actual, files):
    assert "the same file" in said(compare(pd.read_csv(files / "age_sex.csv")))
    assert "the same file" not in said(compare(actual))


def test_a_table_of_adults_leaves_the_children_out(compare, actual):
    comparison = compare(actual[actual["AGE"] != "0-19"])
    assert "not to cover those whose AGE is 0-19" in said(comparison)
    assert comparison.synthetic.total == comparison.actual.total


def test_a_table_as_people_save_it_reads_the_same(compare, actual):
    wide = actual.pivot(index=["zone", "WORK"], columns="AGE", values="count").reset_index()
    shouted = actual.rename(columns={"AGE": "age", "zone": "Zone", "count": "Persons"})
    shouted["WORK"] = shouted["WORK"].str.upper()
    expected = compare(actual).by_zone("AGE").actual
    for frame in (wide, shouted):
        assert (compare(frame, sep=";").by_zone("AGE").actual == expected).all()


def test_zones_that_are_absent_or_suppressed_count_on_neither_side(compare, actual):
    partial = actual[actual["zone"] != ZONES[0]].astype({"count": object})
    partial.loc[partial.index[0], "count"] = ".."
    comparison = compare(partial)
    assert comparison.reference.zoning.zones == tuple(ZONES[2:])
    assert comparison.synthetic.total == actual[actual["zone"].isin(ZONES[2:])]["count"].sum()


def test_a_survey_is_not_merged_until_asked(compare):
    survey = people(7, 4000).drop(columns="zone").replace({"WORK": {PART_TIME: WORKING}})
    unmerged = compare(survey)
    assert f"It has nobody whose WORK is {PART_TIME}" in said(unmerged)
    assert tvc(unmerged, "WORK") < 0.75
    assert tvc(compare(survey, merge={"WORK": {WORKING: [PART_TIME]}}), "WORK") > 0.97


def test_a_surveys_weights_count_and_exact_ages_fall_in_the_samples_bands(compare):
    survey = pd.DataFrame({"age": range(100), "weight": [4] * 20 + [1] * 80})
    assert compare(survey).shares("AGE")["actual"].tolist() == [80 / 160, 45 / 160, 35 / 160]


def test_a_table_of_households_counts_households(compare, families, shared):
    homes = pd.read_parquet(shared / "cases" / "families" / "truth_households.parquet")
    comparison = compare(counts(homes.astype(str), "zone", "SIZE", "TENURE"), on=families)
    assert comparison.unit == "households"
    assert comparison.synthetic.total == pytest.approx(len(homes), abs=5)


def test_a_survey_is_shaped_as_the_sample_was(compare, run, tmp_path):
    study = run.study.updated(sample={"merge": {"WORK": {"busy": [WORKING, PART_TIME]}}})
    comparison = compare(people(7, 4000), on=synthesize(study, tmp_path / "run"))
    assert set(comparison.shares("WORK").index) == {"busy", IDLE}


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (
            lambda table: table[["zone", "count"]].groupby("zone", as_index=False).sum(),
            {},
            "None of its columns",
        ),
        (
            lambda table: table.replace({"WORK": {WORKING: "a", IDLE: "b"}}),
            {},
            "None of its WORK labels",
        ),
        (lambda table: table.assign(count=-table["count"]), {}, "row 2"),
        (lambda table: table.assign(count=0), {}, "no persons"),
        (lambda table: table, {"merge": {"WORK": {WORKING: ["retired"]}}}, "has no retired"),
        (lambda table: table, {"merge": {"JOB": {}}}, 'no attribute "JOB"'),
    ],
)
def test_a_reference_that_cannot_be_used_says_why(compare, actual, change, settings, message):
    with pytest.raises(InputError, match=message):
        scores.attribute_scores(compare(change(actual), **settings))


def test_a_table_of_each_zones_percentages_is_not_taken_for_counts(compare, actual):
    percent = 100 * actual["count"] / actual.groupby("zone")["count"].transform("sum")
    with pytest.raises(InputError, match="shares, not counts"):
        compare(actual.assign(count=percent.round(2)))


@pytest.mark.parametrize("size", [0.6, 1.5])
def test_a_table_of_another_size_gets_the_same_guess(compare, actual, files, size):
    def resized(table):
        return compare(table.assign(count=(table["count"] * size).round()))

    assert f"WORK {PART_TIME} is counted as {WORKING}" in said(resized(actual))
    truth = pd.read_csv(files / "truth.csv")
    partial = resized(counts(truth[truth.WORK != PART_TIME], "zone", "WORK"))
    assert f"not to cover those whose WORK is {PART_TIME}" in said(partial)
