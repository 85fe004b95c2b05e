import pandas as pd
import pytest

from popsynth.plots import fit


def test_many_numbers_become_a_histogram_that_leaves_out_the_missing():
    shares = pd.Series(1 / 601, [*map(str, range(600)), ""])
    (bars,) = fit.category_shares(shares, shares * 0 + 2).data
    assert list(bars.y) == pytest.approx([10 / 601] * 60)
    assert list(bars.customdata) == [20] * 60


def test_many_words_show_the_commonest():
    shares = pd.Series(range(200), [f"job {number}" for number in range(200)])
    assert fit.category_shares(shares, shares * 0 + 2).data[0].x[:2] == ("job 199", "job 198")


def test_each_series_is_a_share_of_its_own_total():
    controls = pd.DataFrame({"control": ["a", "b"], "total": [1, 3], "achieved": [1.0, 1.0]})
    bars = fit.target_shares(controls, "persons").data
    assert {bar.name: list(bar.y) for bar in bars} == {
        "Target": [0.25, 0.75],
        "Synthetic": [0.5, 0.5],
    }


@pytest.mark.parametrize(
    ("pattern", "tick"),
    [
        ("Employed and at work, hours a week: {}", "Employed and at wo… week: 15"),
        ("Employed and at work {} hours a week", "Employed and at work 15<br>hours a week"),
    ],
)
def test_long_labels_stay_distinct_on_the_axis_and_whole_under_the_mouse(pattern, tick):
    names = [pattern.format(hours) for hours in (15, 35)]
    figure = fit.category_shares(pd.Series([0.25, 0.75], names), pd.Series([1, 3], names))
    assert figure.layout.xaxis.ticktext[0] == tick
    assert list(figure.data[0].x) == list(figure.data[0].hovertext) == names
