import numpy as np
import pandas as pd
import pytest

from popsynth.core.arrays import starts_of
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.core.population import Population
from popsynth.export.activitysim.ids import ModelIds

COUPLE = Pool(
    pd.DataFrame(index=range(1)),
    pd.DataFrame(index=range(2)),
    np.array([2]),
    np.ones(1),
    np.ones(1, bool),
)


def numbered(sizes):
    """The exported person ids, by the run's."""
    geography = Geography(pd.DataFrame(index=range(len(sizes))), np.ones(len(sizes)))
    population = Population(COUPLE, geography, np.zeros(sizes.sum(), np.int32), starts_of(sizes))
    positions = np.arange(sizes.sum())
    households, persons = population.rows(positions)
    ids = ModelIds(population, consecutive=False).of(
        population.keys(positions),
        np.full(len(positions), 2),
        households.household_id,
        persons.person_id,
    )
    assert pd.Index(ids.households).is_unique
    return pd.Series(ids.persons, persons.person_id)


@pytest.mark.parametrize(("zones", "largest"), [(30_000, 1), (10**6, 1), (10_001, 10**6 + 1)])
def test_a_tours_id_survives_as_a_float(zones, largest):
    ids = numbered(np.array([largest, *[1] * (zones - 1)]))
    tours = ids * 41 + 40
    assert ids.is_unique
    assert (tours.astype(float).astype(np.int64) == tours).all()


def test_ids_do_not_depend_on_other_households_or_zones():
    before, after = numbered(np.full(25_000, 2)), numbered(np.full(30_001, 3))
    assert after[before.index].equals(before)
    assert (before.index == before).sum() == 10_000 * 2 * 2
