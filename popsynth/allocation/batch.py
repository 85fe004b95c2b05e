"""A batch: some places that no control links to the rest, as plain arrays for the kernels."""

from typing import NamedTuple

from popsynth.arrays import Floats, Ints


class Batch(NamedTuple):
    """A column is a control cell; a constraint is a column in one zone of the control's level."""

    incidence: Floats
    """Kinds x columns."""
    prior: Floats
    least: Floats
    most: Floats
    """Each kind's weight in the sample, and the bounds on its use in the whole batch."""
    edges: Ints
    """Places x 3: the kinds open to the place, as in `Kinds.edges`."""
    scale: Floats
    """A first guess at each place's size as a fraction of its area's weighted sample."""
    total: Ints
    """The number of households (of persons, in a sample of persons) if it is given, else -1."""
    constraints: Ints
    """Places x columns, with -1 where there is no target."""
    targets: Floats
    """By constraint."""
    costs: Floats
    """By column: how much a miss of one matters."""
    seed: tuple[int, int]
