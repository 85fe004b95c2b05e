"""A batch: some zones that no control links to the rest, as plain arrays for the kernels.

In a batch and in all that works on one, a *group* is an incidence group and a *zone* is a zone
group. `groups.py` defines both.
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
    least: Floats
    most: Floats
    """Each group's weight in the sample, and the bounds on its use in the whole batch."""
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
    """By column: how much a miss of one matters."""
    seed: tuple[int, int]

    def column_of_constraint(self) -> Ints:
        zones, columns = np.nonzero(self.constraints >= 0)
        found = np.zeros(len(self.targets), np.int64)
        found[self.constraints[zones, columns]] = columns
        return found

    def sharing(self) -> Ints:
        """For each column, the most zones that one of its constraints is on, and at least 1."""
        zones = np.bincount(self.constraints.ravel() + 1)[self.constraints + 1]
        return np.asarray(zones.max(axis=0, initial=1, where=self.constraints >= 0))

    def runs(self) -> Ints:
        """By group, a number that is the same for an area's households, or its group quarters."""
        return np.searchsorted(np.unique(self.edges), np.arange(len(self.prior)), "right")

    def alike(self, columns: Bools) -> tuple[Ints, Ints]:
        """Number, run after run, the groups that these columns cannot tell apart.

        Also returns an example of each.
        """
        labels = _distinct(self.incidence[:, columns])
        return group_rows([self.runs(), labels], len(labels))

    def blocks(self, columns: Bools) -> Ints:
        """Number the zones that have one area and the same constraints in these columns."""
        return _distinct(np.hstack([self.edges, self.constraints[:, columns]]))

    def zones_by_area(self) -> list[Ints]:
        return split_by(self.edges[:, 0] + self.edges[:, 2])


def _distinct(matrix: Floats | Ints) -> Ints:
    """Number the distinct rows. One key a row is far quicker to sort than the rows."""
    keys = matrix * np.random.default_rng(0).random(matrix.shape[1])
    return np.unique(keys.sum(axis=1), return_inverse=True)[1]


def numbered(known: Bools, first: int = 0) -> Ints:
    """Constraint numbers for the known entries, row by row, with -1 for the others."""
    return np.where(known, first + np.cumsum(known).reshape(known.shape) - 1, -1)


def sparse(matrix: Floats) -> Sparse:
    rows, columns = np.nonzero(matrix)
    starts = starts_of(np.bincount(rows, minlength=len(matrix)))
    # Unsigned indices spare the kernels a test for negative ones.
    return Sparse(starts.astype(np.uint32), columns.astype(np.uint32), matrix[rows, columns])
