"""Makes the tables of `output_tables`, under PopulationSim's names and with its columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from popsynth.allocation.weighting import Weighting
from popsynth.core.arrays import Floats
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool, codes
from popsynth.core.population import Population
from popsynth.study.sections import ProjectSettings

if TYPE_CHECKING:
    from scipy.sparse import csr_array
EXPANDED = "expanded_household_ids"
_BATCH_ROWS = 1_000_000
Batches = Iterator[pd.DataFrame]


@dataclass(frozen=True, eq=False)
class FittedPool:
    pool: Pool
    geography: Geography
    controls: Sequence[ControlTable]
    achieved: Sequence[Floats]
    made: Population | Weighting

    @property
    def weights(self) -> Floats:
        """Each candidate's use over all zones."""
        made = self.made
        return made.copies.astype(float) if isinstance(made, Population) else made.weights

    @property
    def donors(self) -> pd.Categorical:
        """Each candidate's id in the sample, or its number if it was generated."""
        if self.pool.donors is None:
            return pd.Categorical(np.arange(1, len(self.pool) + 1).astype(str))
        return self.pool.donors

    def by_level(self, level: str) -> "csr_array":
        """Return how much of each candidate is in each zone of a level, as zones x candidates."""
        from scipy.sparse import csr_array

        zones, count = self.geography.zones[level], len(self.geography)
        entries = np.ones(count, np.int32), (codes(zones), np.arange(count))
        weights = csr_array(entries, shape=(len(zones.cat.categories), count)) @ self._by_zone
        weights.sort_indices()
        return weights

    @cached_property
    def _by_zone(self) -> "csr_array":
        from scipy.sparse import csr_array

        if isinstance(self.made, Population):
            return self.made.counts
        zones, candidates, weights = zip(*self.made.by_zone(), strict=True)
        rows = np.repeat(zones, list(map(len, candidates)))
        entries = np.concatenate(weights), (rows, np.concatenate(candidates))
        return csr_array(entries, shape=(len(self.geography), len(self.pool)))


class ProjectTables:
    """PopulationSim balances and rounds level by level, and has a weight column for each stage.

    Here there is one stage, so those columns all hold the final weight.
    """

    def __init__(self, project: ProjectSettings, result: FittedPool) -> None:
        self._project, self._result = project, result
        self._zones = result.geography.zones
        self._levels = [level for level in project.levels if level in self._zones]
        self._whole = isinstance(result.made, Population)
        self._stages = ["balanced_weight", *(["integer_weight"] if self._whole else [])]
        self._fit = cache(self._fit_of)
        seed = project.seed_level
        self._below = self._levels[self._levels.index(seed) + 1 :] if seed in self._levels else []

    def makers(self) -> dict[str, Callable[[], pd.DataFrame | Batches]]:
        """Return a function for each table, except the expanded ids: those go with households."""
        makers: dict[str, Callable[[], pd.DataFrame | Batches]] = {
            "crosswalk": lambda: self._zones[self._levels],
            "control_spec": self._specification,
            "incidence_table": self._incidence,
            "summary_hh_weights": self._household_weights,
        }
        for at, level in enumerate(self._levels):
            makers[f"summary_{level}"] = partial(self._summary, level)
            makers[f"{level}_controls"] = partial(self._controls, level)
            for finer in self._levels[at + 1 :]:
                makers[f"summary_{finer}_{level}"] = partial(self._summary, level)
            if level == self._project.seed_level:
                makers[f"{level}_weights"] = self._seed_weights
        for level in self._below:
            makers[f"summary_{level}_aggregate"] = self._aggregate
            makers[f"{level}_weights"] = partial(self._zone_weights, level)
            makers[f"{level}_weights_sparse"] = partial(self._zone_weights, level)
            if traced := self._project.trace.get(level):
                makers[f"trace_{level}_weights"] = partial(self._zone_weights, level, traced)
        for widest in self._levels[:1]:
            for zone in self._zones[widest].cat.categories:
                makers[f"summary_{widest}_{zone}"] = partial(self._region_summary, widest, zone)
        return makers

    def _fit_of(self, level: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return targets and results, zones x controls, for this level and all finer ones."""
        labels = self._zones[level].cat.categories
        targets, results = [pd.DataFrame(index=labels)], [pd.DataFrame(index=labels)]
        for table, achieved in zip(self._result.controls, self._result.achieved, strict=True):
            if table.level in self._levels[self._levels.index(level) :]:
                rows, first = np.unique(table.row_of_zone, return_index=True)
                within = labels[codes(self._zones[level])[first[rows >= 0]]]
                names = [cell.label for cell in table.cells]
                for frames, values in ((targets, table.targets), (results, achieved)):
                    frame = pd.DataFrame(values[rows[rows >= 0]], within, names)
                    frames.append(frame.groupby(level=0).sum(min_count=1))
            elif level == self._project.seed_level and self._area():
                target, result = self._shared_out(table, achieved)
                targets.append(target)
                results.append(result)
        known = pd.concat(targets, axis=1).dropna(how="all")
        order = self._in_order(known.columns)
        return known.iloc[:, order], pd.concat(results, axis=1).loc[known.index].iloc[:, order]

    def _in_order(self, controls: Iterable[str]) -> list[int]:
        """Return the positions that put controls in the project's order, with new ones last."""
        ranks = {target: rank for rank, target in enumerate(self._project.fields)}
        own = [ranks.get(name, len(ranks)) for name in controls]
        return sorted(range(len(own)), key=own.__getitem__)

    def _shared_out(
        self, table: ControlTable, achieved: Floats
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Split a wider control among the seed zones, sharing the target as the result is."""
        seed, pool = self._project.seed_level, self._result.pool
        amounts = table.incidence(pool) * self._result.weights[:, None]
        zones = self._zones[table.row_of_zone >= 0].drop_duplicates(seed)
        result = (
            pd.DataFrame(amounts, columns=[cell.label for cell in table.cells])
            .groupby(np.asarray(pool.areas))
            .sum()
            .reindex(zones[seed].astype(str), fill_value=0)
        )
        rows = table.row_of_zone[zones.index]
        return (result * table.targets[rows] / achieved[rows].clip(1e-9)).round(6), result

    def _summary(self, level: str) -> pd.DataFrame:
        targets, results = self._fit(level)
        parts = {"_control": targets, "_result": results, "_diff": results - targets}
        summary = pd.concat([part.add_suffix(end) for end, part in parts.items()], axis=1)
        summary = summary.reset_index(names="id")
        summary.insert(0, "geography", level)
        return summary

    def _controls(self, level: str) -> pd.DataFrame:
        return self._fit(level)[0].reset_index(names=level)

    def _region_summary(self, level: str, zone: str) -> pd.DataFrame:
        targets, results = (part.reindex([zone]).iloc[0] for part in self._fit(level))
        names = [f"{level}_preliminary_balanced_weight", *self._staged([level, *self._below])]
        columns = {"control_value": targets} | dict.fromkeys(names, results)
        return pd.DataFrame(columns).reset_index(names="control_name")

    def _specification(self) -> pd.DataFrame:
        rows = [
            {
                "target": cell.label,
                "geography": table.level,
                "seed_table": table.counts,
                "importance": cell.importance,
                "control_field": self._project.fields.get(cell.label, ""),
                "expression": table.sum_of or cell.expression or "True",
            }
            for table in self._result.controls
            for cell in table.cells
        ]
        specification = pd.DataFrame(rows)
        return specification.take(self._in_order(specification["target"]))

    def _incidence(self) -> pd.DataFrame:
        pool = self._result.pool
        columns: dict[str, Any] = {}
        for table in self._result.controls:
            labels = [cell.label for cell in table.cells]
            columns |= dict(zip(labels, table.incidence(pool).T, strict=True))
        names = list(columns)
        columns = {names[at]: columns[names[at]] for at in self._in_order(names)}
        areas, seed = self._area(), self._project.seed_level
        if areas and (widest := self._levels[0]) != seed:
            region = dict(zip(self._zones[seed], self._zones[widest], strict=True))
            regions = pd.Series(areas[seed]).map(region)
            areas[widest] = pd.Categorical(regions.astype(object).fillna(""))
        return self._by_household(columns | areas | {"sample_weight": pool.weights})

    def _seed_weights(self) -> pd.DataFrame:
        return self._by_household(
            self._area()
            | {"preliminary_balanced_weight": self._result.weights}
            | {"sample_weight": self._result.pool.weights}
            | dict.fromkeys(self._stages, self._result.weights)
        )

    def _household_weights(self) -> pd.DataFrame:
        names = self._staged([self._project.seed_level, *self._below])
        return self._by_household(dict.fromkeys(names, self._result.weights))

    def _aggregate(self) -> pd.DataFrame:
        seed, weights = self._project.seed_level, self._result.weights
        return self._by_household(
            self._area()
            | dict.fromkeys(self._stages, weights)
            | {"sample_weight": self._result.pool.weights}
            | dict.fromkeys([f"{seed}_preliminary_balanced_weight", *self._staged([seed])], weights)
        )

    def _zone_weights(self, level: str, only: str | None = None) -> Batches:
        """Yield batches with a row for each household that a zone uses."""
        entries, donors = self._result.by_level(level).tocoo(), self._result.donors
        zones = self._zones.drop_duplicates(level)
        first = pd.Index(codes(zones[level])).get_indexer(entries.row)
        rows = np.arange(entries.nnz)
        if only is not None:
            rows = np.flatnonzero((zones[level] == only).to_numpy()[first])
        *others, parent = self._levels[: self._levels.index(level)]
        for start in range(0, max(len(rows), 1), _BATCH_ROWS):
            batch = rows[start : start + _BATCH_ROWS]
            yield pd.DataFrame(
                {self._project.seed_id: donors[entries.col[batch]]}
                | {level: zones[level].array[first[batch]]}
                | dict.fromkeys(self._stages, entries.data[batch])
                | {name: zones[name].array[first[batch]] for name in (parent, *others)}
            )

    def _staged(self, levels: list[str]) -> list[str]:
        return [f"{level}_{stage}" for level in levels for stage in self._stages]

    def _area(self) -> dict[str, Any]:
        """Return the column of each candidate's seed zone, if the pool has one."""
        areas, seed = self._result.pool.areas, self._project.seed_level
        has_area = areas is not None and self._result.geography.sample_area == seed
        return {seed: areas} if has_area else {}

    def _by_household(self, columns: dict[str, Any]) -> pd.DataFrame:
        return pd.DataFrame({self._project.seed_id: self._result.donors} | columns)
