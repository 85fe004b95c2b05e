import pandas as pd
import pytest

from popsynth.core.labels import categories_picked, cells_of, match_labels
from popsynth.core.names import free_name
from popsynth.core.schema import Attribute
from popsynth.errors import InputError

BANDS = ["0-6", "7-15", "16-19", "20-64", "65+"]


def attribute(categories, aliases=None, **meaning):
    return Attribute("A", "persons", pd.Index(categories), aliases=aliases or {}, **meaning)


def matched(labels, categories, chosen=None):
    found = match_labels(labels, attribute(categories, chosen))
    return {label: sorted(match.values) for label, match in found.items()}


def cells(labels, categories):
    return cells_of(match_labels(labels, attribute(categories)), categories)


@pytest.mark.parametrize(
    ("typed", "categories", "meant"),
    [
        ("83..", ["82", "83", "84", "85+", ""], ["83", "84", "85+"]),
        ("..15", BANDS, ["0-6", "7-15"]),
        ("0..9", ["Under 5", "5 to 9", "10 or more"], ["Under 5", "5 to 9"]),
        ("-1..2.5", ["-2", "-1", "2.5", "3", "N"], ["-1", "2.5"]),
    ],
)
def test_a_typed_range_takes_numbers_and_whole_bands(typed, categories, meant):
    own = attribute(categories)
    assert list(own.categories[categories_picked(own, [typed])]) == meant


@pytest.mark.parametrize(
    ("categories", "why"), [(BANDS, 'part of the A band "16-19"'), (["f", "m"], "no numbers")]
)
def test_a_typed_range_that_cuts_a_band_or_meets_only_words_is_refused(categories, why):
    with pytest.raises(InputError, match=why):
        categories_picked(attribute(categories), ["..17"])


def test_a_taken_name_gets_the_first_free_number():
    is_taken = {"Plan", "Plan 2", "ages.v1.csv"}.__contains__
    assert [free_name(name, is_taken) for name in ("Plan", "Other")] == ["Plan 3", "Other"]
    assert free_name("ages.v1.csv", is_taken, of_file=True) == "ages.v1 (2).csv"


def test_case_and_spacing_are_overlooked_but_not_the_dash_of_a_range():
    assert matched(["Part Time", "FULL-TIME"], ["part_time", "full_time"]) == {
        "Part Time": ["part_time"],
        "FULL-TIME": ["full_time"],
    }
    assert matched(["1-5", "6-20"], ["2", "15"]) == {"1-5": ["2"], "6-20": ["15"]}


def test_words_for_the_sexes():
    assert matched(["Männer", "Frauen"], ["f", "m"]) == {"Männer": ["m"], "Frauen": ["f"]}
    assert matched(["Male", "Female"], ["1", "2"]) == {}


def test_none_is_a_category_before_it_is_a_number():
    assert matched(["none", "Several"], ["None", "Several", "0"])["Several"] == ["Several"]
    assert matched(["none", "Several"], ["None", "Several"])["none"] == ["None"]


def test_ranges_onto_numbers():
    assert matched(["Under 5", "5 to 9 years", "10+"], ["", "0", "4.5", "5", "9", "80"]) == {
        "Under 5": ["0", "4.5"],
        "5 to 9 years": ["5", "9"],
        "10+": ["80"],
    }


def test_a_wide_label_takes_several_bands():
    assert matched(["Under 16", "16 and over"], BANDS) == {
        "Under 16": ["0-6", "7-15"],
        "16 and over": ["16-19", "20-64", "65+"],
    }


def test_single_years_are_pooled_into_the_samples_bands():
    years = [*map(str, range(100)), "100 -"]
    assert [(cell[0], cell[-1]) for cell in cells(years, BANDS)] == [
        ("0", "6"),
        ("7", "15"),
        ("16", "19"),
        ("20", "64"),
        ("65", "100 -"),
    ]


def test_bands_that_cross_are_pooled_up_to_a_common_end():
    labels = ["0-4", "5-9", "10-19", "20-64", "65+"]
    assert cells(labels, BANDS) == [["0-4", "5-9", "10-19"], ["20-64"], ["65+"]]


def test_a_top_coded_size_pools_the_labels_above_it():
    labels = ["1 person", "2 people", "3 people", "4 or more people"]
    assert cells(labels, ["1", "2", "3+"]) == [labels[:1], labels[1:2], labels[2:]]


def test_part_of_a_band_is_not_the_band():
    assert "65-74" not in matched(["20-64", "65-74"], BANDS)
    assert "15-64" not in matched(["15-64", "65+"], BANDS)


def test_overlapping_ranges_are_never_added_up():
    assert cells(["0-84", "85-89", "85+"], ["3", "86"]) == [["0-84"], ["85-89"], ["85+"]]


def test_age_bands_are_not_laid_over_codes():
    assert matched(BANDS, ["1", "2", "3", "4", "5"]) == {}


def test_the_planners_choice_may_hold_codes_and_ranges():
    chosen = {"Working": ["1", "4 to 5"], "idle": ["3", "typo"]}
    found = match_labels(["working", "idle"], attribute(["1", "2", "3", "4", "5"], chosen))
    assert found["working"].values == {"1", "4", "5"}
    assert (found["idle"].values, found["idle"].unknown) == ({"3"}, ("typo",))
