"""A small simulated region whose zones differ in tenure beyond what their controls tell."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import popsynth


class Region(NamedTuple):
    households: pd.DataFrame
    persons: pd.DataFrame

    def table(self, *names):
        rows = self.persons.merge(self.households) if names[0] in self.persons else self.households
        return rows.groupby(["zone", *names]).size().reset_index(name="count")

    def study(self, *, seed=0, areas=False, controls=("size", "cars", "age"), **settings):
        """The settings of a study with a survey of one household in ten."""
        sample = self.households.sample(frac=0.1, random_state=seed).assign(weight=10.0)
        crosswalk = self.households[["zone", "district"]].drop_duplicates()
        return {
            "households": sample.drop(columns=["zone"] if areas else ["zone", "district"]),
            "persons": self.persons[self.persons.household_id.isin(sample.household_id)],
            "controls": {name: self.table(name) for name in controls},
            "crosswalk": crosswalk,
        } | settings

    def run(self, **settings):
        return popsynth.synthesize(**self.study(**settings))


@pytest.fixture(scope="session")
def region():
    rng = np.random.default_rng(0)
    zone = np.repeat(np.arange(40), 300)

    def differing(spread):
        tilts = rng.normal(0, spread, 8)[zone // 5] + rng.normal(0, spread, 40)[zone]
        return rng.random(len(zone)) < 1 / (1 + np.exp(-tilts))

    size = 1 + differing(0.3) + differing(0.3)
    households = pd.DataFrame(
        {
            "household_id": np.arange(len(zone)) + 1,
            "zone": [f"Z{own:02}" for own in zone],
            "district": [f"D{own // 5}" for own in zone],
            "size": size,
            "cars": np.where(differing(0.3), "some", "none"),
            "tenure": np.where(differing(0.3), "own", "rent"),
            "heating": np.where(differing(1.0), "gas", "oil"),
            "income": rng.lognormal(10, 0.5, len(zone)).round(),
        }
    )
    home = np.repeat(households.household_id.to_numpy(), size)
    age = np.where(np.repeat(differing(0.3), size), "65+", "0-64")
    work = np.where(rng.random(len(home)) < np.where(age == "65+", 0.1, 0.6), "yes", "no")
    return Region(households, pd.DataFrame({"household_id": home, "age": age, "work": work}))


@pytest.fixture(scope="session")
def run(region):
    return region.run()
