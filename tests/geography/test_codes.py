import pytest

from popsynth.geography.codes import match_codes


@pytest.mark.parametrize(
    ("code", "known", "how"),
    [
        ("1400000US49001100100", "49001100100", "Census prefix"),
        ("1400000US06001400100", "6001400100", "leading zeros"),
        ("1001", "01001", "leading zeros"),
        ("12.0", "12", "leading zeros"),
        ("north  side", "North Side", "letter case"),
        ("E01000001 : City of London 001A", "E01000001", "code before"),
        ("42001-Abejar", "Abejar", "name after"),
    ],
)
def test_one_zone_under_two_codes(code, known, how):
    match = match_codes([code], ["77", known])
    assert match.positions.tolist() == [1]
    assert how in match.liberties[0]


def test_codes_that_differ_only_in_zeros_stay_apart_where_both_exist():
    assert match_codes(["1", "01", "001"], ["01", "1"]).positions.tolist() == [1, 0, -1]
    assert match_codes(["001"], ["01", "1"]).positions.tolist() == [-1]
