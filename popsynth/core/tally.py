"""The compiled loop that adds a population's slots up by zone and cell."""

from popsynth.core.arrays import Floats, Ints
from popsynth.core.kernels import kernel


@kernel()
def add_up(
    totals: Floats,
    row_of_zone: Ints,
    slots: tuple[Ints, Ints],
    units: tuple[Ints, Ints],
    entries: tuple[Ints, Ints, Floats],
) -> None:
    """Add what each slot's candidate counts for to its zone's row of `totals`.

    Each tuple begins with where every run begins in its other arrays: a zone's candidates, the
    groups of a candidate's units, and a group's cells with their amounts.
    """
    starts, candidates = slots
    firsts, groups = units
    edges, cells, amounts = entries
    for zone, row in enumerate(row_of_zone):
        for candidate in candidates[starts[zone] : starts[zone + 1]]:
            if row >= 0 and candidate >= 0:
                for unit in range(firsts[candidate], firsts[candidate + 1]):
                    for entry in range(edges[groups[unit]], edges[groups[unit] + 1]):
                        totals[row, cells[entry]] += amounts[entry]
