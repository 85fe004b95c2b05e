"""A batch is a set of zones that no control links to the rest, as plain arrays for the kernels.

Wherever a batch is used, a *group* is an incidence group and a *zone* is a zone group. `groups.py`
defines both.
"""

from typing import NamedTuple

import numpy as np

from popsynth.core.arrays import Bools, Floats, Ints, group_rows, split_by, starts_of


class Sparse(NamedTuple):
    """The non-zero entries of a matrix, row by row."""

    starts: Ints
    columns: Ints
    values: Floats


class Batch(NamedTuple):
    """A column is a control cell; a constraint is a column in one zone of the control's level."""

    incidence: Floats
    """Groups x columns."""
    prior: Floats
    """Each group's weight in the sample."""
    least: Floats
    most: Floats
    """The bounds on each group's use in the whole batch."""
    edges: Ints
    """Zones x 3: the groups open to the zone, as in `IncidenceGroups.edges`."""
    scale: Floats
    """A first guess at each zone's size as a fraction of its area's weighted sample."""
    total: Ints
    """The number of households (of persons, in a sample of persons) if it is given, else -1."""
    constraints: Ints
    """Zones x columns, with -1 where there is no target."""
    targets: Floats
    """By constraint."""
    costs: Floats
    """By column: the cost of missing a target by one."""
    seed: tuple[int, int]

    def column_of_constraint(self) -> Ints:
        zones, columns = np.nonzero(self.constraints >= 0)
        found = np.zeros(len(self.targets), np.int64)
        found[self.constraints[zones, columns]] = columns
        return found

    def sharing(self) -> Ints:
        """Return each column's largest number of zones under one constraint, and at least 1."""
        zones = np.bincount(self.constraints.ravel() + 1)[self.constraints + 1]
        return np.asarray(zones.max(axis=0, initial=1, where=self.constraints >= 0))

    def runs(self) -> Ints:
        """Label each group by its area, and by whether it is of households or group quarters."""
        return np.searchsorted(np.unique(self.edges), np.arange(len(self.prior)), "right")

    def alike(self, columns: Bools) -> tuple[Ints, Ints]:
        """Label the groups of a run that are equal in these columns, and give one example each."""
        labels = _distinct(self.incidence[:, columns])
        return group_rows([self.runs(), labels], len(labels))

    def blocks(self, columns: Bools) -> Ints:
        """Label the zones that have one area and the same constraints in these columns."""
        return _distinct(np.hstack([self.edges, self.constraints[:, columns]]))

    def zones_by_area(self) -> list[Ints]:
        return split_by(self.edges[:, 0] + self.edges[:, 2])


def _distinct(matrix: Floats | Ints) -> Ints:
    """Label the distinct rows. One key for each row is far quicker to sort than the rows."""
    keys = matrix * np.random.default_rng(0).random(matrix.shape[1])
    return np.unique(keys.sum(axis=1), return_inverse=True)[1]


def numbered(known: Bools, first: int = 0) -> Ints:
    """Number the known entries row by row from `first`, with -1 for the others."""
    return np.where(known, first + np.cumsum(known).reshape(known.shape) - 1, -1)


def sparse(matrix: Floats) -> Sparse:
    rows, columns = np.nonzero(matrix)
    starts = starts_of(np.bincount(rows, minlength=len(matrix)))
    # Unsigned indices spare the kernels a test for negative ones.
    return Sparse(starts.astype(np.uint32), columns.astype(np.uint32), matrix[rows, columns])
