import numpy as np
import pytest

from popsynth import inputs
from popsynth.core.fit import fit_table
from popsynth.run.reasons import explain
from popsynth.study import Study
from tests.inputs.studies import CROSSWALK, ONE_TOWN, TENURE, remedied, said, study_in, targets

SIZES = "town,SIZE,count\nT,1,10\nT,2+,20"


def test_totals_that_disagree_are_given_both_and_either_can_be_trusted(tmp_path):
    study = study_in(tmp_path, tenure=TENURE, size=SIZES, crosswalk=ONE_TOWN)
    (finding,) = said(study, "disagree")
    assert "with tenure in zone T: 30 households here and 15 there" in finding.cause

    scaled = remedied(study, "disagree", "Scale it")
    assert targets(scaled, "size") == {"T": {"SIZE=1": 5, "SIZE=2+": 10}}
    assert said(scaled, "scaled to the totals of tenure, from 30 to 15")
    trusted = remedied(study, "disagree", "Trust it")
    assert targets(trusted, "tenure")["a"] == {"TENURE=own": 12, "TENURE=rent": 8}
    assert not said(scaled, "disagree") + said(trusted, "disagree")

    trusted.save(tmp_path / "study.toml")
    assert Study.load(tmp_path / "study.toml") == trusted


def test_a_total_is_said_to_disagree_with_the_table_that_it_comes_from(tmp_path):
    study = study_in(
        tmp_path,
        first=("zone,TENURE,count\na,own,6\na,rent,4", {"importance": 3000}),
        second=("zone,count\na,10\nb,6", {"importance": 2000}),
        third="zone,SIZE,count\na,1,6\na,2+,6\nb,1,4\nb,2+,5",
    )
    assert [finding.cause.split(" apart")[0] for finding in said(study, "disagree")] == [
        "Its totals disagree with first in zone a: 12 households here and 10 there, 2",
        "Its totals disagree with second in zone b: 9 households here and 6 there, 3",
    ]


def test_size_classes_that_cannot_hold_the_people_at_a_likely_size(tmp_path):
    # The sample's "4+" has a mean of 4.5 people, so the table's households hold 6,900.
    files = {
        "households": "household_id,SIZE\n" + "\n".join(f"{n},{n}" for n in range(1, 6)),
        "persons": "household_id,X\n" + "\n".join(f"{n},x" for n in range(1, 6) for _ in range(n)),
        "size": "zone,SIZE,count\na,1,1000\na,2,1000\na,3,1000\na,4+,200",
    }
    assert not said(study_in(tmp_path, people="zone,count\na,6910", **files), "hold about")
    study = study_in(tmp_path, people="zone,count\na,7300", **files)
    (finding,) = said(study, "hold about 6,900 people, and people has 7,300")
    assert "average 6.5 people, where the sample has 4.5" in finding.cause
    assert not said(study, "hold at most")
    assert finding.zones == ("a",)
    assert not said(remedied(study, "hold about", "as they are"), "hold about")

    loaded = inputs.load(study)
    achieved = [np.array([[7300.0]]), np.array([[900.0, 1000, 1000, 300]])]
    reasons = explain(loaded.controls, achieved, loaded.sample, loaded.geography, study.allocation)
    assert ["shifted to hold" in reason for reason in reasons] == [False, True, False, False, True]


def test_a_zone_with_no_known_count_is_said_to_stay_empty(tmp_path):
    study = study_in(tmp_path, tenure=TENURE + "\nc,own,x\nc,rent,x")
    assert said(study, "nobody will live")[0].zones == ("c",)


def test_levels_that_do_not_nest_are_named_and_still_compared(tmp_path):
    crosswalk = "zone,ward\na,1\na,2\nb,2"
    size = "ward,SIZE,count\n1,1,5\n2,1,3\n2,2+,9"
    study = study_in(tmp_path, tenure=TENURE, size=size, crosswalk=crosswalk)
    assert said(study, "do not nest")[0].zones == ("zone a", "ward 2")
    assert said(study, "17 households here and 15 there")
    assert remedied(study, "do not nest", "Lower").controls[1].importance == 100


@pytest.mark.parametrize(
    ("people", "words"),
    [(12, "need at least 14"), (27, "hold at most 26"), (14, None), (26, None)],
)
def test_people_that_the_households_cannot_hold(tmp_path, people, words):
    # In zone a, six owners have 1 to 3 members and four renters have 2.
    study = study_in(tmp_path, tenure=TENURE, population=f"zone,count\na,{people}\nb,9")
    found = said(study, "the households of")
    assert [(words in p.cause, p.zones) for p in found] == ([(True, ("a",))] if words else [])
    if words:
        mended = remedied(study, words, "out of population")
        assert targets(mended, "population") == {"b": {"persons": 9}}


def test_people_but_no_households(tmp_path):
    people = "zone,count\na,20\nb,9\nc,40"
    study = study_in(tmp_path, tenure=TENURE + "\nc,own,0", population=people)
    assert "40 people in zone c" in said(study, "has no households")[0].cause
    assert not said(remedied(study, "has no households", "out of tenure"), "has no households")


def test_a_cell_with_no_sample_in_its_area_can_borrow_some(tmp_path):
    study = study_in(tmp_path, tenure=TENURE, crosswalk=CROSSWALK)
    (finding,) = said(study, "no record")
    assert finding.zones == ("b",)
    assert '"TENURE=rent", where the table asks for 2 households' in finding.cause
    study = remedied(study, "no record", "Borrow")
    assert not said(study, "no record")
    sample = inputs.load(study).sample
    lent = (sample.areas == "south") & (sample.donors == "2")
    assert sample.weights[lent].tolist() == [35]


def test_a_cell_with_no_sample_at_all_can_be_merged(tmp_path):
    study = study_in(tmp_path, size="zone,SIZE,count\na,1,5\na,2,4\na,3,3\na,4+,2")
    assert [remedy.label for remedy in said(study, "no record")[0].remedies] == ["Merge 4+ with 3"]
    study = remedied(study, "no record", "Merge")
    assert targets(study, "size") == {"a": {"SIZE=1": 5, "SIZE=2": 4, "SIZE=3 + 4+": 5}}


def test_a_cell_is_thin_when_few_records_stand_for_many(tmp_path):
    assert not said(study_in(tmp_path, tenure=TENURE), "fewer than 5")
    (finding,) = said(
        study_in(tmp_path, tenure=TENURE.replace("rent,4", "rent,400")), "fewer than 5"
    )
    assert '"TENURE=rent", where the table asks for 402' in finding.cause


def test_every_miss_has_its_reason(tmp_path):
    study = study_in(
        tmp_path,
        crosswalk="zone,town\na,T\nb,T\nc,U\nd,V\ne,W",
        tenure=TENURE + "\nc,own,0\nd,own,2.4\ne,own,3",
        size="town,SIZE,count\nT,1,10\nT,2-3,19\nT,4+,1",
        population="zone,count\na,20\nb,9\nc,40\nd,5\ne,5",
    )
    loaded = inputs.load(study)
    tenure, size, population = (table.targets.copy() for table in loaded.controls)
    tenure[3, 0], size[0], population[[2, 4], 0] = 3, [5, 10, 0], [0, 6]
    achieved = [tenure, size, population]
    reasons = explain(loaded.controls, achieved, loaded.sample, loaded.geography, study.allocation)
    fit = fit_table(loaded.controls, achieved, loaded.geography)
    assert np.array_equal(reasons != "", fit["target"] != fit["achieved"])
    expected = ["whole number", "of tenure", "of tenure", "no record", "no households", "gave up"]
    for words, reason in zip(expected, reasons[reasons != ""], strict=True):
        assert words in reason


def test_a_table_is_scaled_after_the_one_that_it_follows(tmp_path):
    size = "zone,SIZE,count\na,1,10\na,2+,10\nb,2+,10"
    tables = {"tenure": (TENURE, {"scale_to": "size"}), "total": "zone,count\na,40\nb,20"}
    study = study_in(tmp_path, **tables, size=(size, {"scale_to": "total"}))
    assert targets(study, "tenure")["a"] == {"TENURE=own": 24, "TENURE=rent": 16}
    circle = study_in(tmp_path, **tables, size=(size, {"scale_to": "tenure"}))
    assert inputs.load(remedied(circle, "goes in a circle", "Do not scale"))


def test_whole_counts_stay_whole_when_scaled(tmp_path):
    size = ("town,SIZE,count\nT,1,7\nT,2,6\nT,3,4", {"scale_to": "tenure"})
    study = study_in(tmp_path, tenure=TENURE, size=size, crosswalk=ONE_TOWN)
    assert targets(study, "size") == {"T": {"SIZE=1": 6, "SIZE=2": 5, "SIZE=3": 4}}


def test_tables_with_one_total_may_disagree_on_an_attribute(tmp_path):
    crossed = "zone,TENURE,SIZE,count\na,own,1,2\na,own,2+,5\na,rent,2+,3\nb,own,1,3\nb,rent,2+,2"
    study = study_in(tmp_path, tenure=TENURE, crossed=crossed)
    (finding,) = said(study, "disagree")
    assert "by TENURE disagree with tenure in zone a, by 2 households" in finding.cause
    loaded = inputs.load(study)
    achieved = [np.array([[7.0, 3], [3, 2]]), loaded.controls[1].targets]
    reasons = explain(loaded.controls, achieved, loaded.sample, loaded.geography, study.allocation)
    assert (
        reasons[reasons != ""].tolist()
        == ["Controls conflict: crossed and tenure disagree here on TENURE."] * 2
    )


def test_one_zones_trouble_is_not_the_reason_for_its_towns_miss(tmp_path):
    study = study_in(
        tmp_path,
        crosswalk=ONE_TOWN + "\nc,T",
        also={"allocation": {"max_factor": 2}},
        tenure=TENURE + "\nc,own,0",
        size="town,SIZE,count\nT,1,5\nT,2+,10",
        population="zone,count\na,20\nb,9\nc,4",
    )
    loaded = inputs.load(study)
    tenure, size, population = (table.targets for table in loaded.controls)
    achieved = [tenure, size + np.array([1, -1]), population]
    reasons = explain(loaded.controls, achieved, loaded.sample, loaded.geography, study.allocation)
    # The town's own: with six renters of two people each, its 15 households hold 29 of the 33.
    assert ["no mix" in reason for reason in reasons if reason] == [True] * 2
