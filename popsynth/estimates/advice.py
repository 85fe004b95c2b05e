"""Which table would help most: the attributes that are least sure by zone."""

from functools import partial

import numpy as np
import pandas as pd

from popsynth.estimates.answers import answer
from popsynth.estimates.prepared import Prepared
from popsynth.study.questions import Question

COLUMNS = ["attribute", "unit", "margin", "too_unsure"]
_MAX_ATTRIBUTES = 40


def least_sure(prepared: Prepared, level: str) -> pd.DataFrame:
    """A row for each attribute that the controls do not fix at this level, least sure first.

    `margin` is the share of a zone's people who may be in another category, and `too_unsure` the
    share of its figures that are too unsure to use.
    """
    return prepared.remembered(("least sure", level), partial(_least_sure, prepared, level))


def _least_sure(prepared: Prepared, level: str) -> pd.DataFrame:
    pool, rows = prepared.run.pool, []
    for name in pool.attributes[:_MAX_ATTRIBUTES]:
        unit = pool.unit_of([name])
        found = answer(prepared, Question(count=unit, by=[name], banded=True, level=level))
        table, is_open = found.table, ~found.is_fixed
        if is_open.any():
            # Each person who moves leaves one category and joins another, so counts twice.
            margin = (table["high"] - table["low"]).sum() / 4 / max(table["estimate"].sum(), 1)
            unsure = float(np.mean(found.too_unsure[is_open]))
            rows.append((name, unit, min(margin, 1.0), unsure))
    found_rows = pd.DataFrame(rows, columns=COLUMNS)
    return found_rows.sort_values("margin", ascending=False, ignore_index=True)
