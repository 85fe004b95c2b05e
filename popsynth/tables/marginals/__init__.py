"""Finds the control table in a file, however a statistical office or a planner laid it out.

`reading` takes these steps, in which a *dimension* is one way of breaking the counts down:

1. `grid` tells each cell's kind: word, number, year or suppressed.
2. `blocks` finds each table's header and rows, and `column_roles` its labels and counts.
3. `stub` makes dimensions of the labels at its side, and `heads` of those above it.
4. `choice` picks one table, and `pieces` joins its pieces into one list of labelled cells.
5. `counts` reads their numbers, and drops margins of error and percentages.
6. `choice` also finds several tables in one grid, and `zone_column` finds the zones.
7. `subtotals` marks the totals on each axis, from words, `nesting` and `sums`.

The study's sample and crosswalk (`known`) settle what they can, and the planner is asked the rest.
"""

from popsynth.tables.marginals.known import Known
from popsynth.tables.marginals.reading import read_marginals
from popsynth.tables.marginals.table import Marginals

__all__ = ["Known", "Marginals", "read_marginals"]
