from dataclasses import replace

import numpy as np
import pytest

from popsynth.allocation.entropy import allocate
from popsynth.allocation.household_sizes import with_sizes_shifted
from popsynth.core.conflicts import find_conflicts
from popsynth.core.inputs import Inputs
from popsynth.progress import Progress
from popsynth.study.sections import AllocationSettings
from tests.allocation.toys import households, table, zones

# 1,000 households of 1 to 8 people, 2,470 in all. The 200 of "4 or more" average 4.85.
WEIGHTS = [300, 300, 200, 100, 50, 35, 10, 5]
BY_CLASS = np.array([300, 300, 200, 200])


@pytest.fixture
def pool():
    sizes = np.arange(1, 9)
    return households(sizes, WEIGHTS, {"size": np.minimum(sizes, 4)}, {"sex": ["f"] * sizes.sum()})


def controls(pool, people, **size_options):
    sizes = table(pool, "size", [10 * BY_CLASS] * len(people), **size_options)
    return [sizes, table(pool, "sex", np.array(people)[:, None])]


def size_gaps(tables, pool, **options):
    return find_conflicts(tables, pool, zones(len(tables[0].zones)), **options)[1]


def aims_for(tables, pool):
    geography, gaps = zones(len(tables[0].zones)), size_gaps(tables, pool)
    return with_sizes_shifted(Inputs(pool, pool, geography, tables, size_gaps=gaps), Progress())


def test_a_gap_is_spread_over_all_sizes_and_not_left_in_the_open_class(pool):
    given = controls(pool, [27_000])  # 2,300 too many: "4 or more" would average 6.
    (gap,) = size_gaps(given, pool)
    assert (gap.table, gap.held, gap.wanted) == (given[0], pytest.approx(24_700), 27_000)

    aims = aims_for(given, pool)
    made = allocate(pool, zones(1), aims).copies

    assert (made.sum(), made @ pool.sizes) == (10_000, 27_000)
    assert np.average(pool.sizes[3:], weights=made[3:]) == pytest.approx(4.85, abs=0.15)
    assert made[:3] / (10 * BY_CLASS[:3]) == pytest.approx([0.86, 0.96, 1.05], abs=0.02)


def test_zones_that_are_off_both_ways_each_get_their_own_mean_size(pool):
    given = controls(pool, [22_000, 27_400])
    aims = aims_for(given, pool)
    made = allocate(pool, zones(2), aims).counts.toarray()
    assert (made @ pool.sizes).tolist() == [22_000, 27_400]
    assert made[:, 3:] @ pool.sizes[3:] / made[:, 3:].sum(axis=1) == pytest.approx(4.85, abs=0.15)


@pytest.mark.parametrize("people", [[25_500], [23_900], [29_000, *[24_700] * 19]])
def test_a_plausible_difference_or_one_odd_zone_is_met_as_given(pool, people):
    assert not size_gaps(controls(pool, people), pool)


def test_importance_or_a_bound_keeps_the_sizes_as_given(pool):
    assert not size_gaps(controls(pool, [27_000], importance=5000), pool)
    assert not size_gaps(
        controls(pool, [27_000]), pool, bounded=AllocationSettings(max_factor=30).limits_use
    )


def test_people_in_group_quarters_are_no_gap(pool):
    housed = np.r_[pool.is_household, False]
    sizes = np.r_[pool.sizes, 1]
    pool = households(
        sizes, [*WEIGHTS, 230], {"size": np.minimum(sizes, 4)}, {"sex": ["f"] * sizes.sum()}
    )
    pool = replace(pool, is_household=housed)
    given = controls(pool, [27_000])
    for unhoused, gaps in ((2_300, 0), (100, 1)):
        quarters = table(pool, None, [[unhoused]], counts="persons", group_quarters=True)
        assert len(size_gaps([*given, quarters], pool)) == gaps
