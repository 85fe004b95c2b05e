from dataclasses import replace

import numpy as np
import pandas as pd

from popsynth.core.pool import numbers
from popsynth.generators.derived import apply_links, find_links, with_exact_sums
from tests.generators import town


def links_of(folder, households, persons, **sample):
    study = town.study_of(folder, households, persons, sample=sample)
    pool = town.sample_of(study)
    return pool, find_links(pool, study.sample.derive)


def shuffled(pool):
    """The same households with other people in them."""
    order = np.random.default_rng(0).permutation(len(pool.persons))
    return replace(pool, persons=pool.persons.take(order).reset_index(drop=True))


def test_finds_what_follows_from_the_members_and_nothing_else(tmp_path):
    households, persons = town.tables()
    by_home = persons.groupby("household_id")
    households = households.assign(chief=by_home.sex.first(), eldest=by_home.age.max() // 10)
    sample, links = links_of(tmp_path, households, persons)
    assert {link.attribute for link in links} == {
        *("heads", "earners", "minors", "total", "chief", "eldest")
    }

    pool, valid = apply_links(shuffled(sample), links, {})
    pool = pool.take(np.flatnonzero(valid))
    pool = with_exact_sums(pool, {k.attribute: k.statistic.of(pool) for k in links if k.is_amount})
    assert valid.mean() > 0.9
    town.assert_agrees_with_members(pool)
    assert (
        numbers(pool.households.total) == town.per_household(pool, numbers(pool.persons.pay))
    ).all()
    assert list(pool.households.chief) == list(pool.persons.sex[pool.starts[:-1]])
    eldest = pd.Series(numbers(pool.persons.age)).groupby(pool.owners).max()
    assert (numbers(pool.households.eldest) == eldest // 10).all()


def test_one_household_that_disagrees_ends_a_link(tmp_path):
    households, persons = town.tables(3000)
    households.loc[households.index[households.earners == 1][-1], "earners"] = 2
    _, links = links_of(tmp_path, households, persons)
    assert "earners" not in {link.attribute for link in links}


def test_works_out_what_the_study_derives_even_where_it_is_banded(tmp_path):
    settings = {"derive": {"women": {"where": "sex == 'f' and age > 30"}}, "bands": {"women": [1]}}
    sample, links = links_of(tmp_path, *town.tables(), **settings)
    pool, _ = apply_links(shuffled(sample), links, {})
    women = (pool.persons.sex == "f") & (numbers(pool.persons.age) > 30)
    assert ((pool.households.women == "1+") == (town.per_household(pool, women) > 0)).all()


def test_a_derived_count_is_found_again_among_the_bands_of_what_it_reads(tmp_path):
    settings = {"derive": {"young": {"where": "age < 18"}}, "bands": {"age": [6, 18, 65]}}
    sample, links = links_of(tmp_path, *town.tables(), **settings)
    pool, valid = apply_links(shuffled(sample), links, {})
    young = town.per_household(pool, pool.persons.age.isin(["Under 6", "6-17"]))
    assert (numbers(pool.households.young) == young)[valid].all()


def test_a_band_follows_its_number_but_a_number_with_many_values_settles_nothing_else(tmp_path):
    _, persons = town.tables()
    workers = persons[persons.pay > 0].drop(columns="household_id")
    _, links = links_of(tmp_path, None, workers.assign(rich=workers.pay > 60_000))
    assert [link.attribute for link in links] == ["rich"]


def test_a_region_follows_the_area():
    areas = pd.Categorical(list("abc") * 20)
    sample = replace(town.persons_pool(region=["east", "west", "east"] * 20), areas=areas)
    pool, _ = apply_links(shuffled(sample), find_links(sample, {}), {})
    assert pool.persons.equals(sample.persons)
