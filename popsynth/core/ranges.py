"""Labels such as "5 to 9 years", "Under 5" and "$200,000 or more", read as ranges of numbers."""

import math
import re
from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from popsynth.core.arrays import Floats

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


class Range(NamedTuple):
    """From `low` up to, but not including, `high`."""

    low: float
    high: float

    def overlaps(self, other: "Range") -> bool:
        return max(self.low, other.low) < min(self.high, other.high)


_NUMBER = re.compile(
    r"""(?P<minus>(?:^|(?<=\sto\s)|(?<=[<>=(\[]))-)?[$€£]?
    (?:(?P<grouped>[1-9]\d{0,2}(?P<mark>[,.' ])\d{3}(?:(?P=mark)\d{3})*(?!\d))|(?P<whole>\d+))
    (?:[.,](?P<decimals>\d+))?
    (?P<thousands>\s?k\b)?""",
    re.VERBOSE,
)


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W\d])(?:{'|'.join(patterns)})(?![^\W\d])")


_BELOW = _words(
    "under", "below", "(less|fewer|younger) than", "lt", "unter", "weniger als", "moins de",
    "menos de", "menor(es)? de", "meno di", "alle", "minder dan", "jonger dan",
)  # fmt: skip
_ABOVE = _words(
    "over", "above", "(more|greater|older) than", "gt", "über", "mehr als", "plus de", "m[áa]s de",
    "mayor(es)? de", "yli", "över", "meer dan",
)  # fmt: skip
_AT_MOST = _words("up to", "at most", "le", "bis", "hasta", "jusqu'à", "fino a")
_AT_LEAST = _words("at least", "ge", "from", "ab", "mindestens")
_AND_LESS = _words("less", "fewer", "under", "below", "younger", "weniger", "moins", "menos")
_AND_MORE = _words(
    "more", "over", "above", "older", "up", "upwards", "plus", "p", "greater", "higher", "mehr",
    "älter", "ov", "derover", "eldre", "więcej", "více", "старше", "более", "歳?以上",
    "m[áa]s", "mais", "più", "oltre", "meer", "ouder", "mer", "äldre",
)  # fmt: skip
_JOINED = _words(
    "to", "and", "or", "thru", "through", "bis", "à", "a", "till", "tot", "t", "y", "et"
)
_NOTHING = re.compile(r"(no|none|zero)\b")
_NO_ANSWER = re.compile(r"#|n/a\b|not\b|no (answer|response|reply|data|information|opinion)")
_MONTH = (
    r"(jan|feb|mar|mär|mrz|apr|may|mai|jun|jul|aug|sept?|oct|okt|nov|dec|dez"
    r"|mag|maj|mei|set|ott|out|wrz|paź|май|сен|окт)\.?"
)
A_DATE = re.compile(
    rf"\d\d?[-./ ]+{_MONTH}|{_MONTH}[-./ ]+\d\d|\d{{4}}-\d\d-\d\d\b.*"
    r"|\d\d?[/.]\d\d?[/.](\d\d){1,2}|\d+月\d+日",
    re.IGNORECASE,
)
"""What a spreadsheet makes of the bands 5-9 and 10-14."""
_END = r"(-?(?:inf|\d+\.?\d*(?:e\+?\d+)?))"
_INTERVAL = re.compile(rf"([(\[]){_END}, ?{_END}([)\]])")
"""As pandas and R write a band: [18, 65)."""
_DAY_2000 = 36_526
_WORD = re.compile(r"[^\W\d_]+")
_PACKED = re.compile(r"(?:.*[^\W\d]_?)(\d\d)(\d\d)")
_DASHES = str.maketrans(dict.fromkeys("‐‑‒–—−～〜~", "-") | {"≤": "<=", "≥": ">="})


def _after(value: float) -> float:
    return math.nextafter(value, math.inf) if math.isfinite(value) else value


def _value(number: re.Match[str]) -> float:
    whole = number["whole"] or number["grouped"].replace(number["mark"], "")
    power = 3 if number["thousands"] else 0
    return float(f"{number['minus'] or ''}{whole}.{number['decimals'] or 0}e{power}")


def parse_range(label: str) -> Range | None:
    """Return the range that one label names, or None if it names no numbers."""
    text = " ".join(label.casefold().translate(_DASHES).split())
    if _NO_ANSWER.match(text) or A_DATE.fullmatch(text):
        return None
    if ends := _INTERVAL.fullmatch(text):
        low, high = float(ends[2]), float(ends[3])
        return Range(
            low if ends[1] == "[" else _after(low), _after(high) if ends[4] == "]" else high
        )
    numbers = list(_NUMBER.finditer(text))
    if len(numbers) == 1:
        (only,) = numbers
        return _around(_value(only), text[: only.start()], text[only.end() :])
    if len(numbers) == 2:
        first, second = numbers
        span = _between(first, second, text[first.end() : second.start()])
        start = _around(_value(first), text[: first.start()], "")
        return span and (Range(start.low, span.high) if start.low > _value(first) else span)
    return Range(0, _after(0)) if not numbers and _NOTHING.match(text) else None


def _around(value: float, before: str, after: str) -> Range:
    """Return the range of a label with one number, going by the words on either side of it."""
    before, after = before.replace("_", " ").strip(), after.replace("_", " ").strip()
    if _BELOW.search(before) or before.endswith("<") or after.endswith("未満"):
        return Range(-math.inf, value)
    if _ABOVE.search(before) or before.endswith(">"):
        return Range(_after(value), math.inf)
    if _AT_MOST.search(before) or _AND_LESS.search(after) or before.endswith("<=") or before == "-":
        return Range(-math.inf, _after(value))
    open_ended = "+" in after or re.match(r"-(?![^\W\d])", after)
    if _AT_LEAST.search(before) or _AND_MORE.search(after) or before.endswith(">=") or open_ended:
        return Range(value, math.inf)
    return Range(value, _after(value))


def _between(first: re.Match[str], second: re.Match[str], link: str) -> Range | None:
    low, high = _value(first), _value(second)
    if second["thousands"] and not first["thousands"] and low * 1000 <= high:
        low *= 1000  # "25-50k"
    excluded = bool(_BELOW.search(link.replace("_", " "))) or "<" in link
    if low > high or not (excluded or "-" in link or "_" in link or _JOINED.search(link)):
        return None
    return Range(low, high if excluded else _after(high))


def parse_ranges(labels: Iterable[str]) -> dict[str, Range]:
    """Return the ranges among one attribute's labels, reading each beside its neighbours.

    "0-4" before "5-9" takes in 4.5. Where ranges share their ends, as "0-25k" and "25-50k" do,
    the end belongs to the higher one.
    """
    labels = list(labels)
    found = _packed(labels) or _without_misread(
        {n: span for n in labels if (span := parse_range(n))}
    )
    lows = {span.low for span in found.values()}

    def fitted(span: Range) -> Range:
        if not is_closed(span.high):
            return span
        end = math.nextafter(span.high, -math.inf)
        if end in lows and span.low < end:
            return Range(span.low, end)
        step = 10.0 ** -len(f"{end:f}".rstrip("0").partition(".")[2])
        following = round(end + step, 6)
        return Range(span.low, following) if following in lows else span

    return {label: fitted(span) for label, span in found.items()}


def _packed(labels: list[str]) -> dict[str, Range]:
    """Read labels such as AGE0004, AGE0519 and AGE20P, if each band starts after the last."""
    ends = {n: (int(m[1]), int(m[2])) for n in labels if (m := _PACKED.fullmatch(n))}
    if len(ends) < 2 or any(a[1] + 1 != b[0] for a, b in pairwise(sorted(ends.values()))):
        return {}
    stem = next(iter(ends))[:-4]
    others = {label: parse_range(label.removeprefix(stem)) for label in labels}
    packed = {label: Range(low, _after(high)) for label, (low, high) in ends.items() if low <= high}
    return {label: span for label, span in others.items() if span} | packed


def _without_misread(spans: dict[str, Range]) -> dict[str, Range]:
    """Drop a single number among bands that is probably a misread band.

    Such a label has words that the bands lack, as "65 and over" has in an unknown language, or is
    the day number of a band that a spreadsheet took for a date.
    """
    lone = {label for label, span in spans.items() if is_lone(span)}
    bands = [label for label, span in spans.items() if label not in lone and is_closed(span.high)]
    usual = {word[:2] for label in bands for word in words_of(label)}
    starts = {span.low for span in spans.values()}

    def is_doubtful(label: str) -> bool:
        value = spans[label].low
        is_odd = any(word[:2] not in usual for word in words_of(label))
        is_day = value > _DAY_2000 and all(spans[band].high < 200 for band in bands)
        follows_band = any(0 <= value - round(spans[band].high) <= 1 for band in bands)
        return (is_day or (is_odd and follows_band)) and value + 1 not in starts

    return {n: span for n, span in spans.items() if not (bands and n in lone and is_doubtful(n))}


def span_a_life(labels: Collection[str]) -> bool:
    """Tell whether the labels are bands from childhood to old age, and so are ages."""
    starts = [span.low for span in parse_ranges(labels).values()]
    return len(starts) == len(labels) > 2 and min(starts) <= 18 and 60 <= max(starts) <= 120


def words_of(label: str) -> list[str]:
    return _WORD.findall(label.casefold())


def is_lone(span: Range) -> bool:
    """Tell whether a range holds a single number."""
    return span.high == _after(span.low)


def is_closed(end: float) -> bool:
    """Tell whether a range's upper end includes the number written, as in "0-4"."""
    return math.isfinite(end) and end != round(end, 6)


def label_numbers(labels: Any) -> Floats:
    """Convert labels, which may be an Arrow array, to numbers. Other text becomes NaN."""
    text = labels if isinstance(labels, pa.Array) else pa.array(labels, pa.string())
    numbers = pc.if_else(pc.match_substring_regex(text, _PLAIN), text, None)
    found: Floats = numbers.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    found[np.isinf(found)] = np.nan
    return found
