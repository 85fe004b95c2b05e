"""Which table would help most: the attributes that are least sure by zone."""

from functools import partial

import numpy as np
import pandas as pd

from popsynth.estimates.answers import answer
from popsynth.estimates.layers import Domains
from popsynth.estimates.prepared import Prepared
from popsynth.estimates.wording import texts_of
from popsynth.study.questions import Question

COLUMNS = ["attribute", "unit", "margin", "too_unsure"]
_MAX_ATTRIBUTES = 40


def least_sure(prepared: Prepared, level: str) -> pd.DataFrame:
    """A row for each attribute that no control has at this level or a finer one, least sure first.

    `margin` is that of a zone's share of its least sure category, on average, and `too_unsure` the
    share of all its figures that are too unsure to use.
    """
    return prepared.remembered(("least sure", level), partial(_least_sure, prepared, level))


def _least_sure(prepared: Prepared, level: str) -> pd.DataFrame:
    pool, controlled, rows = prepared.run.pool, _controlled(prepared, level), []
    for name in [own for own in pool.attributes if own not in controlled][:_MAX_ATTRIBUTES]:
        unit = pool.unit_of([name])
        found = answer(prepared, Question(count=unit, by=[name], banded=True, level=level))
        table, is_open = found.table, ~found.is_fixed
        if is_open.any():
            widths = (table["high"] - table["low"]).groupby(texts_of(table[name]), observed=True)
            margin = widths.sum().max() / 2 / max(table["estimate"].sum(), 1)
            rows.append((name, unit, margin, float(np.mean(found.too_unsure[is_open]))))
    ranked = pd.DataFrame(rows, columns=COLUMNS)
    return ranked.sort_values("margin", ascending=False, ignore_index=True)


def _controlled(prepared: Prepared, level: str) -> set[str]:
    """The attributes of the tables that cover most of the level's zones, met or not."""
    rows, base = prepared.run.geography.rows_by([level])[0], prepared.base
    zones, names = base.zone_sizes > 0, {table.name for table in base.tables}
    domains = Domains.of(rows, prepared.areas, zones)
    tables = (table for table in prepared.run.controls if table.name in names)
    held = (table for table in tables if domains.known(table, zones).mean() > 0.5)
    return {name for table in held for name in table.attributes}
