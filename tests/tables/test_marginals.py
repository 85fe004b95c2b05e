import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from popsynth.errors import InputError
from popsynth.tables.layout import Layout
from popsynth.tables.marginals import read_marginals
from popsynth.tables.read import read_table
from tests.tables.saving import answers, save_csv


@pytest.fixture
def read(tmp_path):
    def read(text, name="t.csv", **corrections):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_marginals(tmp_path / name, Layout(**corrections))

    return read


def counted(marginals):
    return marginals.values[~marginals.is_total].tolist()


def errors(marginals):
    return [(own.place, own.cause) for own in marginals.problems if own.severity == "error"]


def test_labels_come_out_as_they_went_in(read):
    long = "1234567890123456789"
    table = read(f"zone,X,count\n007,None,1\n007,NA,2\n007,null,4\n{long},None,8\n{long},,16\n")
    assert table.tidy().to_numpy().tolist() == [
        ["007", "None", 1, False],
        ["007", "NA", 2, False],
        ["007", "null", 4, False],
        [long, "None", 8, False],
        [long, "", 16, False],
    ]


def test_bad_cells_are_all_reported_with_their_places(read):
    table = read("zone,SEX,count\nA,m,abc\nA,f,-2\nB,m,5\n\nB,f,\nB,m,7\nC,m,x y\n")
    assert errors(table) == [
        ("row 2", '"abc" is not a number.'),
        ("row 8", '"x y" is not a number.'),
        ("row 3", "The count -2 is negative."),
        ("row 7", "The cell B, m is repeated: it is also in row 4."),
    ]
    assert errors(read("Area,a,b\nA,1,2\nB,3,oops\nC,5,6\n"))[0][0] == "row 3, column C"


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("TAZ,households\n1,2010\n2,1999\n3,2020\n", [2010, 1999, 2020]),
        ("zone,SEX,count\nA,m,2001\nA,f,1999\nB,m,5\nB,f,2020\n", [2001, 1999, 5, 2020]),
        ("zone,count\n1,10\n2,20\n3,30\n", [10, 20, 30]),
        ("zone,1,2,3,4+\n1,10,20,30,5\n2,3,4,5,6\n", [10, 20, 30, 5, 3, 4, 5, 6]),
        ("zone,DISABILITY,count\nA,None,100\nA,Partial,20\nA,Total,25\n", [100, 20, 25]),
        ("Area,Under 30 percent,Average,Poor\nA,60,10,21\nB,55,7,20\n", [60, 10, 21, 55, 7, 20]),
        ("Label,Georgia,ID,NO,SE\nOwn,9,8,7,6\nRent,5,4,3,3\n", [9, 8, 7, 6, 5, 4, 3, 3]),
        ("Town,own,rent\nMoe,60,10\nMedian Park,55,7\n", [60, 10, 55, 7]),
        ("zone;SEX;count\nA;m;1.234,5\nA;f;987\nB;m;2.000\n", [1234.5, 987, 2000]),
        ("zone;SEX;count\nA;m;1.234\nA;f;987\nB;m;2.000\n", [1234, 987, 2000]),
        ("Area,a,b\nA,1 234 p,12'000\nB,15 (r),7*\n", [1234, 12000, 15, 7]),
    ],
)
def test_real_counts_are_kept(read, text, values):
    table = read(text)
    assert (counted(table), table.questions, errors(table)) == (values, (), [])


def test_suppressed_cells_are_unknown_and_a_dash_that_adds_up_is_zero(read):
    table = read("Area,Total,a,b,c\nA,60,10,20,30\nB,55,..,20,31\nC,9,-,4,5\nD,,,,\nE,5,x,<5,:\n")
    expected = [10, 20, 30, np.nan, 20, 31, 0, 4, 5, *[np.nan] * 6]
    np.testing.assert_array_equal(counted(table), expected)
    assert not table.questions


@pytest.mark.parametrize(
    ("text", "question", "sums"),
    [
        ("Area,a,b\nA,-,4\nB,2,3\n", "Does a dash", [9, np.nan]),
        ('Area;a\nA;"1,234"\nB;"2,500"\n', "What number is 1,234?", [3734, 3.734]),
        ("People ('000)\n\nState,Men,Women\nA,6.5,3\nB,5,4\n", "It says", [18500, 18.5]),
        ("Area,2020,2021\nA,5,6\nB,7,9\n", "It has counts for", [15, 12, 27]),
        ("Area,a,b,c\nA,251,251,502\nB,1253,1253,2506\n", '"c" may be a total', [3008, 6016]),
        ("Town,n\nLand,9000\nA,10\nB,25\nC,31\nD,47\n", '"Land" is larger', [113, 9113]),
        ("Area,Total,a,b,x\nA,30,10,20,7\nB,75,30,45,9\n", '"x" may overlap', [105, 121]),
        (
            "Area,own,rent\nA,60,10\nB,55,7\n\nArea,1,2,3+\nA,3,3,1\nB,2,2,2\n",
            "It holds 2",
            [132, 13],
        ),
        ("Area,a,b,,Area,a,b\nA,1,2,,C,5,9\nB,3,5,,D,7,8\n", "Tables stand side", [11, 29]),
        ("A,m,10\nA,f,3\nB,m,4\nB,f,6\n", "Is row 1 the header?", [13, 23]),
    ],
)
def test_two_readings_are_a_question_that_each_answer_settles(read, text, question, sums):
    (asked,) = read(text).questions
    assert asked.cause.startswith(question)
    answered = [read(text, **answer) for answer in answers(asked).values()]
    np.testing.assert_allclose([sum(counted(table)) for table in answered], sums)
    assert not any(asked in table.questions for table in answered)


@pytest.mark.filterwarnings("error")
def test_counts_too_large_to_add_up_are_errors(read):
    table = read("zone,TENURE,count\na,own,1e308\na,rent,1e308\nb,own,3\n")
    assert [place for place, _ in errors(table)] == ["row 2", "row 3"]


def test_percentages_are_marked_if_alone_and_refused_among_counts(read):
    table = read("zone,own,rent\nA,60%,40%\nB,55%,45%\n")
    assert (table.is_percent, counted(table), errors(table)) == (True, [60, 40, 55, 45], [])
    assert "percentage" in errors(read("zone,own,rent\nA,60%,40\nB,55,45%\n"))[0][1]


def test_corrections_overrule_the_guesses(read):
    text = "GEOID,people,households,own,rent\n01,90,30,10,20\n02,200,75,30,45\n"
    assert counted(read(text, values=["OWN", "e"])) == [10, 20, 30, 45]
    assert counted(read(text, keep={"Column": ["Households"]})) == [30, 75]
    assert counted(read(text, totals={"column": ["people", "households"]})) == [10, 20, 30, 45]
    assert counted(read(text, area="A1:B2")) == [90]
    assert read(text, zone="").zone is None
    with pytest.raises(InputError, match='"cars", which is not a label of column'):
        read(text, keep={"column": ["cars"]})


def test_what_inspect_prints_reads_back_the_same(read):
    table = read("Area,Total,a,b\nA,30,10,20\nB,75,30,45\n")
    assert counted(read(table.tidy().to_csv(index=False))) == counted(table) == [10, 20, 30, 45]


def test_pc_axis(read):
    head = (
        'TITLE="People; by age";\nSTUB="region";\nHEADING="age";\nVALUES("region")="Land","A";\n'
        'VALUES("age")="<=17",\n">=18, or "\n"unknown";\nVALUES[sv]("age")="x","y";\n'
        'CODES("region")="00","01";\nELIMINATION("region")="Land";\nDATA=\n'
    )
    table = read(head + '90 80\n7 "..";', "t.px")
    assert table.labels[~table.is_total][["region", "region code", "age"]].to_numpy().tolist() == [
        ["A", "01", "<=17"],
        ["A", "01", ">=18, or unknown"],
    ]
    np.testing.assert_array_equal(table.values, [90, 80, 7, np.nan])
    with pytest.raises(InputError, match="make 4 cells, and DATA holds 3"):
        read(head + "90 80 7;", "t.px")


@given(
    seed=st.integers(0, 2**32 - 1),
    zones=st.sampled_from([1, 2, 5, 40]),
    categories=st.sampled_from([2, 3, 12]),
    mean=st.sampled_from([1, 20, 3000]),
    from_shares=st.booleans(),
)
def test_no_category_is_taken_for_a_total(
    tmp_path_factory, seed, zones, categories, mean, from_shares
):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(mean * rng.uniform(0.1, 2, (zones, categories)))
    if from_shares:
        counts = np.rint(counts[:, :1] * rng.choice([0.1, 0.2, 0.3], categories))
    rows = [
        ["zone", *(f"c{n}" for n in range(categories))],
        *([n, *row] for n, row in enumerate(counts)),
    ]
    table = read_marginals(save_csv(tmp_path_factory.getbasetemp() / "random.csv", rows))
    assert counted(table) == counts.ravel().tolist()


@pytest.mark.parametrize(("base", "withheld_below"), [(1, 0), (3, 0), (10, 0), (1, 10), (3, 6)])
def test_unnamed_regions_are_asked_about_through_rounding_and_suppression(
    tmp_path, base, withheld_below
):
    rng = np.random.default_rng(base)

    def published(name, counts):
        rounded = np.floor(counts / base + rng.random(8)).astype(int) * base
        return [name, *np.where(counts < withheld_below, "..", rounded.astype(str))]

    rows, towns = [], []
    for region, size in enumerate([4, 1, 25, 9, 2, 14]):
        counts = rng.poisson(60 * base * rng.uniform(0.05, 2, (size, 8)))
        names = [f"Town {region}.{town}" for town in range(size)]
        rows += [published(f"Shire {region}", counts.sum(axis=0)), *map(published, names, counts)]
        towns += names
    header = ["Area", *(f"{age}-{age + 9}" for age in range(0, 80, 10))]
    table = read_marginals(save_csv(tmp_path / "t.csv", [header, *rows]))
    (asked,) = table.questions
    assert asked.cause.startswith('"Shire 0", "Shire 1", "Shire 2" and 3 more may be a total')
    assert [answer.outcome.split(",")[0] for answer in asked.remedies] == ["55 zones", "61 zones"]
    table = read_marginals(tmp_path / "t.csv", asked.remedies[0].applied(Layout()))
    assert not table.questions
    assert list(table.labels["Area"][~table.is_total].unique()) == towns


CELLS = [
    "",
    "",
    "0",
    "1",
    "12",
    "2020",
    "-",
    "..",
    "a",
    "Total",
    "count",
    "zone",
    "1,5",
    "1.234",
    "5%",
    "Male",
    "x!!y",
    "  in",
    "-3",
    "a:",
    "# c",
    "1e999",
]


@settings(max_examples=150)
@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=5), max_size=7))
def test_any_grid_is_read_or_refused_in_words(tmp_path_factory, rows):
    path = save_csv(tmp_path_factory.getbasetemp() / "any.csv", rows)
    for read in (read_table, lambda path: read_marginals(path).summary()):
        try:
            read(path)
        except InputError as error:
            assert error.__cause__ is None  # noqa: PT017


@pytest.mark.parametrize(
    ("bands", "name"),
    [(["0_14", "15_64", "65plus"], "age"), (["0_14", "15_34", "35plus"], "column")],
)
def test_bare_bands_beside_the_sexes_are_ages_if_they_span_a_life(tmp_path, bands, name):
    heads = ",".join(sex + band for sex in "MF" for band in bands)
    (tmp_path / "t.csv").write_text(f"zone,{heads}\na,9,41,7,8,44,12\nb,5,23,2,6,20,3\n")
    marginals = read_marginals(tmp_path / "t.csv")
    assert marginals.dimensions == ("sex", name)
    assert list(marginals.labels[name].cat.categories) == bands


def test_an_id_that_differs_in_every_row_is_not_the_zone(tmp_path):
    (tmp_path / "t.csv").write_text("id,zone,tenure,count\n1,a,own,7\n2,a,rent,3\n3,b,own,5\n")
    marginals = read_marginals(tmp_path / "t.csv")
    assert (marginals.zone, marginals.dimensions) == ("zone", ("tenure",))


@pytest.mark.parametrize(
    ("head", "rows", "zones"),
    [
        ("District,Area", ["a,Urban", "b,Urban", "b,Rural", "c,Urban"], "a b c"),
        ("Home zone,Work zone", ["1,1", "1,2", "2,1", "3,1"], "1 2 3"),
        (
            "Département,Commune",
            ["01,001", "01,002", "2A,001", "2A,004"],
            "01001 01002 2A001 2A004",
        ),
        (
            "STATEA,COUNTYA,TRACTA,BLKGRPA,BLOCKA",
            ["6,1,400100,1,1000", "6,1,400200,1,1000"],
            "060014001001000 060014002001000",
        ),
    ],
)
def test_only_columns_that_place_a_zone_are_joined(tmp_path, head, rows, zones):
    lines = (
        f"{row},{count},{count % 7}" for row, count in zip(rows, [41, 17, 90, 33], strict=False)
    )
    (tmp_path / "t.csv").write_text("\n".join([f"{head},Men,Women", *lines]), encoding="utf-8")
    marginals = read_marginals(tmp_path / "t.csv")
    assert list(marginals.labels[marginals.zone].cat.categories) == zones.split()
