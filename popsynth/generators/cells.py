"""The CT-GAN paper's stand-alone method: persons are drawn for the cells of a control table."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil

import numpy as np

from popsynth.allocation.places import sample_areas
from popsynth.errors import Problem, raise_errors
from popsynth.generators.base import Conditions
from popsynth.generators.empty_cells import conditions_of, meeting, targets_by_area
from popsynth.inputs import Inputs
from popsynth.pool import Pool

Draw = Callable[[int, int, Conditions], Pool]
"""Draws candidates, given how many, the area's number and the conditions."""
_LEAST_A_CELL = 100
_UNSEEN_SHARE = 1e-6


def drawing_by_cell(draw: Draw, inputs: Inputs, *, as_paper: bool) -> Draw:
    """`draw`, going cell by cell, if the controls are one table that counts everyone once.

    Each cell is then one kind to the allocator, which only deals its persons to the zones.
    Several years' copies of a table count as one.

    The paper sorts ordinary draws into the cells. Telling its generator the cell would give every
    person the errors of one condition, where a mix of conditions averages them out.
    """
    sample, table = inputs.sample, inputs.controls[0]
    cells = [(cell.values, cell.expression) for cell in table.cells]
    same = all([(c.values, c.expression) for c in t.cells] == cells for t in inputs.controls)
    if not (same and len(cells) > 1 and table.is_complete(sample)):
        return draw
    own_area, zone_area, area_count = sample_areas(sample, inputs.geography)
    targets = np.sum([targets_by_area(t, zone_area, area_count) for t in inputs.controls], axis=0)

    def draw_cells(count: int, area: int, conditions: Conditions) -> Pool:
        held = table.weighted_totals(sample.take(np.flatnonzero(own_area == area)))
        shares, wanted = held / held.sum(), targets[area] / max(targets[area].sum(), 1)
        ordinary = draw(count, area, conditions) if as_paper else None
        parts, problems = [], []
        # Cells that no zone asks for are drawn too, or a tilt would bend the rest to stand in.
        for cell in np.flatnonzero(shares + wanted):
            drawn = None if ordinary is None else meeting(ordinary, table, int(cell))
            if drawn is None or drawn.weights.sum() < _LEAST_A_CELL:
                size = max(ceil(count * max(shares[cell], wanted[cell])), _LEAST_A_CELL)
                asked = {**conditions, **conditions_of(table.cells[cell], sample)}
                drawn = meeting(draw(size, area, asked), table, int(cell))
            if len(drawn):
                share = max(shares[cell], _UNSEEN_SHARE)
                parts.append(replace(drawn, weights=drawn.weights * share / drawn.weights.sum()))
            elif wanted[cell]:
                problems.append(_cannot_make(table.name, table.cells[cell].label))
        raise_errors(problems)
        return Pool.concat(parts)

    return draw_cells


def _cannot_make(table: str, cell: str) -> Problem:
    return Problem(
        f"The controls ask for people with {cell}, and the model cannot make one.",
        "Lift any rule against them, merge the cell with a neighbour, or use the autoregressive "
        "method.",
        table,
    )
