"""Cells of one-, two- and three-way tables, by share and by name."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, Ints
from popsynth.core.metrics.agreement import Agreement, agreement
from popsynth.core.metrics.fidelity import Records, attribute_sets
from popsynth.core.schema import shown
from popsynth.validation.comparison import Comparison

WAYS = (1, 2, 3)
MAX_POINTS = 1600
# Rows times sets of attributes that a view can get through in about half a second.
_MAX_ROW_PASSES = 60_000_000
_MAX_SETS = 300


def most_sets(comparison: Comparison) -> int:
    """How many three-way tables can be scored quickly. Past that, a fixed choice is scored."""
    rows = len(comparison.synthetic.weights) + 2 * len(comparison.actual.weights)
    return int(np.clip(_MAX_ROW_PASSES // rows, 20, _MAX_SETS))


def cells_of(comparison: Comparison, columns: tuple[int, ...]) -> Ints:
    """Cells x attributes of one cross-table, each category as its row in `Records.pairs`."""
    sample = comparison.sample
    indices = np.indices([sample.sizes[column] for column in columns]).reshape(len(columns), -1)
    return indices.T + sample.starts[list(columns)]


def pair_cells(records: Records, *, singles: bool) -> Ints:
    """Cells x 2: every pair of categories of different attributes, or each category twice."""
    owner = np.repeat(np.arange(len(records.sizes)), records.sizes)
    return np.argwhere(np.eye(len(owner), dtype=bool) if singles else owner[:, None] < owner)


def names_of(comparison: Comparison, cells: Ints) -> list[str]:
    """Each cell's name, such as `AGE = 65+, SEX = f`."""
    names = [
        f"{attribute} = {shown(label)}"
        for attribute in comparison.groupings
        for label in comparison.titles(attribute)
    ]
    return [", ".join(names[part] for part in dict.fromkeys(cell)) for cell in cells.tolist()]


def points_to_plot(errors: Floats) -> Ints:
    """Which points to plot, largest error first.

    Of very many, it takes the largest errors and an even spread of the rest.
    """
    order, half = np.argsort(-np.abs(errors)), MAX_POINTS // 2
    if len(order) <= MAX_POINTS:
        return order
    return order[np.r_[:half, np.linspace(half, len(order) - 1, half).astype(int)]]


@dataclass(frozen=True, eq=False)
class CellShares:
    """Shares, in percent, of the cells that are not empty on both sides."""

    comparison: Comparison
    cells: Ints
    actual: Floats
    synthetic: Floats
    resample: Floats

    @cached_property
    def agreement(self) -> Agreement:
        return agreement(self.actual, self.synthetic)

    @cached_property
    def resample_agreement(self) -> Agreement:
        return agreement(self.actual, self.resample)

    @cached_property
    def points(self) -> pd.DataFrame:
        """The cells to plot, with their shares and whether each is an outlier."""
        difference = self.synthetic - self.actual
        order = points_to_plot(difference - difference.mean())
        found = self.agreement
        columns = {
            "name": names_of(self.comparison, self.cells[order]),
            "actual": self.actual[order],
            "synthetic": self.synthetic[order],
            "outlier": (difference[order] < found.lower) | (difference[order] > found.upper),
        }
        return pd.DataFrame(columns)

    def outliers(self) -> pd.DataFrame:
        points = self.points[self.points["outlier"]]
        columns = {
            "Cell": points["name"],
            "Actual (%)": points["actual"],
            "Synthetic (%)": points["synthetic"],
            "Difference (points)": points["synthetic"] - points["actual"],
        }
        return pd.DataFrame(columns)


def joint_cells(comparison: Comparison, k: int) -> CellShares:
    """The cells of every table of `k` attributes, or of all attributes if there are fewer."""
    k = min(k, len(comparison.attributes))
    sides = comparison.actual, comparison.synthetic, comparison.resample
    if k < 3:
        cells = pair_cells(comparison.sample, singles=k == 1)
        counts = [side.pairs[cells[:, 0], cells[:, 1]] for side in sides]
    else:
        sets = attribute_sets(len(comparison.attributes), k, most_sets(comparison))
        cells = np.concatenate([cells_of(comparison, columns) for columns in sets])
        counts = [np.concatenate([side.joint(each).ravel() for each in sets]) for side in sides]
    present = counts[0] + counts[1] > 0
    found = (100 * count[present] / side.total for count, side in zip(counts, sides, strict=True))
    return CellShares(comparison, cells[present], *found)
