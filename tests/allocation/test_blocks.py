from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popsynth.allocation.entropy import allocate
from popsynth.allocation.groups import with_blocks_joined
from tests.allocation.toys import random_households, table, tabulate, zones


def by_tract(pool, truth, tract, *names):
    inside = (tract == np.unique(tract)[:, None]).astype(int)
    tables = [table(pool, name, inside @ tabulate(pool, name, truth), tract) for name in names]
    return inside, [replace(each, level="tract") for each in tables]


@given(st.integers(0, 10**6), st.lists(st.sampled_from([0, 1, 2, 17]), min_size=6, max_size=12))
def test_every_block_gets_its_total_and_every_tract_its_tables(seed, totals):
    rng = np.random.default_rng(seed)
    pool, tract = random_households(rng), np.arange(len(totals)) % 2
    pool = replace(pool, is_household=(pool.sizes > 1) | (np.arange(len(pool)) % 3 > 0))
    odds = pool.weights * pool.is_household
    truth = np.array([rng.multinomial(n, odds / odds.sum()) for n in totals])
    truth[:, ~pool.is_household] = np.sign(totals)[:, None]
    inside, tables = by_tract(pool, truth, tract, "size", "age")
    controls = [*tables, table(pool, None, np.array(totals)[:, None], counts="households")]

    geography = zones(len(totals))
    population = allocate(pool, geography, controls, seed=seed)

    made = population.counts.toarray()
    assert population.geography is geography
    assert (made @ pool.is_household).tolist() == totals
    for name in ("size", "age"):
        assert not (inside @ tabulate(pool, name, made - truth)).any()


def test_blocks_are_joined_by_tract_and_each_gets_a_cross_section():
    pool, tract = random_households(np.random.default_rng(0)), np.array([0, 0, 1, 0])
    tenure = replace(table(pool, "tenure", [[600, 300], [5, 5]], tract), level="tract")
    controls = [tenure, table(pool, None, [[90], [210], [10], [600]], counts="households")]

    _, (total, _) = with_blocks_joined(pool, zones(4), controls)
    assert total.targets.tolist() == [[900], [10]]

    made = tabulate(pool, "tenure", allocate(pool, zones(4), controls).counts.toarray())
    assert made[:, 0] == pytest.approx([60, 140, 5, 400], abs=6)
