"""Files that could be read in two ways are settled by evidence, or asked about."""

import pytest
import xlsxwriter

from popsynth import inputs
from popsynth.errors import InputError
from popsynth.tables.read import read_table
from tests.inputs.studies import CROSSWALK, TENURE, remedied, said, study_in, targets
from tests.tables.saving import save_workbook


@pytest.mark.parametrize(("answer", "total"), [("1250", 3375), ("About 1.2", 3.375)])
def test_a_number_that_could_be_either_is_asked_about(tmp_path, answer, total):
    study = study_in(
        tmp_path, households=None, persons="SEX;weight\nf;1,250\nm;2,125", also={"size": 5}
    )
    study = remedied(study, "What number is 1,250?", answer)
    assert inputs.load(study).sample.weights.sum() == total


def test_a_decimal_mark_that_shows_only_far_down_decides(tmp_path):
    weights = [f"1,{n}" for n in range(100, 999)]
    (tmp_path / "t.csv").write_text("id;w\n" + "".join(f"a;{w}\n" for w in [*weights, "2", "0,5"]))
    assert read_table(tmp_path / "t.csv").numbers("w")[[0, -1]].tolist() == [1.1, 0.5]


def test_a_number_in_doubt_is_refused_and_a_code_stays(tmp_path):
    (tmp_path / "t.csv").write_text("id;w\na;1,250\nb;2,125\n")
    table = read_table(tmp_path / "t.csv")
    assert table.frame["w"].tolist() == ["1,250", "2,125"]
    with pytest.raises(InputError, match="column w: What number is 1,250"):
        table.numbers("w")


def with_crosswalk(folder, sheets, **geography):
    book = save_workbook(folder / "book.xlsx", sheets)
    return study_in(folder, t=TENURE, also={"geography": {"crosswalk": book, **geography}})


def districts(study):
    return inputs.load(study).geography.zones.set_index("zone")["district"].to_dict()


def test_a_crosswalks_sheet_is_found_by_evidence_or_asked_about(tmp_path):
    new = [row.split(",") for row in CROSSWALK.splitlines()]
    old, right = [new[0], *([f"z{n}", "north"] for n in range(40))], {"a": "north", "b": "south"}
    study = with_crosswalk(tmp_path, {"2011": old, "2021": new})
    assert districts(remedied(study, "Which of its sheets holds the crosswalk", "2021")) == right
    assert districts(with_crosswalk(tmp_path, {"Old": old, "Crosswalk": new})) == right
    other = [["zone", "school"], *old[1:]]
    study = with_crosswalk(tmp_path, {"A": other, "B": new}, levels=["zone", "district"])
    assert districts(study) == right


def test_zeros_that_a_cells_format_shows_keep_zones_apart(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B3", ["zone", "households"])
        for row, (zone, shown) in enumerate([(12, "000"), (12, "General"), (101.1, "0000.00")], 3):
            sheet.write(row, 1, zone, book.add_format({"num_format": shown}))
            sheet.write(row, 2, row * row)
    crosswalk = "zone,district\n12,north\n012,south\n0101.10,south"
    study = study_in(tmp_path, crosswalk=crosswalk).updated(
        controls=[{"file": tmp_path / "t.xlsx"}]
    )
    counts = {zone: sum(cells.values()) for zone, cells in targets(study, "t").items()}
    assert counts == {"012": 9, "12": 16, "0101.10": 25}


@pytest.mark.parametrize(
    ("rows", "zones"),
    [
        ("Ash,1213\nElm,2571\nTown,3784", {"Ash", "Elm"}),
        ("Ash,1213\nElm,2571\nNorth,3784\nOak,911\nFir,1502", {"Ash", "Elm", "Oak", "Fir"}),
    ],
)
def test_a_named_zone_that_is_the_sum_of_a_few_is_asked_about(tmp_path, rows, zones):
    study = study_in(tmp_path, t=f"zone,count\n{rows}")
    assert set(targets(remedied(study, "may be a total", "No"), "t")) == zones


def test_zones_in_round_shares_are_zones_although_they_add_up(tmp_path):
    zones = {"Ash": 1, "Elm": 2, "Oak": 3}
    rows = "".join(f"\n{zone},m,{n * 121}\n{zone},f,{n * 134}" for zone, n in zones.items())
    assert set(targets(study_in(tmp_path, t=f"zone,SEX,count{rows}"), "t")) == set(zones)


def test_heads_in_thousands_are_categories_and_ask_for_the_scale(tmp_path):
    study = study_in(tmp_path, t="zone,Males ('000),Females ('000)\na,1.2,1.3\nb,2.5,2.1")
    cells = targets(remedied(study, "in thousands?", "In thousands"), "t")["a"]
    assert cells == {"SEX=Males": 1200, "SEX=Females": 1300}


def test_ages_in_months_are_not_taken_for_years(tmp_path):
    bands = "0-5 months,1", "6-23 months,2", "24-59 months,4", "5-17 years,8", "18+ years,50"
    study = study_in(
        tmp_path,
        households=None,
        persons="AGE\n0\n1\n2\n4\n5\n17\n18\n30",
        t="zone,AGE,count\n" + "\n".join(f"a,{band}" for band in bands),
    )
    (table,) = inputs.load(remedied(study, "ages in months", "In years")).controls
    ages = [sorted(map(int, cell.values["AGE"])) for cell in table.cells]
    assert sorted(zip(ages, table.targets[0], strict=True)) == [
        ([0, 1], 3),
        ([2, 4], 4),
        ([5, 17], 8),
        ([18, 30], 50),
    ]


def test_totals_beside_other_figures_are_offered_on_their_own(tmp_path):
    study = study_in(tmp_path, t="TAZ,TOTPOP,TOTHH,EMP\n1,250,100,40\n2,130,60,300\n3,410,170,12")
    study = remedied(study, "do not say", "leave out EMP")
    assert not said(study, "do not say")
    totals = {table.counts: table.targets.sum() for table in inputs.load(study).controls}
    assert totals == {"persons": 790, "households": 330}
