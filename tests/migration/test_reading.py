import numpy as np
import pandas as pd
import pytest

from popsynth.demo.migration import simulated_panel
from popsynth.errors import InputError
from popsynth.migration import features
from popsynth.migration.panel import guess_settings
from popsynth.migration.reading import read_panel

TARGET = "net migration next year"


@pytest.fixture
def towns():
    return simulated_panel(15).query("year < 2020").reset_index(drop=True)


def with_cell(frame, row, column, text):
    frame = frame.astype({column: object})
    frame.loc[row, column] = text
    return frame


def test_columns_are_guessed(towns, settings_for):
    settings = settings_for(towns)
    guessed = guess_settings(settings.table)
    assert (guessed.place, guessed.year, guessed.target) == ("town", "year", TARGET)
    panel = read_panel(settings)
    assert (panel.settings.population, panel.settings.current) == ("population", "net migration")
    assert list(panel.groups) == ["region"]
    assert "minutes to Alderby" not in panel.varying


def test_order_case_and_date_spelling_change_nothing(towns, settings_for):
    messy = with_cell(towns, 3, "town", towns["town"][3].upper())
    messy["year"] = "31.12." + messy["year"].astype(str)
    messy = pd.concat([messy[:1], messy[1:].sample(frac=1, random_state=0)])
    clean, read = (read_panel(settings_for(t, place="TOWN")) for t in (towns, messy))
    pd.testing.assert_frame_equal(read.rows, clean.rows)
    pd.testing.assert_frame_equal(read.indicators, clean.indicators)


def test_a_place_whose_last_target_is_known_is_carried_a_year_on(towns, settings_for):
    panel = read_panel(settings_for(towns, lag=["mean salary"]))
    first = towns[towns["town"] == towns["town"][0]]
    row = panel.rows.index[panel.rows["upcoming"]][0]
    assert list(panel.rows.loc[row, ["year", "observed"]]) == [2020, 2019]
    lagged = panel.indicators["mean salary"][: row + 1]
    np.testing.assert_array_equal(lagged, [np.nan, *first["mean salary"]])
    own = features.own_features(panel).loc[row]
    assert own[features.LATEST] * own[features.SIZE] == pytest.approx(first[TARGET].iloc[-1])


def test_history_is_earlier_targets_across_a_gap(towns, settings_for):
    gappy = pd.DataFrame(
        {"town": "A", "year": [2010, 2011, 2014], "population": 100, TARGET: [10, 30, -7]}
    )
    panel = read_panel(settings_for(pd.concat([gappy, towns[gappy.columns]])))
    own = features.own_features(panel)[:4]
    np.testing.assert_allclose(own[features.LATEST], [np.nan, 0.1, 0.3, -0.07])
    np.testing.assert_allclose(own[features.MEAN], [np.nan, 0.1, 0.2, 0.11])


def test_a_target_of_the_rows_own_year_is_refused_or_moved_up(settings_for):
    towns = simulated_panel(30)
    own_year = towns.drop(columns=TARGET)
    with pytest.raises(InputError, match="migration of the row's own year"):
        read_panel(settings_for(own_year, target="net migration"))
    moved = read_panel(settings_for(own_year, target="net migration", current="net migration"))
    pd.testing.assert_frame_equal(moved.rows, read_panel(settings_for(towns)).rows)


def test_accents_typed_in_two_ways_are_one_place(towns, settings_for):
    towns.loc[:4, "town"] = ["Besan\u00e7on"] * 3 + ["Besanc\u0327on"] * 2
    assert read_panel(settings_for(towns)).rows["place"].nunique() == 15


@pytest.mark.parametrize(
    ("spoil", "changes", "message"),
    [
        (lambda t: t, {"place": "x", "exclude": ["y"]}, r'(?s)no column "x".*no column "y"'),
        (lambda t: t, {"current": "year"}, "is given as year and current"),
        (lambda t: t, {"place": "region"}, "has a second row for"),
        (lambda t: t, {"lag": ["region"]}, "not among the numeric indicators"),
        (lambda t: with_cell(t, 2, TARGET, "many"), {}, f'row 4: {TARGET} is "many"'),
        (lambda t: with_cell(t, 2, "year", "soon"), {}, 'row 4: year is "soon"'),
        (lambda t: with_cell(t, 2, "population", 0), {}, 'row 4: population is "0"'),
        (lambda t: t[:20], {}, "20 rows of 4 places"),
        (lambda t: t.assign(rate=t[TARGET] / t["population"]), {}, "rate is all but a copy"),
        (lambda t: t.assign(now=t[TARGET]), {"current": "now"}, "now is all but a copy"),
    ],
)
def test_unusable_tables_are_refused(towns, settings_for, spoil, changes, message):
    with pytest.raises(InputError, match=message):
        read_panel(settings_for(spoil(towns), **changes))


def test_too_many_repeats_of_a_large_table_are_refused(settings_for):
    rows = np.arange(12_000)
    table = pd.DataFrame({"town": rows // 4, "year": 2000 + rows % 4, TARGET: rows % 7})
    with pytest.raises(InputError, match="83 repeats or fewer"):
        read_panel(settings_for(table, repeats=84))


def test_an_auxiliary_in_other_units_is_refused(towns, settings_for):
    cities = towns.assign(town=towns["town"] + " City", population=towns["population"] / 1000)
    with pytest.raises(InputError, match="same units"):
        read_panel(settings_for(towns, cities))


@pytest.mark.parametrize(
    ("name", "target_of_2012"), [("Net migration", 13), ("Net migration, following year", 12)]
)
def test_migration_is_of_its_own_year_unless_its_name_says_otherwise(
    tmp_path, name, target_of_2012
):
    rows = [(f"t{town}", 2000 + year, year + town) for town in range(20) for year in range(10, 20)]
    pd.DataFrame(rows, columns=["Town", "Year", name]).to_csv(tmp_path / "t.csv", index=False)
    found = read_panel(guess_settings(tmp_path / "t.csv")).rows.set_index(["place", "year"])
    assert found.loc[("t0", 2012), "target"] == target_of_2012
