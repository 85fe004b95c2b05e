import pytest

from popsynth.core.zone_codes import match_codes


@pytest.mark.parametrize(
    ("code", "known", "how"),
    [
        ("1400000US49001100100", "49001100100", "Census prefix"),
        ("1400000US06001400100", "6001400100", "leading zeros"),
        ("1001", "01001", "leading zeros"),
        ("12.0", "12", "after the point"),
        ("0101.10", "101.1", "after the point"),
        ("100.00", "100", "after the point"),
        ("EVRY COURCOURONNES", "Évry-Courcouronnes", "accents"),
        ("St Marys", "St. Mary's", "punctuation"),
        ("north  side", "North Side", "letter case"),
        ("E01000001 : City of London 001A", "E01000001", "code before"),
        ("42001-Abejar", "Abejar", "name after"),
    ],
)
def test_one_zone_under_two_codes(code, known, how):
    match = match_codes([code], ["77", known])
    assert match.positions.tolist() == [1]
    assert how in match.liberties[0]


@pytest.mark.parametrize(
    ("code", "known"), [("1-12", "11-2"), ("10", "1.0"), ("1.1", "11"), ("-1", "1")]
)
def test_other_numbers_are_other_zones(code, known):
    assert match_codes([code], [known]).matched == 0


def test_codes_that_differ_only_in_zeros_stay_apart_where_both_exist():
    assert match_codes(["1", "01", "001"], ["01", "1"]).positions.tolist() == [1, 0, -1]
    assert match_codes(["001"], ["01", "1"]).positions.tolist() == [-1]
