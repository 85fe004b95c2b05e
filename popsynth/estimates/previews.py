"""Intervals for a scenario's shifts, before it has whole households."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from popsynth.estimates.intervals import LayerInRows, Side, bounds, figures
from popsynth.estimates.layers import Domains, Layer
from popsynth.estimates.prepared import Prepared, change_layer
from popsynth.estimates.tallies import tallies
from popsynth.run.change import Change
from popsynth.scenarios.shifts import Shifts
from popsynth.study.questions import Question


class ShiftIntervals(NamedTuple):
    totals: pd.DataFrame
    """A row for households and one for persons: the `change`, `low` and `high`."""
    attributes: pd.DataFrame
    """`Shifts.attributes`, with the `low` and `high` of each change in points."""


def shift_intervals(prepared: Prepared, shifts: Shifts) -> ShiftIntervals:
    """`prepared` is of the run that the scenario starts from."""
    run, (after, before) = prepared.run, _cuts(prepared, shifts)
    pools = list(dict.fromkeys([run.pool, run.sample]))
    # Zones that were empty have no shares to differ from, so the doubt is all the newcomers'.
    was_empty = not shifts.headline()["base"].any()

    def measured(question: Question) -> tuple[pd.DataFrame, pd.DataFrame]:
        found, cells = tallies(question, pools)
        sides = [Side(cuts, found[0]) for cuts in ([after] if was_empty else [after, before])]
        values, variance = figures(sides, found[-1], prepared.spread)
        change = values[0] - (0 if was_empty else values[1])
        low, high = bounds(change, variance)
        return pd.DataFrame({"change": change[0], "low": low[0], "high": high[0]}), cells

    units = dict.fromkeys([run.pool.unit, "persons"])
    totals = pd.concat([measured(Question(count=unit))[0] for unit in units]).set_axis(list(units))
    margins = {}
    for name in run.pool.attributes:
        unit = run.pool.unit_of([name])
        found, cells = measured(Question(count=unit, by=[name], banded=True, share="all"))
        for label, margin in zip(cells[name], found["high"] - found["change"], strict=True):
            margins[name, label] = 100 * margin
    rows = shifts.attributes()
    each = np.nan_to_num(
        [margins.get(key, 0) for key in zip(rows.attribute, rows.category, strict=True)]
    )
    return ShiftIntervals(
        totals, rows.assign(low=rows["points"] - each, high=rows["points"] + each)
    )


def _cuts(prepared: Prepared, shifts: Shifts) -> tuple[list[LayerInRows], list[LayerInRows]]:
    """The scenario's layers and the base's, with the zones that are looked at as one row."""
    view, pool = shifts.view, prepared.run.pool
    baseline, zones = view.baseline, len(view.baseline.geography)
    own = Change(prepared.base.weights, tuple(prepared.base.tables)).padded(zones)
    base = Layer(pool, own.copies, own.asked, prepared.base.candidate_areas)
    layers = [
        base,
        *([change_layer(base, prepared.change.padded(zones))] if prepared.change else []),
    ]
    layers.append(
        change_layer(base, Change(csr_array(view.weights - baseline.weights), tuple(view.asked)))
    )
    areas = prepared.areas[baseline.models]
    year = max(baseline.geography.by_year().values(), key=lambda own: (own & shifts.zones).sum())
    domains = Domains.of(np.where(shifts.zones, 0, -1), areas, year)
    cuts = [LayerInRows(layer, domains, areas, prepared.spread) for layer in layers]
    return cuts, cuts[:-1]
