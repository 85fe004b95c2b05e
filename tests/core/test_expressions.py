import contextlib
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from popsynth.core import expressions
from popsynth.errors import InputError

FILE = """NP,INC,MODE,BACK,GQ,two words
1,-5.5,car,car,True,1
2,,bus,car,False,2
03,NA,,,False,1
4,1e3,walk,bus,True,2
2,2,NA,NA,False,1
"""
AS_PANDAS = pd.read_csv(io.StringIO(FILE))
AS_TEXT = pd.read_csv(io.StringIO(FILE), dtype=str, na_filter=False).astype("category")

numeric = st.sampled_from(["households.NP", "households.INC", "households['two words']"])
number = st.sampled_from(["0", "2", "3.0", "-5.5", "1000", "np.inf", "-np.inf", "np.nan"])
text = st.sampled_from(["households.MODE", "households.BACK"])
word = st.sampled_from(["'car'", '"bus"', "'tram'"])
sign = st.sampled_from(["==", "!=", "<", "<=", ">", ">="])
simple = st.one_of(
    st.builds("({} {} {})".format, numeric, sign, number | numeric),
    st.builds("({} {} {})".format, number, sign, numeric),
    st.builds("({} {} {})".format, text, sign, word),
    st.builds("({} {} {})".format, text, st.sampled_from(["==", "!="]), text),
    st.builds("{}.isin([{}])".format, numeric, st.lists(number).map(", ".join)),
    st.builds("{}.isin([{}])".format, text, st.lists(word).map(", ".join)),
    st.builds("{}.between({}, {})".format, numeric, number, number),
    st.builds("{}.{}()".format, numeric | text, st.sampled_from(["isna", "notna", "isnull"])),
    st.sampled_from(["households.GQ", "(households.GQ == True)", "(households.GQ == 0)"]),
)
conditions = st.recursive(
    simple,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("&|"), inner)
        | inner.map("~{}".format)
    ),
    max_leaves=4,
)


@settings(max_examples=250)
@given(conditions)
def test_agrees_with_pandas(expression):
    expected = eval(expression, {"np": np, "households": AS_PANDAS})
    assert expressions.evaluate(expression, AS_TEXT, strict=False).tolist() == expected.tolist()


amounts = st.recursive(
    numeric | st.sampled_from(["2", "0.5", "-3"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner)
        | st.builds("({} / {})".format, inner, st.sampled_from(["households.NP", "4"]))
        | inner.map("abs({})".format)
    ),
    max_leaves=5,
)


@given(amounts)
def test_arithmetic_agrees_with_pandas(expression):
    expected = eval(expression, {"households": AS_PANDAS}) + np.zeros(5)
    np.testing.assert_allclose(expressions.compute(expression, AS_TEXT), expected)


def test_what_is_no_number_is_missing_and_a_condition_counts_as_one():
    assert np.isnan(expressions.compute("NP / (NP - 2)", AS_TEXT)).tolist() == [0, 1, 0, 0, 1]
    assert np.isnan(expressions.compute("9 ** 9 ** 9 ** 9", AS_TEXT)).all()
    assert expressions.compute("round(NP / 3, 1) * (MODE = 'car')", AS_TEXT)[:2].tolist() == [
        0.3,
        0,
    ]


@given(st.text() | st.text("NP1 ()[]&|~-<=.,'\n\0é", max_size=12))
def test_any_text_gives_rows_or_a_message(expression):
    with contextlib.suppress(InputError):
        assert expressions.evaluate(expression, AS_TEXT).shape == (5,)


@pytest.mark.parametrize(
    ("expression", "rows"),
    [
        ("1 < NP <= 3", [1, 2, 4]),
        (" NP == 2 and not MODE == 'bus'\n or GQ", [0, 3, 4]),
        ("NP not in (1, 2)", [2, 3]),
        ("NP == '03'", [2]),
        ("MODE == 'NA'", [4]),
        ("NP = 2 AND MODE <> 'bus' OR NP IN (1)", [0, 4]),
        ("MODE = “bus”", [1]),
        ("INC / NP >= 1", [3, 4]),
        ("True", [0, 1, 2, 3, 4]),
    ],
)
def test_plain_spellings(expression, rows):
    assert np.flatnonzero(expressions.evaluate(expression, AS_TEXT)).tolist() == rows


@pytest.mark.parametrize(
    ("expression", "named"),
    [
        ('__import__("os")', '"__import__\\("os"\\)" is not allowed'),
        ("households.NP.__class__ == 1", '"households.NP.__class__" is not allowed'),
        ("households.NP.apply(print)", "apply"),
        ("NP > 0 & INC > 0", '"0 & INC" is not allowed.*brackets'),
        ("NP + 1", "it is not a condition"),
        ("MODE != 'tram'", 'looks for "tram" in MODE, which has "bus", "car" and "walk"'),
        ("NP.isin([x for x in NP])", "is not allowed"),
        ("", "cannot be used"),
        ("NP > " + "9" * 400, "is not allowed"),
        ("~" * 101 + "GQ", "more than 100 deep"),
        ("-" * 9000 + "1", "cannot be used"),
        ("GQ | " * 3000 + "GQ", "longer than 10,000"),
        ("SIZE > 1", "names SIZE"),
        ("MODE > 1", 'reads MODE as a number, but it holds "bus", "car" and "walk"'),
        ("NP", "reads NP as true or false"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals_name_the_cause(expression, named):
    with pytest.raises(InputError, match=named):
        expressions.evaluate(expression, AS_TEXT)


def test_columns_are_listed_and_renamed():
    expression = "(MODE == 'é NP') & persons.NP.between(1, 2) & (households['NP'] > 1)"
    assert expressions.columns(expression) == ["MODE", "NP"]

    def rename(column):
        return column._replace(name="own size") if column.table == "persons" else column

    assert expressions.renamed(expression, rename) == (
        "(MODE == 'é NP') & persons['own size'].between(1, 2) & (households.NP > 1)"
    )
