"""Formats that popsynth's own dependencies cannot all write.

Each file in files/ is named after the library that wrote it, and holds made-up rows.
"""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from popsynth.errors import InputError
from popsynth.tables.layout import Layout
from popsynth.tables.marginals import read_marginals
from popsynth.tables.read import read_table

FILES = Path(__file__).parent / "files"
RECORDS = {
    "id": ["1", "2", "3"],
    "town": ["Äänekoski", "Åre, by", "NA"],
    "code": ["007", "010", ""],
    "weight": ["1234.5", "2", "0.25"],
}


def columns(path, sheet=None):
    return read_table(path, sheet=sheet).frame.to_dict("list")


@pytest.mark.parametrize("name", ["xlwt.xls", "pyxlsbwriter.xlsb", "odfpy.ods"])
def test_workbooks(name):
    assert columns(FILES / name, "Sample") == RECORDS | {"born": ["1980-02-01", "2001-12-31", ""]}
    cells = read_marginals(FILES / name, Layout(sheet="Counts")).tidy().query("not is_total")
    assert cells.drop(columns="is_total").to_numpy().tolist()[2:5] == [
        ["Ashby", "Female", "0-17", 110],
        ["Ashby", "Female", "18+", 390],
        ["Brook", "Male", "0-17", 61],
    ]
    assert cells["count"].sum() == 1652


@pytest.mark.parametrize("name", ["xlwt-zeros.xls", "pyxlsbwriter-zeros.xlsb", "odfpy-zeros.ods"])
def test_zeros_that_a_format_shows_keep_zones_apart(name):
    zones = ["012", "012", "12", "0101.10"]
    assert columns(FILES / name, "Zones") == {"home": zones, "work": zones, "trips": ["5"] * 4}


def test_an_xls_file_with_a_zipped_theme_is_not_taken_for_a_zip(tmp_path):
    (path := tmp_path / "t.xls").write_bytes((FILES / "xlwt-zeros.xls").read_bytes())
    with zipfile.ZipFile(path, "a") as theme:
        theme.writestr("theme/theme1.xml", "<theme/>")
    assert columns(path, "Zones")["home"][0] == "012"


def test_sas_takes_its_labels_from_its_own_catalog(tmp_path):
    data, catalog = FILES / "readstat.sas7bdat", FILES / "readstat.sas7bcat"
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("other.sas7bcat", catalog.read_bytes().replace(b"male", b"mole"))
        archive.write(data, "persons.sas7bdat")
        archive.write(catalog, "persons.sas7bcat")
    assert columns(data) == columns(tmp_path / "t.zip") == RECORDS | {"sex": ["male", "female", ""]}
    (tmp_path / data.name).write_bytes(data.read_bytes())
    assert columns(tmp_path / data.name)["sex"] == ["1", "2", ""]


def test_parquet_text_that_is_stored_as_bytes_is_text(tmp_path):
    frame = pd.DataFrame({"town": ["Åre".encode(), b"Ash"], "shape": [b"\x01\xff", b"\x01"]})
    frame.to_parquet(tmp_path / "t.parquet")
    assert columns(tmp_path / "t.parquet") == {"town": ["Åre", "Ash"], "shape": ["", ""]}


def test_spss_portable(tmp_path):
    frame = pd.DataFrame({"CODE": ["007", "B"], "WEIGHT": [1234.56, np.nan]})
    pyreadstat.write_por(frame, str(tmp_path / "t.por"))
    assert columns(tmp_path / "t.por") == {"CODE": ["007", "B"], "WEIGHT": ["1234.56", ""]}


def test_stata_floats_come_out_as_they_were_typed(tmp_path):
    frame = pd.DataFrame({"tract": np.float32([101.01, 5.1, np.nan]), "age": np.int8([1, 2, 3])})
    frame.to_stata(tmp_path / "t.dta", write_index=False)
    assert columns(tmp_path / "t.dta") == {"tract": ["101.01", "5.1", ""], "age": ["1", "2", "3"]}


def test_pc_axis_with_keys_leaves_out_rows_of_zeros(tmp_path):
    path = tmp_path / "t.px"
    head = (
        'STUB="region","sex";\nHEADING="age";\nVALUES("region")="Ash","Elm";\n'
        'VALUES("sex")="men, all ages","women";\nVALUES("age")="0-17","18+";\n'
        'CODES("region")="01","02";\nKEYS("region")=CODES;\nKEYS("sex")=VALUES;\nDATA=\n'
    )
    path.write_text(head + '"02","women",5 ".."\n"01","men, all ages",10 27\n;')
    np.testing.assert_array_equal(read_marginals(path).values, [10, 27, 0, 0, 0, 0, 5, np.nan])
    for data, message in (
        ('"03","women",5 6;', "the row 03, women is unknown or repeated"),
        ('"01","women",5 6\n"01","women",7 8;', "the row 01, women is unknown or repeated"),
        ('"01","women",5', "make 8 cells, and DATA holds 7"),
    ):
        path.write_text(head + data)
        with pytest.raises(InputError, match=message):
            read_marginals(path)
