"""Conditions such as `NP > 0 and SEX = 'f'`, and arithmetic, read without running them.

An expression is parsed into a few kinds of node, and anything else is refused by name. It means
what it would mean to pandas on the same file: a label is a number when it is compared with one, and
a missing value equals nothing. `households.` or `persons.` before a column may be left out.
"""

import ast
import keyword
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats
from popsynth.core.comparisons import Comparison, Operand, Spellings, Value, compare_columns, quoted
from popsynth.errors import InputError, Problem, listing

MAX_LENGTH = 10_000
MAX_DEPTH = 100
TABLES = ("households", "persons")
_ALLOWED = (
    "Use columns, numbers and quoted text with = != < <= > >=, and, or, not, .isin([...]), "
    ".between(a, b), .isna(), + - * / and round(). With & or |, put each comparison in brackets."
)
# What people type, as in SQL or a spreadsheet. Quoted text is matched first, to leave it alone.
_AS_TYPED = re.compile(
    r"""("[^"]*"|'[^']*')|(?<![<>=!])=(?!=)|<>|(?<![\w.])(?:and|or|not|in)\b|[“”‘’]""",
    re.IGNORECASE,
)
_IN_PYTHON = {"=": "==", "<>": "!=", "“": '"', "”": '"', "‘": "'", "’": "'"}
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_FUNCTIONS: dict[tuple[str, int], Callable[..., Any]] = {
    ("round", 1): np.round,
    ("round", 2): lambda values, digits: np.round(values * 10.0**digits) / 10.0**digits,
    ("abs", 1): np.abs,
    ("sqrt", 1): np.sqrt,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
}


@dataclass(frozen=True)
class _Rows:
    frame: pd.DataFrame
    spellings: Spellings | None
    strict: bool

    def __getitem__(self, name: str) -> Operand:
        return Operand(self.frame[name], self.spellings, self.strict)


Test = Callable[[_Rows], Bools]
Amount = Callable[[_Rows], Any]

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


def evaluate(
    expression: str, frame: pd.DataFrame, spellings: Spellings | None = None, *, strict: bool = True
) -> Bools:
    """Which rows of a frame of text categoricals meet the condition.

    With `strict`, text that is none of a column's categories is an error.
    """
    parsed = _checked(expression, frame)
    return (parsed.test or parsed.refuse("it is not a condition"))(_Rows(frame, spellings, strict))


def compute(expression: str, frame: pd.DataFrame, spellings: Spellings | None = None) -> Floats:
    """A number for each row. It is NaN where a value is missing, or 0 is divided by."""
    return _finite(_checked(expression, frame).amount, _Rows(frame, spellings, strict=True))


def _checked(expression: str, frame: pd.DataFrame) -> "_Parser":
    if absent := [name for name in columns(expression) if name not in frame]:
        cause = f"{quoted(expression)} names {listing(absent)}, which is not a column there."
        remedy = f"The columns are {listing(frame.columns, most=20)}. Text needs quotation marks."
        raise InputError(Problem(cause, remedy))
    return _parse(expression)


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
            tree = self._tree()
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            self.refuse(getattr(error, "msg", "it is not a condition"))
        is_number = _is_arithmetic(tree) or (
            isinstance(tree, ast.Constant) and tree.value is not True
        )
        self.test = None if is_number else self.condition(tree, 0)
        self.amount = self.number(tree, 0)

    def _tree(self) -> ast.expr:
        """Python's own spelling comes first, in which OR may be a column."""
        try:
            return ast.parse(self.source, mode="eval").body
        except SyntaxError:
            self.source = _AS_TYPED.sub(
                lambda found: found[1] or _IN_PYTHON.get(found[0], found[0].lower()), self.source
            )
            return ast.parse(self.source, mode="eval").body

    def refuse(self, why: str | ast.expr) -> NoReturn:
        if isinstance(why, ast.expr):
            why = f"{quoted(ast.get_source_segment(self.source, why) or '')} is not allowed"
        cause = f"The expression {quoted(self.source)} cannot be used: {why}."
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
                return _joined(ast.And(), [self.comparison(*link, depth) for link in links])
            case ast.Call(ast.Attribute(subject, method), arguments, []):
                return self.method(node, subject, method, arguments)
            case ast.Constant(True):
                return lambda rows: np.ones(len(rows.frame), bool)
        return _by_label(self.column(node), Operand.true)

    def number(self, node: ast.expr, depth: int) -> Amount:
        """A condition among numbers counts as 1 or 0."""
        if depth > MAX_DEPTH:
            self.refuse(f"it is nested more than {MAX_DEPTH} deep")
        how: Callable[..., Any]
        match node:
            case _ if isinstance(value := _literal(node), float):
                return lambda _: np.float64(value)
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                how, parts = _ARITHMETIC[type(op)], [left, right]
            case ast.UnaryOp(ast.USub(), part):
                how, parts = np.negative, [part]
            case ast.Call(ast.Name(name), parts, []) if (name.lower(), len(parts)) in _FUNCTIONS:
                how = _FUNCTIONS[name.lower(), len(parts)]
            case ast.Name() | ast.Attribute() | ast.Subscript():
                column = self.column(node)
                return lambda rows: (own := rows[column]).numbers(all_of_them=True)[own.codes]
            case _:
                test = self.condition(node, depth + 1)
                return lambda rows: test(rows).astype(float)
        amounts = [self.number(part, depth + 1) for part in parts]
        return lambda rows: how(*(amount(rows) for amount in amounts))

    def comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr, depth: int = 0) -> Test:
        if isinstance(op, ast.NotEq | ast.NotIn):
            opposite = ast.Eq() if isinstance(op, ast.NotEq) else ast.In()
            return _negated(self.comparison(left, opposite, right, depth))
        if isinstance(op, ast.In):
            listed = right if _literal(right) is None else ast.List([right])  # `in (1)`
            return self.method(right, left, "isin", [listed])
        if type(op) not in _COMPARISONS:
            self.refuse('"is" is not allowed')
        compare, mirrored = _COMPARISONS[type(op)]
        if _is_arithmetic(left) or _is_arithmetic(right):
            sides = [self.number(side, depth + 1) for side in (left, right)]
            return lambda rows: np.asarray(compare(*(_finite(side, rows) for side in sides)))
        for subject, other, how in ((left, right, compare), (right, left, mirrored)):
            if (value := _literal(other)) is not None:
                return _by_label(self.column(subject), partial(Operand.meet, how=how, value=value))
        one, another = self.column(left), self.column(right)
        return lambda rows: compare_columns(rows[one], rows[another], compare)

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


def _is_arithmetic(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(op=op):
            return type(op) in _ARITHMETIC
        case ast.UnaryOp(ast.USub()):
            return _literal(node) is None
        case ast.Call(ast.Name(name), parts, []):
            return (name.lower(), len(parts)) in _FUNCTIONS
    return False


def _finite(amount: Amount, rows: _Rows) -> Floats:
    with np.errstate(all="ignore"):
        values = np.broadcast_to(amount(rows), len(rows.frame))
    return np.where(np.isfinite(values), values, np.nan)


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


def _by_label(name: str, test: Callable[[Operand], Bools]) -> Test:
    return lambda rows: test(own := rows[name])[own.codes]


def _joined(op: ast.AST, tests: list[Test]) -> Test:
    join = operator.and_ if isinstance(op, ast.BitAnd | ast.And) else operator.or_
    return lambda rows: reduce(join, [test(rows) for test in tests])


def _negated(test: Test) -> Test:
    return lambda rows: ~test(rows)
