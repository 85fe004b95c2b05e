import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from popsynth.core.totals import reconcile
from tests.allocation.toys import random_households, table

POOL = random_households(np.random.default_rng(0))


def test_a_wider_table_is_scaled_to_the_finer_totals():
    county = table(POOL, "tenure", [[90, 30]], [0, 0])
    reconciled = reconcile([county, table(POOL, None, [[60], [40]])], POOL)
    assert reconciled.tables[0].targets.tolist() == [[75, 25]]


def test_the_total_that_most_tables_agree_on_is_kept():
    tables = [table(POOL, "tenure", [9, 3]), *(table(POOL, "size", [4, 3, 2, 1]) for _ in "ab")]
    assert reconcile(tables, POOL).totals["households"].targets.tolist() == [[10]]


def test_a_zone_with_a_suppressed_cell_takes_its_total_from_another_table():
    tables = [
        table(POOL, "tenure", [[9, 3], [np.nan, 2]]),
        table(POOL, "size", np.ones((2, 4)) * 3),
    ]
    kept = reconcile(tables, POOL).totals["households"]
    assert kept.targets[kept.row_of_zone, 0].tolist() == [12, 12]


def test_a_small_fraction_in_every_zone_does_not_vanish():
    (rounded,) = reconcile([table(POOL, "tenure", [[9.7, 0.3]] * 100)], POOL).tables
    assert rounded.targets.sum(axis=0).tolist() == [970, 30]


@given(arrays(float, (5, 4), elements=st.floats(0, 500)))
def test_fractional_targets_become_whole_with_their_total_kept(targets):
    (rounded,) = reconcile([table(POOL, "size", targets)], POOL).tables
    assert (rounded.targets % 1 == 0).all()
    assert abs(rounded.targets.sum() - targets.sum()) <= 0.5 + 1e-6
    assert np.abs(rounded.targets.sum(axis=1) - targets.sum(axis=1)).max() < 1
    assert np.abs(rounded.targets - targets).max() < 1
