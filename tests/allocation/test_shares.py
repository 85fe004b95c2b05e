"""Controls on more zones than one batch holds."""

from dataclasses import replace

import numpy as np
import pytest

from popsynth.allocation import plan
from popsynth.allocation.entropy import allocate
from popsynth.study.sections import AllocationSettings
from tests.allocation.toys import households, random_households, table, tabulate, zones

COUNT = 120


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(plan, "_ZONES_PER_BATCH", 12)
    monkeypatch.setattr(plan, "_MAX_LINKED", 24)


def summed(pool, attribute, copies, rows):
    return (rows == np.arange(rows.max() + 1)[:, None]) @ tabulate(pool, attribute, copies)


def region(seed, levels):
    """A true population that leans towards owners and workers, and its tables at these levels."""
    rng = np.random.default_rng(seed)
    pool = random_households(rng, count=200)
    odds = pool.weights * (1 + tabulate(pool, "job", np.eye(200))[:, 1])
    odds *= 1 + (pool.households["tenure"] == "own").to_numpy()
    truth = rng.multinomial(rng.integers(0, 30, COUNT), odds / odds.sum())
    tables = [table(pool, n, summed(pool, n, truth, rows), rows) for n, rows in levels.items()]
    return pool, truth, tables


ZONE, TRACT, COUNTY, WHOLE = (np.arange(COUNT) // size for size in (1, 6, 50, COUNT))
LEVELS = {
    "nested": {"size": ZONE, "age": ZONE, "tenure": TRACT, "job": WHOLE},
    "counties that split tracts": {"size": ZONE, "age": TRACT, "tenure": COUNTY, "job": WHOLE},
    "a chain of overlaps": {"size": ZONE, "age": TRACT, "tenure": (ZONE + 3) // 6},
    "no count of households by zone": {"age": ZONE, "size": WHOLE},
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", LEVELS)
def test_wide_controls_are_met_by_many_batches_whatever_the_workers(name, seed):
    pool, truth, tables = region(seed, LEVELS[name])
    divided = plan.Plan(pool, zones(COUNT), tables, AllocationSettings(), divide=True)
    assert max(map(len, divided.batch_zones)) <= 24

    one, three = (allocate(pool, zones(COUNT), tables, seed=seed, workers=n) for n in (1, 3))

    assert (one.slots == three.slots).all()
    for attribute, rows in LEVELS[name].items():
        assert not summed(pool, attribute, one.counts.toarray() - truth, rows).any()


def test_unknown_targets_and_zones_outside_a_wide_table_are_left_free():
    rows = np.where(ZONE < 100, 0, -1)
    pool, truth, (size, job) = region(0, {"size": ZONE, "job": rows})
    size = replace(size, targets=np.where(ZONE[:, None] % 7 + np.arange(4), size.targets, np.nan))
    job = replace(job, targets=job.targets * [np.nan, 1])
    made = allocate(pool, zones(COUNT), [size, job]).counts.toarray()
    assert summed(pool, "job", made - truth, rows)[0, 1] == 0
    assert not tabulate(pool, "size", made - truth)[:, 1:].any()


def two_kinds():
    return households([1, 1], [1, 1], {"a": ["x", "y"], "b": ["p", "q"]}, {"age": [1, 1]})


def test_a_regional_shift_falls_evenly_on_the_zones():
    pool = two_kinds()
    controls = [table(pool, None, [[100]] * COUNT), table(pool, "a", [9605, 2395], WHOLE)]
    controls.append(table(pool, "age", [[100]] * COUNT))  # keeps the zones from being joined
    made = allocate(pool, zones(COUNT), controls).counts.toarray()
    assert made.sum(axis=0).tolist() == [9605, 2395]
    assert made[:, 0] == pytest.approx(80, abs=6)


@pytest.mark.parametrize(("importance", "expected"), [(1e5, 960), (4000, 960), (10, 360)])
def test_the_more_important_of_a_regional_and_a_zonal_control_wins(importance, expected):
    pool = two_kinds()
    regional = table(pool, "a", [960, 240], WHOLE, importance=importance)
    made = allocate(pool, zones(COUNT), [regional, table(pool, "b", [[3, 7]] * COUNT)])
    assert made.copies.tolist() == [expected, 1200 - expected]


def test_a_regional_sum_is_met_closely():
    income = np.random.default_rng(0).normal(40_000, 30_000, 200).round()
    pool = households([1] * 200, [1] * 200, {"income": income}, {"age": [1, 2] * 100})
    controls = [
        table(pool, "age", [[9, 11]] * COUNT),
        table(pool, None, [[1.2e8]], WHOLE, sum_of="income"),
    ]
    assert allocate(pool, zones(COUNT), controls).copies @ income == pytest.approx(1.2e8, abs=2500)
