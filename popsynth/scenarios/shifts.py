"""Base and scenario side by side, for a preview and a finished population alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints, sum_by
from popsynth.core.controls import ControlTable
from popsynth.core.population import Population
from popsynth.scenarios.baseline import Baseline, ratio, scaled
from popsynth.scenarios.preview import Preview, same_cells
from popsynth.scenarios.selection import ages_of, groups_of

SET, INFERRED = "set", "inferred"
HOUSEHOLD_SIZE = "Household size"


@dataclass(frozen=True, eq=False)
class Shifts:
    view: Preview
    zones: Bools
    """The zones that are looked at."""

    def of(self, population: Population) -> Self:
        """Return the shifts of whole households, in place of the preview's."""
        return replace(self, view=replace(self.view, weights=population.counts.astype(float)))

    @property
    def _baseline(self) -> Baseline:
        return self.view.baseline

    @cached_property
    def _copies(self) -> Floats:
        """Base and scenario x candidates."""
        zones = self.zones.astype(float)
        return np.array([zones @ self._baseline.weights, zones @ self.view.weights])

    def _sides(self, table: ControlTable) -> dict[str, Floats]:
        base, scenario = self._copies @ self._baseline.adds(table)
        return {"base": base, "scenario": scenario}

    def headline(self) -> pd.DataFrame:
        """Return households, persons and household size, in the columns base and scenario."""
        persons = self._copies @ self._baseline.each("persons")
        rows: dict[str, Floats] = {"Persons": persons}
        if self._baseline.pool.has_households:
            housed = self._baseline.each("households")
            households = self._copies @ housed
            size = ratio(self._copies @ (housed * self._baseline.pool.sizes), households)
            rows = {"Households": households, "Persons": persons, HOUSEHOLD_SIZE: size}
        return pd.DataFrame.from_dict(rows, orient="index", columns=["base", "scenario"])

    def kept(self) -> float:
        """Return the share of the base's households, or persons, that can stay."""
        staying = self._baseline.weights.minimum(self.view.weights).sum(axis=1)[self.zones].sum()
        present = self._copies[0].sum()
        return float(staying / present) if present else 1.0

    def attributes(self) -> pd.DataFrame:
        """Return each category's counts, percentages and change, and whether it was set."""
        baseline, pool, columns = self._baseline, self._baseline.pool, []
        asked = [t for t in self.view.asked if (t.row_of_zone[self.zones] >= 0).any()]
        for attribute in pool.attributes:
            groups = groups_of(pool, attribute)
            table = baseline.counting({attribute: groups})
            base, scenario = self._sides(table).values()
            # Zones that were empty are set against the whole run.
            usual = base if base.any() else baseline.population.copies @ baseline.adds(table)
            was, is_now = (100 * ratio(counts, counts.sum()) for counts in (usual, scenario))
            named = _categories_set(asked, attribute)
            sources = [SET if named & {*values} else INFERRED for values in groups.values()]
            columns.append(
                ([attribute] * len(groups), list(groups), base, scenario, was, is_now, sources)
            )
        names = "attribute", "category", "base", "scenario", "base_share", "share", "source"
        joined = map(np.concatenate, zip(*columns, strict=True))
        frame = pd.DataFrame(dict(zip(names, joined, strict=True)))
        pairs = zip(frame["attribute"], frame["category"], strict=True)
        frame["label"] = [pool.schema[name].labels.get(own, own) for name, own in pairs]
        return frame.assign(points=frame["share"] - frame["base_share"])

    def pyramid(self) -> pd.DataFrame | None:
        """Return counts by age and sex, youngest first, or None if the run has no ages."""
        pool = self._baseline.pool
        age, sex = ages_of(pool), pool.with_role("sex")
        if age is None:
            return None
        sex = sex if sex and (~sex.is_missing).sum() == 2 else None
        table = self._baseline.counting({a.name: groups_of(pool, a.name) for a in (age, sex) if a})
        labels = {
            key: [
                own.labels.get(name := cell.categories[own.name], name) if own else "everyone"
                for cell in table.cells
            ]
            for key, own in (("age", age), ("sex", sex))
        }
        return pd.DataFrame({**labels, **self._sides(table)})

    def cells(self, control: ControlTable) -> pd.DataFrame:
        """Return each cell of a control table, with its `label` for a lever and its `source`."""
        is_set = np.zeros(len(control.cells), bool)
        for table in self.view.asked:
            at, rows = same_cells(table, control), table.row_of_zone[self.zones]
            if at is not None and (rows >= 0).all():
                is_set[at] |= ~np.isnan(table.targets[rows]).any(axis=0)
        columns = {
            "label": [cell.label for cell in control.cells],
            "cell": [cell.title for cell in control.cells],
            "source": np.where(is_set, SET, INFERRED),
        }
        return pd.DataFrame({**columns, **self._sides(control)})

    def by_place(
        self, places: Ints, year: str = "", category: tuple[str, str] | None = None
    ) -> Floats:
        """Return each place's change in persons, or in a category's share in points."""
        baseline = self._baseline
        inside = baseline.geography.by_year()[year]
        sides = scaled(baseline.weights, inside), scaled(self.view.weights, inside)
        if category is None:
            return sum_by(places, (sides[1] - sides[0]) @ baseline.each("persons"))
        attribute, label = category
        table = baseline.counting({attribute: {label: groups_of(baseline.pool, attribute)[label]}})
        shares = []
        for weights in sides:
            whole = sum_by(places, weights @ baseline.each(table.counts))
            part = sum_by(places, baseline.by_zone(table, weights)[:, 0])
            shares.append(np.where(whole > 0, 100 * ratio(part, whole), np.nan))
        return shares[1] - shares[0]


def by_year(view: Preview) -> dict[str, Shifts]:
    """Return the shifts over all zones in each target year. A lone year's key is ""."""
    return {year: Shifts(view, zones) for year, zones in view.baseline.geography.by_year().items()}


def side_by_side(views: Mapping[str, Preview], year: str = "") -> tuple[pd.DataFrame, pd.DataFrame]:
    """Compare scenarios over all zones, a column each. Return headlines and shifts in points."""
    every = {name: by_year(view)[year] for name, view in views.items()}
    headline = {name: shifts.headline()["scenario"] for name, shifts in every.items()}
    points = {
        name: shifts.attributes().set_index(["attribute", "category"])["points"]
        for name, shifts in every.items()
    }
    base = next(iter(every.values())).headline()["base"]
    return pd.concat([base.rename("Base"), pd.DataFrame(headline)], axis=1), pd.DataFrame(points)


def _categories_set(asked: Sequence[ControlTable], attribute: str) -> set[str]:
    return {
        value
        for table in asked
        for cell, targets in zip(table.cells, table.targets.T, strict=True)
        for value in (() if np.isnan(targets).all() else cell.values.get(attribute, ()))
    }
