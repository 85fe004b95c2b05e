"""Limits on ordered attributes: nobody is married below some age, or asked below another.

The evidence is pooled over the whole range beyond the limit and over a group of categories, so a
small sample is enough where it would leave each cell in doubt.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from popsynth.core.arrays import Bools, Floats
from popsynth.generators.rules.axis import Axis

_MIN_STEPS = 4
_MARGIN = 2


class _Caution(NamedTuple):
    evidence: float
    """The evidence needed, as a multiple of the usual amount."""
    cases: int
    """How many of the group's first cases show how sharply it begins."""


_CAUTIONS = np.array(
    [
        _Caution(evidence=5, cases=15),  # any limit
        _Caution(evidence=2, cases=15),  # on who is asked
        _Caution(evidence=2, cases=8),  # on the age from which a person can be something
        _Caution(evidence=0.75, cases=3),  # on the age from or to which a person is asked
    ]
)


def beyond_limits(table: Floats, rows: Axis, columns: Axis, least: float, own: bool) -> Bools:
    """The cells before the first or after the last column in which a group of rows is seen.

    `own` says that both are attributes of one person, whose age then makes a limit likelier.
    """
    beyond = np.zeros(table.shape, bool)
    if len(columns.rising_steps) < _MIN_STEPS or table.all():
        return beyond
    for direction in (1, -1):
        order = columns.rising_steps[::direction]
        seen = rows.groups @ table[:, order]
        if not len(some := np.flatnonzero((seen[:, 0] == 0) & seen.any(axis=1))):
            continue
        seen, asked = seen[some], rows.tells_asked[some]
        # Children who were not asked are no evidence for where one of the answers begins.
        totals = (rows.is_asked | asked[:, None]) @ table[:, order]
        by_age = (own and columns.is_age) & (asked | (direction > 0))
        evidence, cases = _CAUTIONS[asked + 2 * by_age].T
        barred = _past_margin(seen, totals, cases[:, None])
        counts = (each.sum(axis=1) for each in (totals, barred * totals, seen))
        sure = _surprise(*counts) >= evidence * least
        beyond[:, order] |= rows.groups[some[sure]].T @ barred[sure] > 0
    return beyond


def _past_margin(seen: Floats, totals: Floats, cases: Floats) -> Bools:
    """For each group, the steps before its first case, less a margin where it begins gradually.

    The rarer the group is where it begins, the further out its next case may lie. A group that
    begins sharply, such as those old enough to be asked a question, gets no margin.
    """
    so_far = seen.cumsum(axis=1)
    before, earlier, count = so_far == 0, so_far - seen, so_far[:, -1:]
    among = np.clip((cases - earlier) / np.maximum(seen, 1e-9), 0, 1) * ~before * (earlier < count)
    others = (among * (totals - seen)).sum(axis=1, keepdims=True) * np.maximum(cases / count, 1)
    distance = (before * totals).sum(axis=1, keepdims=True) - (totals.cumsum(axis=1) - totals)
    barred: Bools = before & (distance >= _MARGIN * others)
    return barred


def _surprise(size: Floats, first: Floats, second: Floats) -> Floats:
    """Minus the log of the chance that two unrelated sets of rows share none (Fisher's test).

    For small sets it equals the expected overlap. It is far larger if they split the sample.
    """
    ways = gammaln(size - first + 1) + gammaln(size - second + 1)
    surprise: Floats = gammaln(size + 1) + gammaln(size - first - second + 1) - ways
    return surprise
