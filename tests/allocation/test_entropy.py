from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, milp

from popsynth.allocation.entropy import allocate
from popsynth.core.pool import Pool
from popsynth.errors import CancelledError, InputError
from popsynth.progress import Progress
from popsynth.study.sections import AllocationSettings
from tests.allocation.toys import households, random_households, table, tabulate, text_frame, zones


def copies(population):
    return population.counts.toarray()


def true_copies(rng, pool, sizes):
    return np.array([rng.multinomial(n, rng.dirichlet(pool.weights)) for n in sizes])


@given(st.integers(0, 10**6), st.lists(st.sampled_from([0, 1, 3, 40, 300]), min_size=2, max_size=6))
def test_controls_of_a_real_population_are_met_at_every_level(seed, sizes):
    rng = np.random.default_rng(seed)
    pool, tract = random_households(rng), np.arange(len(sizes)) // 2
    truth = true_copies(rng, pool, sizes)
    in_tract = (tract == np.unique(tract)[:, None]).astype(int)
    controls = [table(pool, name, tabulate(pool, name, truth)) for name in ("size", "age")]
    controls.append(table(pool, "tenure", in_tract @ tabulate(pool, "tenure", truth), tract))

    made = copies(allocate(pool, zones(len(sizes)), controls, seed=seed))

    assert made.sum(axis=1).tolist() == sizes
    for name in ("size", "age"):
        assert (tabulate(pool, name, made) == tabulate(pool, name, truth)).all()
    assert not (in_tract @ tabulate(pool, "tenure", made - truth)).any()


@pytest.mark.parametrize("seed", range(8))
def test_impossible_controls_are_missed_as_little_as_an_integer_program_allows(seed):
    rng = np.random.default_rng(seed)
    pool = random_households(rng, count=25)
    targets = {
        "size": rng.multinomial(6, np.ones(4) / 4),
        "tenure": rng.multinomial(6, [0.5, 0.5]),
        "age": rng.integers(0, 9, 3),
    }
    controls = [table(pool, name, wanted) for name, wanted in targets.items()]
    incidence = np.hstack([tabulate(pool, name, np.eye(len(pool))) for name in targets]).T
    wanted, slack = np.concatenate(list(targets.values())), np.eye(len(incidence))
    is_copy = np.r_[np.ones(len(pool)), np.zeros(2 * len(slack))]
    best = milp(
        1 - is_copy,
        integrality=is_copy,
        constraints=[
            LinearConstraint(np.hstack([incidence, slack, -slack]), wanted, wanted),
            LinearConstraint(is_copy, 6, 6),
        ],
    )

    made = copies(allocate(pool, zones(1), controls))[0]

    assert made.sum() == 6
    assert np.abs(incidence @ made - wanted).sum() == round(best.fun)


def test_one_table_copies_each_cell_by_weight():
    persons = text_frame({"sex": ["f", "f", "m", "m"], "job": ["a", "b", "a", "b"]}, 4)
    pool = Pool.of_persons(persons, np.array([1.0, 3, 2, 2]))
    made = allocate(pool, zones(3), [table(pool, "sex", [[8, 2], [0, 0], [4, 6]])])
    assert copies(made).tolist() == [[2, 6, 1, 1], [0, 0, 0, 0], [1, 3, 3, 3]]


def test_person_controls_alone_keep_the_samples_household_sizes():
    rng = np.random.default_rng(1)
    pool = random_households(rng, count=300)
    ages = np.rint(tabulate(pool, "age", [pool.weights / 3] * 20))
    made = copies(allocate(pool, zones(20), [table(pool, "age", ages)]))
    assert (tabulate(pool, "age", made) == ages).all()
    assert made.sum() == pytest.approx(20 * pool.weights.sum() / 3, rel=0.02)


def test_person_controls_alone_make_no_extra_households_in_tiny_zones():
    rng = np.random.default_rng(1)
    pool = random_households(rng, count=300)
    truth = rng.multinomial(rng.poisson(5, 600), pool.weights / pool.weights.sum())
    made = copies(allocate(pool, zones(600), [table(pool, "age", tabulate(pool, "age", truth))]))
    assert not tabulate(pool, "age", made - truth).any()
    assert made.sum() == pytest.approx(truth.sum(), rel=0.03)


def test_disagreeing_tables_keep_the_household_total():
    pool = random_households(np.random.default_rng(2))
    controls = [table(pool, "tenure", [[90, 30]]), table(pool, None, [[100]])]
    made = copies(allocate(pool, zones(1), controls))
    assert tabulate(pool, "tenure", made).tolist() == [[75, 25]]


def test_the_more_important_of_two_clashing_controls_wins():
    pool = households([1, 1], [1, 1], {"a": ["x", "y"], "b": ["p", "q"]}, {"age": [1, 1]})
    for importance, expected in ((1e5, [8, 2]), (10, [3, 7])):
        controls = [table(pool, "a", [8, 2], importance=importance), table(pool, "b", [3, 7])]
        assert copies(allocate(pool, zones(1), controls)).tolist() == [expected]


def test_group_quarters_count_as_persons_and_not_as_households():
    pool = households(
        [2, 1], [10, 1], {"tenure": ["own", "own"]}, {"age": ["adult", "adult", "old"]},
        is_household=np.array([True, False]),
    )  # fmt: skip
    controls = [table(pool, None, [[5], [0]]), table(pool, "age", [[10, 3], [0, 40]])]
    assert copies(allocate(pool, zones(2), controls)).tolist() == [[5, 3], [0, 40]]


def test_a_zone_draws_only_on_its_own_area():
    pool = random_households(np.random.default_rng(3))
    pool = replace(pool, areas=pd.Categorical(["north", "south", "unused"] * 20))
    geography = replace(zones(2, area=["south", "north"]), sample_area="area")
    made = copies(allocate(pool, geography, [table(pool, None, [[50], [70]])]))
    assert made.reshape(2, 20, 3).sum(axis=1).tolist() == [[0, 50, 0], [70, 0, 0]]


def test_zones_that_no_control_tells_apart_are_filled_by_share():
    pool = random_households(np.random.default_rng(4))
    geography = zones(3, shares=np.array([0.25, 0.75, 0.0]))
    made = copies(allocate(pool, geography, [table(pool, "tenure", [[40, 60]], [0, 0, 0])]))
    assert made.sum(axis=1).tolist() == [25, 75, 0]


def test_unknown_targets_are_free_and_not_zero():
    pool = random_households(np.random.default_rng(5))
    controls = [table(pool, None, [[100]]), table(pool, "size", [[10, np.nan, np.nan, 20]])]
    (sizes,) = tabulate(pool, "size", copies(allocate(pool, zones(1), controls)))
    assert (sizes[0], sizes[1] + sizes[2], sizes[3]) == (10, 70, 20)


def test_a_sum_with_negative_amounts_is_met_closely():
    rng = np.random.default_rng(6)
    income = rng.normal(40_000, 30_000, 200).round()
    pool = households([1] * 200, [1] * 200, {"income": income}, {"age": [1] * 200})
    controls = [table(pool, None, [[150]]), table(pool, None, [[4e6]], sum_of="income")]
    (made,) = copies(allocate(pool, zones(1), controls))
    assert made.sum() == 150
    assert made @ income == pytest.approx(4e6, abs=2500)


@given(st.integers(0, 10**6))
def test_bounds_on_use_hold_even_against_the_controls(seed):
    pool = random_households(np.random.default_rng(seed))
    controls = [table(pool, "tenure", [[290, 10], [150, 150]])]
    settings = AllocationSettings(min_factor=0.7, max_factor=1.4)
    made = copies(allocate(pool, zones(2), controls, settings=settings, seed=seed))
    factors = made.sum(axis=0) / (pool.weights * 600 / pool.weights.sum())
    assert made.sum(axis=1).tolist() == [300, 300]
    assert factors.min() >= 0.7
    assert factors.max() <= 1.4


def test_bounds_that_cannot_hold_the_total_are_refused():
    pool = random_households(np.random.default_rng(0))
    with pytest.raises(InputError, match=r"ask for 500.*0 to 120"):
        allocate(
            pool, zones(1), [table(pool, None, [[500]])], settings=AllocationSettings(max_copies=2)
        )


def test_the_seed_decides_and_the_number_of_workers_does_not():
    rng = np.random.default_rng(7)
    pool = random_households(rng)
    truth = true_copies(rng, pool, [30] * 200)
    given = pool, zones(200), [table(pool, n, tabulate(pool, n, truth)) for n in ("size", "age")]
    one, four = (allocate(*given, workers=workers).slots for workers in (1, 4))
    assert (one == four).all()
    assert (one != allocate(*given, seed=1).slots).any()


@pytest.mark.parametrize("seed", range(3))
def test_small_zones_with_more_cells_than_households_are_met_with_their_tract(seed):
    rng = np.random.default_rng(seed)
    sizes = np.minimum(rng.geometric(0.4, 600), 7)
    homes = {"size": sizes, "income": rng.integers(8, size=600)}
    pool = households(
        sizes, rng.uniform(1, 5, 600), homes, {"age": rng.integers(30, size=sum(sizes))}
    )
    truth = rng.multinomial(rng.integers(5, 25, 40), pool.weights / pool.weights.sum())
    controls = [table(pool, name, tabulate(pool, name, truth)) for name in ("size", "age")]
    controls.append(table(pool, "income", tabulate(pool, "income", truth).sum(axis=0), [0] * 40))

    made = copies(allocate(pool, zones(40), controls, seed=seed))

    assert not tabulate(pool, "size", made - truth).any()
    assert not tabulate(pool, "age", made - truth).any()
    assert not tabulate(pool, "income", made - truth).sum(axis=0).any()


def test_the_bar_moves_in_small_steps_under_a_regional_control():
    rng, shown = np.random.default_rng(3), []
    pool = random_households(rng)
    truth = true_copies(rng, pool, [30] * 1500)
    regional = table(pool, "age", tabulate(pool, "age", truth).sum(axis=0), [0] * 1500)

    class Watched(Progress):
        def update(self, fraction):
            shown.append(fraction)

    controls = [table(pool, "size", tabulate(pool, "size", truth)), regional]
    allocate(pool, zones(1500), controls, progress=Watched(), workers=1)
    assert np.diff(sorted([0, *shown, 1])).max() < 0.15


def test_a_cancelled_job_stops():
    pool, progress = random_households(np.random.default_rng(0)), Progress()
    progress.cancel()
    with pytest.raises(CancelledError):
        allocate(pool, zones(1), [table(pool, None, [[5]])], progress=progress)
