import numpy as np
import pytest

from popsynth.allocation.entropy import allocate
from popsynth.allocation.fbs_co import swap_search
from popsynth.core.metrics.rssz import rssz
from popsynth.study.sections import AllocationSettings
from tests.allocation.toys import households, random_households, table, tabulate, zones

ATTRIBUTES = ("size", "tenure", "age")


def search(pool, tables, **rest):
    geography = zones(len(tables[0].row_of_zone))
    return allocate(pool, geography, tables, solver=swap_search, **rest).counts.toarray()


def skewed_study(sizes):
    rng = np.random.default_rng(0)
    pool = random_households(rng)
    truth = np.array([rng.multinomial(n, rng.dirichlet(pool.weights / 10)) for n in sizes])
    return pool, truth, [table(pool, a, tabulate(pool, a, truth)) for a in ATTRIBUTES]


def test_zones_far_from_the_sample_succeed_on_household_and_person_tables():
    pool, truth, tables = skewed_study([0, 3, 50, 2000])

    def scores(copies):
        pairs = zip(tables, ATTRIBUTES, strict=True)
        return sum(rssz(t.targets, tabulate(pool, a, copies)) for t, a in pairs)

    copies = search(pool, tables)
    assert list(copies.sum(axis=1)) == [0, 3, 50, 2000]
    assert scores(copies).max() < 1
    assert scores(np.outer(truth.sum(axis=1), pool.weights / pool.weights.sum()))[-1] > 5


def test_a_table_of_a_wider_level_is_met_by_its_zones_together():
    pool, truth, tables = skewed_study([200, 300])
    tenure = tabulate(pool, "tenure", truth).sum(axis=0)
    copies = search(pool, [tables[0], table(pool, "tenure", tenure, rows=[0, 0])])
    assert list(tabulate(pool, "tenure", copies).sum(axis=0)) == list(tenure)


def test_person_controls_alone_decide_the_number_of_households():
    pool, truth, tables = skewed_study([300])
    assert tabulate(pool, "age", search(pool, tables[2:])) == pytest.approx(
        tabulate(pool, "age", truth), abs=1
    )


def test_uncontrolled_attributes_follow_the_weights():
    pool = households([1] * 3, [1, 3, 4], {"tenure": ["own", "own", "rent"]}, {"job": list("abc")})
    assert list(search(pool, [table(pool, "tenure", [400, 10])])[0]) == [100, 300, 10]


def test_bounds_on_copies_hold():
    pool, _, tables = skewed_study([100])
    assert search(pool, tables, settings=AllocationSettings(max_copies=3)).max() == 3


def test_the_seed_decides_and_the_workers_do_not():
    pool, _, tables = skewed_study([20] * 100)
    first = search(pool, tables, seed=1, workers=1)
    assert (first == search(pool, tables, seed=1, workers=3)).all()
    assert (first != search(pool, tables, seed=2)).any()
