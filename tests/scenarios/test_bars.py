"""The preview's HTML bars, read back as XML."""

from xml.etree import ElementTree

import pandas as pd

from popsynth.plots import scenario_bars

TEXT = '<img src="x"> & "more"'


def styles(html, tag):
    return [bar.get("style") for bar in ElementTree.fromstring(html).iter(tag)]


def test_shifts_run_from_the_middle_and_users_text_stays_text():
    shifts = pd.DataFrame(
        {
            "attribute": TEXT,
            "label": [TEXT, ""],
            "base_share": [10.0, 50.0],
            "share": [14.0, 48.0],
            "points": [4.0, -2.0],
            "source": ["set", "inferred"],
        }
    )
    html = scenario_bars.shift_bars(shifts)
    assert styles(html, "i") == ["left:50.0%;width:50.0%", "left:25.0%;width:25.0%"]
    root = ElementTree.fromstring(html)
    assert [row.get("class") for row in root.iter("p")] == ["set", "inferred"]
    assert [each.text for each in (*root.iter("h6"), *root.iter("b"))] == [TEXT, TEXT, "(missing)"]
    ranged = scenario_bars.shift_bars(shifts.assign(low=[3, -2], high=[5, 1]))
    rows = ElementTree.fromstring(ranged).iter("p")
    assert [row.get("class") for row in rows] == ["set", "inferred unclear"]
    assert styles(ranged, "u") == ["left:80.0%;width:20.0%", "left:30.0%;width:30.0%"]


def test_the_pyramid_has_the_oldest_on_top():
    cells = pd.DataFrame(
        {"age": ["0-64", "65+"], "sex": TEXT, "base": [80, 20], "scenario": [60, 40]}
    )
    html = scenario_bars.pyramid(cells)
    assert styles(html, "i") == ["left:0.0%;width:50.0%", "left:0.0%;width:75.0%"]
    assert styles(html, "u") == ["left:0.0%;width:25.0%", "left:0.0%;width:100.0%"]
