"""Reads numbers with any country's decimal and thousands marks."""

from collections.abc import Iterable
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from popsynth.core.arrays import Bools
from popsynth.core.ranges import label_numbers
from popsynth.tables.sheet import Labels

Mark = Literal[".", ","]

_SPACES = " '’\u00a0\u202f\u2009"
_OTHER: dict[Mark, Mark] = {".": ",", ",": "."}


def _pattern(mark: Mark) -> str:
    """Return the pattern of a number with this decimal mark: plain, in threes or as in India."""
    group = f"[{_OTHER[mark]}{_SPACES}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})"
    return rf"^[-+−]?({whole}([{mark}]\d+)?|[{mark}]\d+)([eE][-+]?\d+)?$"


def matches(labels: Labels, pattern: str) -> Bools:
    found: Bools = pc.match_substring_regex(labels, pattern).to_numpy(zero_copy_only=False)
    return found


def is_number(labels: Labels) -> Bools:
    """Mark the labels that are numbers, with either decimal mark."""
    return matches(labels, f"{_pattern('.')}|{_pattern(',')}")


def shown_mark(labels: Labels) -> Mark | None:
    """Return the decimal mark if the labels show it: 1,5 does, and 1,500 does not."""
    point, comma = matches(labels, _pattern(".")), matches(labels, _pattern(","))
    lead = int((point & ~comma).sum()) - int((comma & ~point).sum())
    return None if lead == 0 else "." if lead > 0 else ","


def doubtful(labels: Labels) -> Bools:
    """Mark the labels that are a thousand times larger with one decimal mark than the other."""
    return matches(labels, r"^[-+−]?[1-9]\d{0,2}[.,]\d{3}$")


def likely_mark(labels: Labels, others: Iterable[Mark | None], separator: str) -> Mark | None:
    """Guess the decimal mark with the help of the other columns, or return None if in doubt."""
    if mark := shown_mark(labels):
        return mark
    unsure = labels.filter(doubtful(labels))
    if not len(unsure):
        return "."
    used: Mark = "," if "," in unsure[0].as_py() else "."
    is_beside_small = matches(labels, r"^\d{1,3}$").any()
    if used == "." and separator == "," and not is_beside_small:
        return "."
    if len(shown := {mark for mark in others if mark}) == 1:
        return shown.pop()
    if separator == "," or (not separator and used == "."):
        return "."
    # 1.234 beside 987 is a count with its thousands marked, unless 1234 is there too.
    if matches(labels, r"^\d{4,}$").any():
        return used
    return _OTHER[used] if is_beside_small else None


def readings(example: str) -> dict[str, Mark]:
    """Return the two numbers that a doubtful label may be, each with its decimal mark."""
    used: Mark = "," if "," in example else "."
    small = float(example.replace(used, ".").replace("−", "-"))
    return {example.replace(used, ""): _OTHER[used], f"About {small:.1f}": used}


def respelled(labels: Labels, mark: Mark) -> Labels:
    """Rewrite numbers as 1234.5, with no thousands marks or needless `.0`. Other labels stay."""
    odd = matches(labels, rf"[,−{_SPACES}]|[eE]\+|" + (r"\.0+$" if mark == "." else r"\."))
    if not odd.any():
        return labels
    odd &= matches(labels, _pattern(mark))
    text = pc.replace_substring_regex(labels.filter(odd), f"[{_OTHER[mark]}{_SPACES}]", "")
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    # Census tracts such as 101.00 and 101.10 are codes, which keep their zeros.
    zeros = "0" if matches(labels, rf"[{mark}]\d*[1-9]").any() else "0+"
    text = pc.replace_substring_regex(text, rf"^(-?(0|[1-9]\d*))\.{zeros}$", r"\1")
    # R writes the id 100000 as 1e+05. Larger powers are ids that a spreadsheet has cut short.
    if (is_power := matches(text, r"[eE]\+0?\d$")).any():
        whole = pa.array([f"{value:.15g}" for value in label_numbers(text.filter(is_power))])
        text = pc.replace_with_mask(text, pa.array(is_power), whole)
    return pc.replace_with_mask(labels, pa.array(odd), text)


def signed(labels: Labels) -> Labels:
    """Rewrite the accountant's `(123)` and `123-` as `-123`."""
    return pc.replace_substring_regex(labels, r"^\((\d[^()]*)\)$|^(\d.*)-$", r"-\1\2")
