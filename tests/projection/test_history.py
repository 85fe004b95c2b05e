"""Reading a history, the questions about it, and the command."""

import numpy as np
import pandas as pd
import pytest

from popsynth import project, synthesize
from popsynth.errors import InputError
from popsynth.projection.history import read_history
from popsynth.projection.settings import ProjectionSettings
from tests.faults.village import exit_code
from tests.projection.towns import BANDS, settled, steady


def read(*tables, **settings):
    return read_history(ProjectionSettings(history=tables, **settings))


def asked(*tables):
    """The one question, and the history under each of its answers."""
    settings = ProjectionSettings(history=tables)
    with pytest.raises(InputError) as raised:
        read_history(settings)
    (question,) = raised.value.problems
    return question.cause, [read_history(own.applied(settings)) for own in question.remedies]


def test_files_of_one_year_each_in_their_own_layouts_and_spellings(tmp_path):
    rows = steady().replace({"zone": {"Ash": "001", "Elm": "002", "Oak": "003"}})
    first, second, third = (own.drop(columns="year") for _, own in rows.groupby("year"))
    wide = first.pivot(index=["zone", "sex"], columns="age", values="count")[BANDS]
    wide.assign(Total=wide.sum(axis=1)).to_csv(tmp_path / "census 2010.csv", sep=";", decimal=",")
    ages = [range(5 * at, 5 * at + 5) for at in second["age"].map(BANDS.index)]
    single = second.assign(age=ages, count=second["count"] / 5).explode("age")
    single = single.replace({"sex": {"f": "Women", "m": "Men"}}).astype({"zone": int})
    single[::-1].to_csv(tmp_path / "2015.csv", index=False)
    third.assign(year="2020-01-01").to_excel(tmp_path / "latest.xlsx", index=False)
    history = read(*tmp_path.iterdir())
    assert (history.years, history.zones.tolist()) == ([2010, 2015, 2020], ["001", "002", "003"])
    for counts in history.counts.values():
        assert counts[1] == pytest.approx(settled(600))


def census_sheet(path, title):
    """As offices publish it: a title, sex above age, and a column of everyone with no age."""
    gap = "," * len(BANDS)
    lines = [
        title,
        "",
        f"Ward,All persons,Females{gap}Males{gap[1:]}",
        ",".join(["", "", *BANDS * 2]),
    ]
    for zone, women, men in (("Ash", 30, 20), ("Elm", 17, 13)):
        counts = [women] * len(BANDS) + [men] * len(BANDS)
        lines.append(",".join(map(str, [zone, sum(counts), *counts])))
    path.write_text("\n".join(lines))
    return path


def test_ages_are_found_beside_a_total_that_has_no_age(tmp_path):
    history = read(census_sheet(tmp_path / "wards.csv", "Census 2020"))
    assert history.counts[2020][:, :, 3].tolist() == [[30, 20], [17, 13]]


def test_the_year_of_a_download_is_not_taken_for_that_of_its_figures(tmp_path):
    path = tmp_path / "export_2023_11_22.csv"
    assert read(census_sheet(path, "Residents (released 2023)\nDate: 2020")).years == [2020]
    cause, answered = asked(census_sheet(path, "Census 2020"))
    assert "2020 and 2023" in cause
    assert [own.years for own in answered] == [[2020], [2023]]


def test_a_pivot_with_a_column_that_is_no_age_is_a_question():
    wide = steady().pivot(index=["zone", "year", "sex"], columns="age", values="count")
    cause, (history,) = asked(wide.assign(**{"Not stated": 2}).reset_index())
    assert '"Not stated", which is not an age' in cause
    assert history.counts[2020][1] == pytest.approx(settled(600))


def test_men_and_women_may_have_a_file_each(tmp_path):
    for (year, sex), rows in steady().groupby(["year", "sex"]):
        name, factor = {"f": ("Females", 2), "m": ("Males", 1)}[sex]
        rows = rows.assign(count=factor * rows["count"]).drop(columns=["year", "sex"])
        rows.to_csv(tmp_path / f"{name} {year}.csv", index=False)
    history = read(*tmp_path.iterdir())
    assert dict(zip(history.sexes, history.counts[2015][1, :, 0], strict=True)) == {
        "females": 1200,
        "males": 600,
    }


def test_a_gap_is_a_question():
    cause, (filled, latest) = asked(steady([1995, 2000, 2010, 2015, 2020]))
    assert "from 2000 to 2010" in cause
    assert list(filled.counts) == [1995, 2000, 2005, 2010, 2015, 2020]
    assert latest.years == [2010, 2015, 2020]


def test_zones_that_change_are_a_question():
    rows = steady().query("zone != 'Oak' or year > 2010")
    cause, (empty, unknown, latest) = asked(rows)
    assert "2010 has no Oak" in cause
    assert not empty.counts[2010][2].any()
    assert unknown.counts[2010][2] == pytest.approx(settled(400))
    assert latest.years == [2015, 2020]


def test_bands_that_change_are_a_question():
    tens = {band: f"{at // 2 * 10}-{at // 2 * 10 + 9}" for at, band in enumerate(BANDS)}
    old = steady([2010]).replace({"age": tens | dict.fromkeys(BANDS[-2:], "80+")})
    old = old.groupby(["zone", "year", "age", "sex"])["count"].sum()
    cause, (regrouped, latest) = asked(old, steady([2015, 2020]))
    assert "one starts at 5 in 2015, and none does in 2010" in cause
    assert regrouped.bands[-1] == "80+"
    assert regrouped.counts[2010] == pytest.approx(regrouped.counts[2020], rel=0.03)
    assert latest.years == [2015, 2020]


def test_a_missing_cell_is_a_question_unless_it_would_hold_few():
    cause, (estimated, zero) = asked(steady().drop(index=3))
    assert "ages from 15 in Ash" in cause
    assert (estimated.counts[2010][0, 0, 3], zero.counts[2010][0, 0, 3]) == (
        pytest.approx(1000, abs=20),
        0,
    )
    sparse = steady(Farm=lambda _: np.eye(2, 18)).query("count > 0")
    assert read(sparse).counts[2020][-1].sum() == 2


def test_a_further_column_and_an_unknown_age_are_questions():
    rows = steady()
    both = pd.concat([rows.assign(citizenship="national"), rows.assign(citizenship="foreign")])
    _, (added, one, _) = asked(both.assign(count=both["count"] * np.repeat([1, 0.1], len(rows))))
    assert (added.counts[2020][0, 0, 0], one.counts[2020][0, 0, 0]) == pytest.approx((1111, 1010))
    cause, (known,) = asked(pd.concat([rows, rows.query("age == '0-4'").assign(age="Not stated")]))
    assert "Not stated" in cause
    assert known.counts[2020][0] == pytest.approx(settled(1010))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows.query("age != '10-14'"), '"5-9" are followed by "15-19"'),
        (lambda rows: rows.query("age != '0-4'"), "ages start at 5-9"),
        (lambda rows: rows.query("year == 2020").drop(columns="year"), "which year it is of"),
        (lambda rows: rows.groupby(["zone", "year"])["count"].sum(), "It has no ages"),
        (lambda rows: [rows, rows.query("year == 2015")], "have the year 2015"),
        (lambda rows: rows.query("year != 2010 or sex == 'f'"), "the same sexes"),
        (lambda rows: rows.assign(year=rows["year"] + 20), "2040 cannot be projected"),
    ],
)
def test_what_cannot_be_used_is_named(change, words):
    with pytest.raises(InputError, match=words):
        project(change(steady()), 2040)


def test_the_command_asks_in_flags_and_writes_controls_that_synthesize_takes(tmp_path, capsys):
    steady([2000, 2010, 2015, 2020]).to_csv(history := tmp_path / "history.csv", index=False)
    flags = ["projection", "--history", history, "--year", 2040, "--out", out := tmp_path / "out"]
    assert exit_code(*flags) == 2
    assert "Use only the years from 2010: --first-year 2010" in capsys.readouterr().err
    assert not out.exists()
    assert exit_code(*flags, "--first-year", 2010) == 0
    cells = pd.read_csv(out / "projection.csv")
    assert cells.columns.tolist() == ["zone", "year", "age", "sex", "count", "low", "high"]
    sample = pd.DataFrame({"age": np.repeat(np.arange(95), 2), "sex": ["female", "male"] * 95})
    run = synthesize(persons=sample, controls=[out / "controls.csv"])
    assert run.record.control_error == 0
    assert len(run.persons) == pytest.approx(cells["count"].sum(), abs=18)

    (tmp_path / "controls.csv").write_text("mine")
    assert exit_code(*flags[:-1], tmp_path, "--first-year", 2010) == 2
    assert (tmp_path / "controls.csv").read_text() == "mine"
