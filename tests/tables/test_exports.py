"""One made-up table of tenure in three zones, as other programs and offices write such tables."""

import pytest

from popsynth.errors import InputError
from popsynth.tables.layout import Layout
from popsynth.tables.marginals import read_marginals
from tests.tables.saving import answers

ZONES = [(1, 700, 312), (2, 401, 239), (3, 333, 247)]


def wide(header, row):
    lines = (row.format(z=z, own=own, rent=rent, all=own + rent) for z, own, rent in ZONES)
    return "\n".join([header, *lines])


def long(header, row):
    cells = [(z, *own) for z, *counts in ZONES for own in zip(("own", "rent"), counts, strict=True)]
    lines = (row.format(i=i, z=z, kind=kind, n=n) for i, (z, kind, n) in enumerate(cells))
    return "\n".join([header, *lines])


EXPORTS = {
    "census API": wide(
        "NAME,B25003_001E,B25003_002E,B25003_003E,B25003_002M,B25003_003M,state,county,tract",
        "Tract {z},{all},{own},{rent},8{z},6{z},49,001,10{z}00",
    ),
    "NHGIS": wide(
        "GISJOIN,STATE,STATEA,TRACTA,NAME_E,AMPVE002,AMPVE003,NAME_M,AMPVM002,AMPVM003",
        "G4900010{z},Utah,49,10{z}00,Tract {z},{own},{rent},Tract {z},8{z},6{z}",
    ),
    "a map's attributes": wide(
        "OBJECTID,TAZ_ID,ACRES,lat,lon,owner,renter,Shape_Length,Shape_Area",
        "{z},30{z},{all}.4,40.7{z},-111.{z},{own},{rent},441{z}.21,85971{z}.3",
    ),
    "percentages in the cells": wide("Ward,Owned,Rented", "W{z},{own} (6{z}.2%),{rent} (30%)"),
    "errors in the cells": wide("Ward,Owned,Rented", "W{z},{own} ±8{z},{rent} (+/-6)"),
    "shares beside counts": wide("Ward,own,rent,a,b,c", "W{z},{own},{rent},0.6{z},0.3{z},0.{z}"),
    "a code among labels at the end": wide(
        "own,rent,Ward,,", "{own},{rent},W{z},100{z},31.12.2019"
    ),
    "a median among the counts": wide("TAZ,own,rent,MedianIncome", "{z},{own},{rent},5{all}"),
    "Stata": long("zone,tenure,Freq.,Percent,Cum.", "{z},{kind},{n},1{i}.5,{i}1.25"),
    "pandas": long(",zone,tenure,count", "{i},10{z},{kind},{n}"),
    "R": long('"","zone","tenure","Freq"', '"{i}","10{z}","{kind}",{n}'),
    "codes before names": long("Area,Tenure Code,Tenure,Observation", "W{z},{kind},{kind},{n}")
    .replace(",own,own", ",1,own")
    .replace(",rent,rent", ",2,rent"),
}


@pytest.fixture
def read(tmp_path):
    def read(text, **corrections):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_marginals(tmp_path / "t.csv", Layout(**corrections))

    return read


def by_zone(table):
    cells = table.tidy().query("not is_total")
    return cells.groupby("zone", observed=True)["count"].agg(list).tolist()


@pytest.mark.parametrize("name", EXPORTS)
def test_only_the_counts_are_counted(read, name):
    table = read(EXPORTS[name])
    assert by_zone(table) == [[700, 312], [401, 239], [333, 247]]
    assert len(table.dimensions) == 1
    assert not table.questions
    assert {problem.severity for problem in table.problems} <= {"note"}


def test_categories_go_by_their_names_and_not_the_offices_codes(read):
    assert read(EXPORTS["codes before names"]).dimensions == ("Tenure",)


def test_years_in_the_heads_are_asked_about(read):
    text = wide("TAZ,own_2020,rent_2020,own_2030,rent_2030,Change", "{z},{z}5,{z}7,{own},{rent},-4")
    (asked,) = read(text).questions
    assert by_zone(read(text, **answers(asked)["2030"])) == [[700, 312], [401, 239], [333, 247]]


def test_a_total_that_is_broken_down_twice_is_not_counted_twice(read):
    text = (
        "TAZ,HH,SIZE1,SIZE2,SIZE3,INC1,INC2\n1,412,120,150,142,100,312\n2,95,33,31,31,41,54\n"
        "3,1280,402,455,423,380,900\n4,233,70,91,72,99,134\n"
    )
    (asked,) = read(text).questions
    sizes, incomes = (read(text, **answer) for answer in answers(asked).values())
    assert (by_zone(sizes)[0], by_zone(incomes)[0]) == ([120, 150, 142], [100, 312])
    assert sizes.questions == incomes.questions == ()


def test_counts_before_labels_that_are_numbers(read):
    rows = (f"{z * 7 + age * 3 + 1},{z + age * 5},{age},W{z}" for z in range(3) for age in range(4))
    table = read("\n".join(["Women,Men,Age,Ward", *rows]))
    assert (table.zone, table.dimensions) == ("Ward", ("Age", "sex"))
    assert by_zone(table)[1] == [8, 1, 11, 6, 14, 11, 17, 16]


def test_heads_of_a_table_that_runs_from_right_to_left(read):
    table = read(",Female,,Male,\n18+,0-17,Adult,Child,Ward\n390,110,412,100,A\n237,72,270,61,B\n")
    assert list(table.labels["sex"][:4]) == ["Female", "Female", "Male", "Male"]


@pytest.mark.parametrize(
    "text",
    [
        "Geography,Canada\nA title\n\nAge,Men,Women\n0-17,5,6\n18+,17,29\n",
        "Geography,Canada,\nWomen,Men,Age\n6,5,0-17\n29,17,18+\n",
    ],
)
def test_a_line_above_the_table_gives_its_one_zone(read, text):
    table = read(text)
    assert (list(table.labels[table.zone].unique()), table.values.sum()) == (["Canada"], 57)
    assert read(text, zone="").zone is None


def test_a_line_above_the_table_does_not_displace_its_zones(read):
    assert len(by_zone(read("County,Kent\n\n" + wide(",Men,Women", "W{z},{own},{rent}")))) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (wide('"own","rent"', '"W{z}",{own},{rent}'), "header has fewer fields than the rows"),
        (wide("zone  own  rent", "{z}  {own}  {rent}"), "It has one column"),
    ],
)
def test_refusals_name_their_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("heads", ["own_2020,rent_2020,Change", "2020 own,2020 rent,% change"])
def test_one_year_in_the_heads_is_no_dimension(read, heads):
    table = read(wide(f"TAZ,{heads}", "{z},{own},{rent},4"))
    assert (table.fixed, list(table.labels["column"].unique())) == (
        {"year": "2020"},
        ["own", "rent"],
    )
