import csv
import gzip
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from popsynth.errors import InputError
from popsynth.tables import limits
from popsynth.tables.read import read_table
from popsynth.tables.text import read_text
from tests.tables.saving import save_csv, save_workbook

ROWS = [
    ["id", "town", "status", "code", "weight"],
    ["1234567890123456789", "Äänekoski", "None", "007", "1234.5"],
    ["1234567890123456788", "Åre, by", "NA", "010", "2"],
    ["1234567890123456787", "Köln", "null", "", "0.25"],
]


def cells(path, **options):
    frame = read_table(path, **options).frame
    return [list(frame.columns), *frame.to_numpy().tolist()]


def with_weights(*weights):
    return [ROWS[0], *([*row[:-1], own] for row, own in zip(ROWS[1:], weights, strict=True))]


WAYS = {
    "clean": ROWS,
    "title": [["Survey of 2024"], [], *ROWS],
    "padded title": [["Survey", "", "", "", ""], ["Source:", "ours", "", "", ""], *ROWS],
    "comments": [["# made in May"], ROWS[0], ROWS[1], ["# checked"], *ROWS[2:]],
    "group names": [["Details", "", "", "", "Values"], *ROWS],
    "units": [ROWS[0], ["", "", "", "", "persons"], *ROWS[1:]],
    "longer names": [ROWS[0], ["Person", "Home", "Marital", "Post code", "Factor"], *ROWS[1:]],
    "empty rows": [[], *ROWS[:2], [], [""] * 5, *ROWS[2:], [""] * 5],
    "footer": [*ROWS, [], ["Source: the survey"]],
    "total": [*ROWS, ["Total", "", "", "", "1236.75"]],
    "spaces": [[f" {cell} " for cell in row] for row in ROWS],
    "margins": [["", *row, ""] for row in ROWS],
    "decimal commas": with_weights("1234,5", "2,0", "0,25"),
    "thousands points": with_weights("1.234,5", "2", "0,25"),
    "thousands commas": with_weights("1,234.5", "2.0", "0.25"),
    "thousands spaces": with_weights("1\u00a0234,5", "2", "0,25"),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_table_saved_in_any_ordinary_way_is_the_same(tmp_path, way):
    for separator, encoding, end in (
        (",", "utf-8", "\n"),
        (";", "cp1252", "\r\n"),
        ("\t", "utf-16", "\r\n"),
        ("|", "utf-8-sig", "\r"),
    ):
        path = tmp_path / "T.CSV"
        save_csv(path, WAYS[way], separator=separator, encoding=encoding, end=end)
        # Four accents are little to go by. A wrong guess says so, and the setting overrules it.
        if (found := cells(path)) != ROWS and encoding == "cp1252":
            assert "warning" in {problem.severity for problem in read_table(path).problems}
            found = cells(path, encoding=encoding)
        assert found == ROWS, separator


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Väestö iän mukaan, Äänekoski, Yhteensä"),
        ("cp1252", "Département, Côte-d'Or, Ardèche, année"),
        ("cp1252", "Logroño, Cádiz, años, São Paulo"),
        ("cp1252", "Bærum, Tromsø, Ålesund"),
        ("cp1250", "Łódź, mężczyźni, ogółem, Świętokrzyskie"),
        ("cp1250", "Győr"),
        ("cp1253", "Θεσσαλονίκη"),
        ("cp1254", "İzmir, Eskişehir, Muğla"),
        ("cp1251", "Невинномысск, численность населения, мужчины"),
        ("cp932", "市区町村、男女別の人口、東京都、北海道"),
    ],
)
def test_encodings(tmp_path, encoding, text):
    text = f"zone;name\n1;{text}\n2;plain words\n"
    (tmp_path / "t.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_text(tmp_path / "t.txt") == text


def test_an_accent_beyond_what_is_detected_is_read_or_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("popsynth.tables.text._DETECTED_FROM", 100)
    rows = [["id", "town"], *([str(n), "Ash"] for n in range(30_000))]
    rows[15_000][1] = "Åre"
    assert cells(save_csv(tmp_path / "t.csv", rows)) == rows
    path = save_csv(tmp_path / "t.csv", rows, encoding="cp1252")
    with pytest.raises(InputError, match="not text in the encoding utf-8"):
        read_table(path)
    assert cells(path, encoding="cp1252") == rows


def test_other_formats(tmp_path):
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0]).astype({"weight": float})
    typed = frame.astype({"id": np.int64, "status": "category"}).replace({"code": {"": None}})
    typed.to_parquet(tmp_path / "t.parquet")
    sheets = {"Notes": [["Read me"]], "Data": [[], ROWS[0], *frame.to_numpy().tolist()]}
    save_workbook(tmp_path / "t.xlsx", sheets)
    text = save_csv(tmp_path / "t.csv", ROWS).read_bytes()
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(text))
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("../data/t.csv", text)
        archive.writestr("__MACOSX/._t.csv", b"\0\5")
        archive.writestr("readme.txt", "A survey.")
    pyreadstat.write_xport(frame, str(tmp_path / "t.xpt"))
    for name in ("t.parquet", "t.xlsx", "t.csv.gz", "t.zip", "t.xpt"):
        assert cells(tmp_path / name) == ROWS, name
    assert read_table(tmp_path / "t.xlsx").place(0) == "Data, row 3"
    assert read_table(tmp_path / "t.xlsx").problems[0].cause == '"Data" was read, and not "Notes".'


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_values_come_out_as_their_labels(tmp_path, suffix):
    frame = pd.DataFrame({"id": [1e15, 2, 3], "sex": [1, 2, np.nan], "age": [30, 99, 41]})
    labels = {"sex": {1: "male", 2: "female"}, "age": {99: "refused"}}
    path = tmp_path / f"t.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(frame, str(path), variable_value_labels=labels)
    assert cells(path)[1:] == [
        ["1" + "0" * 15, "male", "30"],
        ["2", "female", "refused"],
        ["3", "", "41"],
    ]


def test_places_numbers_and_names(tmp_path):
    table = read_table(save_csv(tmp_path / "t.csv", WAYS["empty rows"]), ["Weight", "CODE", "x"])
    assert (list(table.frame), table.names) == (["code", "weight"], tuple(ROWS[0]))
    assert [table.place(row) for row in range(3)] == ["row 3", "row 6", "row 7"]
    np.testing.assert_array_equal(table.numbers("code"), [7, 10, np.nan])
    assert (table.column(" WEIGHT"), table.column("height")) == ("weight", None)


@pytest.mark.parametrize(
    "text",
    [
        "tract,name\n101.00,a\n101.10,b\n101.1,c\n",
        "id,a,b,c\n1,x,y,z\n2,,,\n",
        "zone,name\n1,Total\n2,b\nTotal,c\n",
        "id,tag\n#1,a\n#2,b\n",
        'modes,weight,size\n"1,3",6.184,1.5\n2,7.201,2\n',
        "AGE\n0-6\n7-15\n",
        "a,b,c\nNA,NA,NA\n1,2,3\n4,5,6\n",
        "zone,district\nExternal,Outside\n1,North\n2,South\n3,South\n",
        "name,kind\nCity,Town\nA,B\nC,D\n",
        "a,b\n.,.\n1,2\n4,5\n",
        "AGE\nrefused\n1\n2\n3\n",
        "id,code\n1.23457E+11,1E5\n2,3\n",
    ],
)
def test_records_and_codes_are_not_mistaken_for_anything_else(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert cells(tmp_path / "t.csv") == list(csv.reader(text.splitlines()))


@pytest.mark.parametrize(
    "text", ["zone,district\nA,North\nB,South\nC,South\n", "place,net\nA,3\nB,-4\nC,5\n"]
)
def test_group_names_over_two_columns_are_not_the_header(tmp_path, text):
    (tmp_path / "t.csv").write_text(f"Details,Values\n{text}")
    assert cells(tmp_path / "t.csv") == list(csv.reader(text.splitlines()))
    assert "is read as a title" in read_table(tmp_path / "t.csv").problems[0].cause


def test_an_accountants_negatives_are_numbers_and_stay_as_labels(tmp_path):
    written = ["(1.234,5)", "89-", "2.000", "12 km"]
    rows = [["id", "net"], *enumerate(written)]
    table = read_table(save_csv(tmp_path / "t.csv", rows, separator=";"))
    np.testing.assert_array_equal(table.numbers("net"), [-1234.5, -89, 2000, np.nan])
    assert list(table.frame["net"]) == ["(1.234,5)", "89-", "2000", "12 km"]


def test_an_id_that_r_wrote_as_a_power_is_the_id(tmp_path):
    (tmp_path / "t.csv").write_text("id,size\n99999,1\n1e+05,2\n")
    assert cells(tmp_path / "t.csv")[2] == ["100000", "2"]


def test_thousands_points_in_a_workbook_go_with_its_decimal_commas(tmp_path):
    rows = [["income", "weight"], ["12.345", "1.234,5"], ["56.789", "2,25"]]
    assert cells(save_workbook(tmp_path / "t.xlsx", {"Data": rows}))[1] == ["12345", "1234.5"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", None, "cannot be opened"),
        ("t.csv", b"", "is empty"),
        ("t.csv", b",,\n\n", "is empty"),
        ("t.csv", b"a,b\n", "a header and no rows"),
        ("t.csv", b"a,b,c\n1,2,3\n4,5\n6,7,8\n", "row 3: It has 2 fields, and the header has 3"),
        ("t.csv", b"a,b,c\n1,2,3\n4,5,6,7\n", "row 3: It has 4 fields, and the header has 3"),
        ("t.csv", b"a,b,c\n1,2,3\n4", "row 3: It has 1 field, and"),
        ("t.csv", b'a,b\n1,"x\n2,y\n3,z\n', "quotation mark"),
        ("t.csv", b"a," * 20_000 + b"\n", "columns, and the limit is"),
        ("t.csv", bytes(range(256)) * 4, "not a text file"),
        ("t.xlsx", b"a,b\n1,2\n", "cannot be read as a .xlsx"),
        ("t.parquet", b"PAR1", "cannot be read as a .parquet"),
        ("t.zip", b"PK", "cannot be read as a .zip"),
        ("t.sav", b"x", "cannot be read as a .sav"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)


def test_an_archive_is_refused_by_its_unpacked_size(tmp_path, monkeypatch):
    text = b"a,b\n" + b"1,2\n" * 10_000
    with zipfile.ZipFile(tmp_path / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", text)
    (tmp_path / "t.gz").write_bytes(gzip.compress(text))
    monkeypatch.setitem(limits.MAX_SIZES, "bytes", 10_000)
    for name in ("t.zip", "t.gz"):
        with pytest.raises(InputError, match="40,004 bytes, and the limit is 10,000"):
            read_table(tmp_path / name)


def test_a_stray_cell_in_the_far_corner_of_a_sheet_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="cells, and the limit is"):
        read_table(tmp_path / "t.xlsx")


LABEL = st.text('ab;,|" \né', max_size=6).map(lambda text: f"x{text}y")


@given(
    rows=st.lists(st.tuples(LABEL, LABEL, st.integers(0, 10**19).map(str)), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.booleans(),
)
def test_any_labels_survive(tmp_path_factory, rows, separator, quoting, title):
    rows = [["name", "kind", "id"], *map(list, rows)]
    path = tmp_path_factory.getbasetemp() / "labels.csv"
    save_csv(path, [["A title"], []] * title + rows, separator=separator, quoting=quoting)
    assert cells(path) == rows


@given(
    cents=st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=6),
    marks=st.sampled_from([",.", ".,", " ,", "'.", "_,"]),
)
def test_any_numbers_survive(tmp_path_factory, cents, marks):
    spelt = (f"{own / 100:,.2f}".translate(str.maketrans(",.", marks)) for own in cents)
    rows = [["id", "sum"], *(["a", text.replace("_", "")] for text in spelt)]
    path = save_csv(tmp_path_factory.getbasetemp() / "numbers.csv", rows, separator=";")
    assert read_table(path).numbers("sum").tolist() == [own / 100 for own in cents]
