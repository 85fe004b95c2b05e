"""A scenario before it has whole households: quick enough to follow a slider."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.controls import Cell, ControlTable
from popsynth.errors import Problem, collecting, raise_errors
from popsynth.scenarios.baseline import Baseline, Weights
from popsynth.scenarios.draft import Draft
from popsynth.scenarios.levers import pull, turn_of
from popsynth.scenarios.selection import with_new_zone
from popsynth.study.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Preview:
    baseline: Baseline
    """With the scenario's new zones, still empty."""
    weights: Weights
    touched: Bools
    asked: list[ControlTable]
    """The numbers that the levers set. All others are inferred."""
    across_zones: bool
    """Whether the regression across zones was used."""
    problems: list[Problem]


def preview(
    baseline: Baseline, scenario: Scenario, check: Callable[[], None] = lambda: None
) -> Preview:
    """Apply the levers to the base's weights. One `InputError` lists every fault in them."""
    problems: list[Problem] = []
    for number, new in enumerate(scenario.new_zones, 1):
        with collecting(problems, place=f"new zone {number}"):
            baseline = with_new_zone(baseline, new)
    draft = Draft(baseline, check)
    for number, lever in sorted(enumerate(scenario.levers, 1), key=lambda pair: turn_of(pair[1])):
        with collecting(problems, place=f"lever {number}"):
            pull(draft, lever)
    raise_errors(problems)
    across_zones = draft.settle(scenario.across_zones)
    found = list(dict.fromkeys(draft.problems))
    return Preview(baseline, draft.weights, draft.touched, draft.asked(), across_zones, found)


def same_cells(asked: ControlTable, control: ControlTable) -> Ints | None:
    """Find each asked cell among the control's cells, or return None if one is missing."""
    if any(
        getattr(asked, n) != getattr(control, n) for n in ("counts", "sum_of", "group_quarters")
    ):
        return None

    def key(cell: Cell) -> object:
        return frozenset(cell.values.items()), cell.expression

    own = {key(cell): at for at, cell in enumerate(control.cells)}
    found = [own.get(key(cell), -1) for cell in asked.cells]
    return None if -1 in found else np.array(found)


def set_in(asked: ControlTable, control: ControlTable) -> Floats | None:
    """Lay the asked numbers out as the control's targets, with NaN in its other cells.

    Returns None unless the control has the same cells and rows.
    """
    cells = same_cells(asked, control)
    reached = np.isin(control.row_of_zone, control.row_of_zone[asked.row_of_zone >= 0])
    pairs = np.unique(np.column_stack([asked.row_of_zone, control.row_of_zone])[reached], axis=0)
    one_to_one = len(pairs) == len({*pairs[:, 0]}) == len({*pairs[:, 1]}) and (pairs >= 0).all()
    if cells is None or not one_to_one:
        return None
    numbers = np.full(control.targets.shape, np.nan)
    numbers[np.ix_(pairs[:, 1], cells)] = asked.targets[pairs[:, 0]]
    return numbers
