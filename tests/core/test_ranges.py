import math
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from popsynth.core.ranges import A_DATE, parse_range, parse_ranges


def holds(span, value):
    return span.low <= value < span.high


@pytest.mark.parametrize(
    ("label", "inside", "outside"),
    [
        ("5 to 9 years", [5, 9], [4, 10]),
        ("05-09", [5, 9], [4, 10]),
        ("5 – 9", [5, 9], [4, 10]),
        ("18 and 19 years", [18, 19], [17, 20]),
        ("20 years", [20], [19, 21]),
        ("Under 5", [-1, 4.9], [5]),
        ("<5", [4], [5]),
        ("≤ 5", [5], [5.1]),
        ("up to 5", [5], [6]),
        ("5 or less", [0, 5], [6]),
        ("- 14", [0, 14], [15]),
        ("85+", [85, 120], [84]),
        ("100 -", [100, 101], [99]),
        ("85 years and over", [85, 99], [84]),
        ("Over 65", [66], [65]),
        ("more than 3", [4], [3]),
        ("7 or more people", [7, 20], [6]),
        ("4-or-more-person household", [4, 9], [3]),
        ("1-person household", [1], [2]),
        ("No vehicle available", [0], [1]),
        ("$10,000 to $14,999", [10_000, 14_999], [9_999, 15_000]),
        ("Less than $10,000", [-500, 9_999], [10_000]),
        ("$200,000 or more", [200_000], [199_999]),
        ("1.000 bis unter 1.500 Euro", [1_000, 1_499], [999, 1_500]),
        ("10 000 à 19 999", [10_000, 19_999], [20_000]),
        ("25-50k", [25_000, 49_999], [24_999, 50_001]),
        ("500-1k", [500, 999], [499, 1_001]),
        ("1,5 - 2,5", [1.5, 2.5], [1.4, 2.6]),
        ("-5 to -1", [-5, -1], [0]),
        ("unter 3 Jahre", [2], [3]),
        ("75 Jahre und mehr", [75, 90], [74]),
        ("75 ans et plus", [75, 90], [74]),
        ("85 y más", [85, 90], [84]),
        ("100+ år", [100, 101], [99]),
        ("Y15-64", [15, 64], [14, 65]),
        ("Y_LT15", [14], [15]),
        ("Y_GE65", [65, 90], [64]),
        ("Y15T64", [15, 64], [14, 65]),
        ("Age_85ov", [85, 99], [84]),
        ("15歳未満", [14], [15]),
        ("15～64歳", [15, 64], [14, 65]),
        ("65歳以上", [65, 90], [64]),
        ("65 и старше", [65, 90], [64]),
        ("age_0_4", [0, 4], [5]),
        ("hh_size_4_plus", [4, 9], [3]),
    ],
)
def test_label_names_its_numbers(label, inside, outside):
    span = parse_range(label)
    assert [holds(span, value) for value in inside] == [True] * len(inside)
    assert [holds(span, value) for value in outside] == [False] * len(outside)


@pytest.mark.parametrize(
    "label", ["", "Male", "not_working", "9-5", "2 adults, 1 child", "1 adult 2 children", "1-2-3"]
)
def test_other_labels_are_no_range(label):
    assert parse_range(label) is None


def test_a_shared_end_belongs_to_the_higher_band():
    spans = parse_ranges(["0-25k", "25-50k", "50k+"])
    assert [label for label, span in spans.items() if holds(span, 25_000)] == ["25-50k"]
    assert [label for label, span in spans.items() if holds(span, 50_000)] == ["50k+"]


@pytest.mark.parametrize("label", ["05-set", "out/14", "5-sept.", "05.сен", "5/9/27", "5月9日"])
def test_a_band_that_became_a_date_is_known_for_one(label):
    assert A_DATE.fullmatch(label)
    assert parse_range(label) is None


@pytest.mark.parametrize("stem", ["AGE", "P20_POP"])
def test_bands_with_nothing_between_their_ends(stem):
    spans = parse_ranges(stem + ends for ends in ["0004", "0519", "2064", "65P"])
    assert [tuple(span) for span in spans.values()][:3] == [(0, 5), (5, 20), (20, 65)]
    assert tuple(spans[f"{stem}65P"]) == (65, math.inf)
    assert parse_ranges(["HH2020", "HH2030"])["HH2020"].low == 2020


@pytest.mark.parametrize(
    ("labels", "unread"),
    [
        (["0-14", "15-64", "65 ja vanhemmat"], ["65 ja vanhemmat"]),
        (["0-4", "46635", "41913", "15-19"], ["46635", "41913"]),
        (["18 and 19 years", "20 years", "21 years"], []),
        (["0 cars", "1-2 cars", "3 cars"], []),
    ],
)
def test_a_lone_number_that_may_be_a_band_is_not_taken_at_its_word(labels, unread):
    assert [label for label in labels if label not in parse_ranges(labels)] == unread


STYLES = [
    ("Under {}", "{} to {} years", "{} years and over", 1),
    ("<{}", "{}-{}", "{}+", 1),
    ("Less than ${:,}", "${:,} to ${:,}", "${:,} or more", 1),
    ("Y_LT{}", "Y{}-{}", "Y_GE{}", 1),
    ("unter {}", "{} bis unter {}", "{} und mehr", 0),
    ("below {}", "{} - {}", "{} -", 0),
]


@given(
    starts=st.lists(st.integers(1, 2_000_000), min_size=2, max_size=8, unique=True).map(sorted),
    style=st.sampled_from(STYLES),
    offset=st.sampled_from([-1, -0.5, 0, 0.5]),
)
def test_bands_written_in_any_style_put_each_value_in_its_own(starts, style, offset):
    first, middle, last, gap = style
    labels = [
        first.format(starts[0]),
        *(middle.format(low, high - gap) for low, high in pairwise(starts)),
        last.format(starts[-1]),
    ]
    spans = parse_ranges(labels)
    for value in (start + offset for start in starts):
        expected = labels[sum(value >= start for start in starts)]
        assert [label for label in labels if holds(spans[label], value)] == [expected]


@given(st.text("0123456789 .,-+<>=k$_toundermoe٣²", max_size=25) | st.text())
def test_any_text_gives_a_proper_range_or_none(label):
    span = parse_ranges([label]).get(label)
    assert span is None or (span.low < span.high and not math.isnan(span.low))
