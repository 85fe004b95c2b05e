"""Conditions such as `(households.NP > 0) & persons.SEX.isin([1, 2])`, read without running them.

An expression is parsed into a few kinds of node, and anything else is refused by name. It means
what it would mean to pandas on the same file: a label is a number when it is compared with one, and
a missing value equals nothing. `households.` or `persons.` before a column may be left out.
"""

import ast
import keyword
import math
import operator
from collections.abc import Callable
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats
from popsynth.core.pool import codes
from popsynth.core.ranges import is_lone, parse_range
from popsynth.core.schema import MISSING_LABELS
from popsynth.errors import InputError, Problem, listing

MAX_LENGTH = 10_000
MAX_DEPTH = 100
TABLES = ("households", "persons")
_ALLOWED = (
    "Use columns, numbers and quoted text with == != < <= > >=, & | ~, .isin([...]), "
    ".between(a, b), .isna() and np.inf, and put each comparison in brackets."
)

Test = Callable[[pd.DataFrame], Bools]
Comparison = Callable[[Any, Any], Any]
Value = float | str

# Each comparison, and what it becomes when its sides change places.
_COMPARISONS: dict[type, tuple[Comparison, Comparison]] = {
    ast.Eq: (operator.eq, operator.eq),
    ast.Lt: (operator.lt, operator.gt),
    ast.LtE: (operator.le, operator.ge),
    ast.Gt: (operator.gt, operator.lt),
    ast.GtE: (operator.ge, operator.le),
}


class Column(NamedTuple):
    """A column as an expression names it; `table` is None where it does not say."""

    table: str | None
    name: str

    def __str__(self) -> str:
        if self.name.isascii() and self.name.isidentifier() and not keyword.iskeyword(self.name):
            return f"{self.table}.{self.name}" if self.table else self.name
        return f"{self.table or TABLES[0]}[{self.name!r}]"


def columns(expression: str) -> list[str]:
    """The names of the columns that it reads."""
    return list(dict.fromkeys(column.name for column in references(expression)))


def references(expression: str) -> list[Column]:
    """The columns that it reads, with the table that it says each is in."""
    return list(dict.fromkeys(_parse(expression).columns.values()))


def renamed(expression: str, rename: Callable[[Column], Column]) -> str:
    """The same expression on other columns."""
    parsed = _parse(expression)
    text = parsed.source.encode()
    for (start, end), column in sorted(parsed.columns.items(), reverse=True):
        text = text[:start] + str(rename(column)).encode() + text[end:]
    return text.decode()


def evaluate(expression: str, frame: pd.DataFrame) -> Bools:
    """Which rows of a frame of text categoricals meet the condition."""
    if absent := [name for name in columns(expression) if name not in frame]:
        cause = f"{_quoted(expression)} names {listing(absent)}, which is not a column there."
        raise InputError(Problem(cause, f"The columns are {listing(frame.columns, most=20)}."))
    return _parse(expression).test(frame)


@lru_cache(maxsize=1024)
def _parse(expression: str) -> "_Parser":
    return _Parser(expression)


class _Parser:
    """Turns the allowed nodes into a function of a frame, noting where each column stands."""

    def __init__(self, expression: str) -> None:
        self.source = " ".join(expression.strip().splitlines())
        self.columns: dict[tuple[int, int], Column] = {}
        if len(self.source) > MAX_LENGTH:
            self.refuse(f"it is longer than {MAX_LENGTH:,} characters")
        try:
            tree = ast.parse(self.source, mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            self.refuse(getattr(error, "msg", "it is not a condition"))
        self.test = self.condition(tree.body, 0)

    def refuse(self, why: str | ast.expr) -> NoReturn:
        if isinstance(why, ast.expr):
            why = f"{_quoted(ast.get_source_segment(self.source, why) or '')} is not allowed"
        cause = f"The expression {_quoted(self.source)} cannot be used: {why}."
        raise InputError(Problem(cause, _ALLOWED)) from None

    def condition(self, node: ast.expr, depth: int) -> Test:
        if depth > MAX_DEPTH:
            self.refuse(f"it is nested more than {MAX_DEPTH} deep")
        match node:
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as op, right):
                return _joined(op, [self.condition(part, depth + 1) for part in (left, right)])
            case ast.BoolOp(op, parts):
                return _joined(op, [self.condition(part, depth + 1) for part in parts])
            case ast.UnaryOp(ast.Invert() | ast.Not(), part):
                return _negated(self.condition(part, depth + 1))
            case ast.Compare(left, ops, rights):
                links = zip([left, *rights], ops, rights, strict=False)
                return _joined(ast.And(), [self.comparison(*link) for link in links])
            case ast.Call(ast.Attribute(subject, method), arguments, []):
                return self.method(node, subject, method, arguments)
            case ast.Constant(True):
                return lambda frame: np.ones(len(frame), bool)
        return _by_label(self.column(node), _Labels.true)

    def comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Test:
        if isinstance(op, ast.NotEq | ast.NotIn):
            opposite = ast.Eq() if isinstance(op, ast.NotEq) else ast.In()
            return _negated(self.comparison(left, opposite, right))
        if isinstance(op, ast.In):
            return self.method(right, left, "isin", [right])
        if type(op) not in _COMPARISONS:
            self.refuse('"is" is not allowed')
        compare, mirrored = _COMPARISONS[type(op)]
        for subject, other, how in ((left, right, compare), (right, left, mirrored)):
            if (value := _literal(other)) is not None:
                return _by_label(self.column(subject), partial(_Labels.meet, how=how, value=value))
        names = self.column(left), self.column(right)
        return lambda frame: _compare_columns(frame, names, compare)

    def method(self, call: ast.expr, subject: ast.expr, name: str, given: list[ast.expr]) -> Test:
        match name, given:
            case "isna" | "isnull", []:
                return _by_label(self.column(subject), lambda labels: labels.missing)
            case "notna" | "notnull", []:
                return _by_label(self.column(subject), lambda labels: ~labels.missing)
            case "between", [low, high]:
                ends = [(ast.GtE(), low), (ast.LtE(), high)]
                return _joined(ast.And(), [self.comparison(subject, *end) for end in ends])
            case "isin", [ast.List(items) | ast.Tuple(items) | ast.Set(items)]:
                values = [self.value(item) for item in items]
                return _by_label(self.column(subject), lambda labels: labels.among(values))
        return self.refuse(call)

    def value(self, node: ast.expr) -> Value:
        value = _literal(node)
        return self.refuse(node) if value is None else value

    def column(self, node: ast.expr) -> str:
        match node:
            case ast.Name(name) if name not in TABLES:
                column = Column(None, name)
            case ast.Attribute(ast.Name(table), name) if table in TABLES:
                column = Column(table, name)
            case ast.Subscript(ast.Name(table), ast.Constant(str(name))) if table in TABLES:
                column = Column(table, name)
            case _:
                self.refuse(node)
        self.columns[node.col_offset, node.end_col_offset or 0] = column
        return column.name


class _Labels:
    """A column's categories, read as pandas would have read them from a file."""

    def __init__(self, column: "pd.Series[str]") -> None:
        self.column = column
        self.text = column.cat.categories.astype(str)
        self.missing = self.text.isin(MISSING_LABELS)

    def numbers(self, *, all_of_them: bool) -> Floats:
        """NaN for a label that is no number, unless that would silently leave its rows out."""
        lowered = self.text.str.lower()
        numbers = pd.to_numeric(self.text.to_series(), errors="coerce").to_numpy(float)
        numbers = np.select([lowered == "true", lowered == "false"], [1, 0], numbers)
        if all_of_them:
            self._refuse(np.isnan(numbers), "a number")
        return numbers

    def meet(self, how: Comparison, value: Value) -> Bools:
        if isinstance(value, str):
            self._refuse_misspelt([value])
            return np.asarray(how(self.text, value) & ((how is operator.eq) | ~self.missing))
        numbers = self.numbers(all_of_them=False)
        met = np.asarray(how(numbers, value))
        if how is not operator.eq:
            # A band counts if it lies wholly on one side of the number.
            words, cut = np.isnan(numbers), np.zeros(len(numbers), bool)
            for at in np.flatnonzero(words).tolist():
                if (band := parse_range(self.text[at])) and not is_lone(band):
                    met[at], words[at] = how(band.low, value), False
                    cut[at] = met[at] != how(math.nextafter(band.high, -math.inf), value)
            self._refuse(words, "a number")
            self._refuse(cut, f"bands that lie on one side of {value:g}")
        return met

    def among(self, values: list[Value]) -> Bools:
        self._refuse_misspelt([value for value in values if isinstance(value, str)])
        numbers = [value for value in values if not isinstance(value, str)]
        found = self.text.isin(values) | np.isin(self.numbers(all_of_them=False), numbers)
        return found | self.missing if np.isnan(numbers).any() else found

    def true(self) -> Bools:
        numbers = self.numbers(all_of_them=False)
        self._refuse(~np.isin(numbers, (0, 1)), "true or false")
        return np.asarray(numbers == 1)

    def _refuse_misspelt(self, texts: list[str]) -> None:
        """Text that is a category but for its letter case would silently match nobody."""
        for text in texts:
            if text not in self.text and len(
                alike := self.text[self.text.str.lower() == text.lower()]
            ):
                cause = f"An expression looks for {_quoted(text)} in {self.column.name}, which has"
                raise InputError(
                    Problem(f"{cause} {_quoted(alike[0])}.", "Spell it as the sample does.")
                )

    def _refuse(self, unfit: Bools, what: str) -> None:
        used = np.bincount(codes(self.column), minlength=len(self.text)) > 0
        if len(found := self.text[unfit & ~self.missing & used]):
            cause = f"An expression reads {self.column.name} as {what}, but it holds"
            remedy = "Name the categories that you mean, with == or .isin([...])."
            raise InputError(Problem(f"{cause} {listing(map(_quoted, found), most=4)}.", remedy))


def _literal(node: ast.expr) -> Value | None:
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Constant(int(number) | float(number)) if not 1e308 < number < np.inf:
            return float(number)
        case ast.Attribute(ast.Name("np"), "inf" | "Inf" | "nan" | "NaN" as name):
            return float(name)
        case ast.UnaryOp(ast.USub(), ast.Constant() | ast.Attribute() as part):
            return -value if isinstance(value := _literal(part), float) else None
    return None


def _by_label(name: str, test: Callable[[_Labels], Bools]) -> Test:
    return lambda frame: test(_Labels(frame[name]))[codes(frame[name])]


def _compare_columns(frame: pd.DataFrame, names: tuple[str, str], how: Comparison) -> Bools:
    sides = [(_Labels(frame[name]), codes(frame[name])) for name in names]
    equality = how is operator.eq
    met = how(*(labels.numbers(all_of_them=not equality)[rows] for labels, rows in sides))
    if equality:
        (left, left_rows), (right, right_rows) = sides
        same_label = np.where(left.missing, -1, right.text.get_indexer(left.text))
        met |= same_label[left_rows] == right_rows
    return np.asarray(met)


def _joined(op: ast.AST, tests: list[Test]) -> Test:
    join = operator.and_ if isinstance(op, ast.BitAnd | ast.And) else operator.or_
    return lambda frame: reduce(join, [test(frame) for test in tests])


def _negated(test: Test) -> Test:
    return lambda frame: ~test(frame)


def _quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= 80 else f'"{text[:77]}..."'
