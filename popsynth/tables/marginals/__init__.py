"""Finding the marginal table in a file, as a statistical office or a planner laid it out.

`reading` takes these steps, in which a *dimension* is one way of breaking the counts down:

1. `grid` tells each cell's kind: word, number, year or suppressed.
2. `blocks` finds each table's rows, with `header` for its header and `roles` for its columns.
3. `stub` makes dimensions of the labels at its side, and `heads` of those above it.
4. `choice` picks one table, and `cells` joins its pieces into one list of labelled cells.
5. `values` reads their numbers, and drops margins of error and percentages.
6. `axis` groups the dimensions that nest, and `zone_column` finds the one that holds the zones,
   which `joining` may first have made of several columns.
7. `marking` marks the totals, which `totals` finds on each axis from `sums` and from words.
"""

from popsynth.tables.marginals.reading import Marginals, read_marginals

__all__ = ["Marginals", "read_marginals"]
