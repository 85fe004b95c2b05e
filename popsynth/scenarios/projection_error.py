"""The error that a projected year's run has from its projection, for its estimates' intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from popsynth.core.arrays import Floats, Ints, group_rows
from popsynth.core.population import Population
from popsynth.core.zone_matching import select_zones
from popsynth.projection.uncertainty import DEVIATIONS
from popsynth.run import Run
from popsynth.scenarios.baseline import ratio
from popsynth.scenarios.projected import Binding, ProjectedYear, read_year
from popsynth.study.scenario import Projected


@dataclass(frozen=True, eq=False)
class ProjectionError:
    """What a person adds to an answer is taken to have the relative error of that person's cell."""

    population: Population
    projected: ProjectedYear
    binding: Binding
    place_of_zone: Ints
    """As the binding's, but -1 outside the lever's zones."""

    @property
    def note(self) -> str:
        source = "a test on its history" if self.projected.record.is_tested else "standard figures"
        return (
            f"The intervals include the error of the projection to {self.projected.year}, from "
            f"{source}. Rates of heading a household are taken as true."
        )

    def same_as(self, other: "ProjectionError") -> bool:
        """Whether two runs have the same error, which then cancels in their difference."""
        ours, theirs = self.projected, other.projected
        alike = ours.record.uncertainty == theirs.record.uncertainty and ours.ahead == theirs.ahead
        return alike and np.array_equal(ours.people, theirs.people)

    def variance(
        self, amounts: Any, rows: Ints, count: int, less: tuple[Floats, Any] | None = None
    ) -> Floats:
        """Return `count` rows x columns. `amounts` is what each person adds to each column.

        `rows` gives each zone its row, or -1. With `less`, a ratio for each row and column and
        other amounts, it is the variance of the amounts less that ratio times the others.
        """
        zones = np.flatnonzero((rows >= 0) & (self.place_of_zone >= 0))
        pair, first = group_rows([rows[zones], self.place_of_zone[zones]], len(zones))
        row, place = rows[zones[first]], self.place_of_zone[zones[first]]
        gather = csr_array((np.ones(len(zones)), (pair, zones)), (len(first), len(rows)))
        copies = gather @ self.population.counts
        people, uncertainty = self.projected.people, self.projected.record.uncertainty
        in_cells = self.binding.in_cells(people)[place]

        amounts, others = csc_array(amounts), less and csc_array(less[1])
        variance = np.zeros((count, amounts.shape[1]))
        for column in range(amounts.shape[1] if len(zones) else 0):
            sums = self._by_cell(copies, amounts, column)
            if less:
                ratios = np.nan_to_num(less[0][row, column, None])
                sums -= ratios * self._by_cell(copies, others, column)
            parts = people[place] * np.tensordot(ratio(sums, in_cells), self.binding.shares, (1, 2))
            reach = uncertainty.of_sums(people, self.projected.ahead, parts, row, count, place)
            variance[:, column] = (reach / DEVIATIONS) ** 2
        return variance

    def _by_cell(self, copies: csr_array, amounts: Any, column: int) -> Floats:
        """Return rows of `copies` x the run's cells: what each cell's persons add to a column."""
        own = np.s_[amounts.indptr[column] : amounts.indptr[column + 1]]
        persons, pool = amounts.indices[own], self.population.pool
        cells = self.binding.cell_of_person[persons]
        adds = csr_array(
            (amounts.data[own] * (cells >= 0), (pool.owners[persons], cells.clip(min=0))),
            (len(pool), self.binding.shares.shape[-1]),
            float,
        )
        sums: Floats = (copies @ adds).toarray()
        return sums


def projection_error(run: Run) -> ProjectionError | None:
    """Return the error of the last projection among the run's levers, if there is one."""
    levers = [lever for scenario in run.study.scenarios for lever in scenario.levers]
    lever = next((own for own in reversed(levers) if isinstance(own, Projected)), None)
    if lever is None:
        return None
    projected = read_year(lever)
    binding = Binding.of(projected, run.pool, run.geography)
    place = binding.place_of_zone
    inside = np.isin(place, place[select_zones(run.geography, lever.zones, lever.level)])
    return ProjectionError(run.population, projected, binding, np.where(inside, place, -1))
