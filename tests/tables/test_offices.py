import csv
import io

import numpy as np
import pytest

from popsynth.cli import main
from popsynth.tables.marginals import read_marginals

# Published totals, or those of the file's own total rows.
POPULATIONS = {
    "office_exports/de_genesis_kreise_sex_age.csv": 83_166_711,
    "office_exports/uk_nomis_region_age_sex.xlsx": 56_550_138,
    "office_exports/us_tableview_p1_states.csv": 331_449_281 + 3_285_874,
    "office_exports/us_tableview_s0101_nation.csv": 329_725_481,
    "office_exports/us_tableview_s0101_merged.xlsx": 340_110_990,
    "utah/ACSDT5Y2023.B01001-Data.csv": 3_331_187,
    "utah/county_households_by_size.csv": 1_124_822,
    "utah/county_households_by_income.csv": 1_124_822,
}


def inspect(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["inspect", *map(str, arguments)])
    out, err = capsys.readouterr()
    return stopped.value.code, list(csv.DictReader(io.StringIO(out))), err


def test_every_export_gives_its_cells_and_zones_with_no_correction(shared, capsys):
    folder = shared / "data/office_exports"
    with (folder / "expected.csv").open(encoding="utf-8") as file:
        expected = list(csv.DictReader(file))
    printed = {name: inspect(capsys, folder / name) for name in {own["file"] for own in expected}}
    assert len(printed) == 14
    for cell in expected:
        code, rows, said = printed[cell["file"]]
        labels = set(cell["category"].replace("!!", " | ").split(" | "))
        found = [row for row in rows if row["zone"] == cell["zone"] and labels <= set(row.values())]
        assert code == 0
        assert cell["value"] in [row["count"] for row in found], cell
        zones = {row["zone"] for row in rows if row["is_total"] == "False"}
        assert len(zones) == int(cell["n_zones"]), cell
        assert said.count("Question:") == said.count("Question: It has counts for"), cell


@pytest.mark.parametrize("name", POPULATIONS)
def test_nobody_is_counted_twice(shared, name):
    table = read_marginals(shared / "data" / name)
    assert np.nansum(table.values[~table.is_total]) == POPULATIONS[name]


def test_the_flags_that_a_question_offers_answer_it(tmp_path, capsys):
    path = tmp_path / "t.csv"
    path.write_text("Area,2020,2021\nA,5,6\nB,7,9\n")
    assert "2021 (2 zones, total 15): --keep year=2021" in inspect(capsys, path)[2]
    code, rows, said = inspect(capsys, path, "--keep", "year=2021")
    assert (code, [row["count"] for row in rows], "Question" in said) == (0, ["6", "9"], False)


def test_bad_input_is_exit_2(tmp_path, capsys):
    path = tmp_path / "t.csv"
    path.write_text("zone,count\nA,5\nB,-1\n")
    code, rows, said = inspect(capsys, path)
    assert (code, rows) == (2, [])
    assert said.startswith("t.csv, row 3: The count -1 is negative.")
    assert inspect(capsys, path, "--dash", "maybe")[2].startswith("--dash: ")
