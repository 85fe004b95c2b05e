"""The simulated town's households and their members. Every number here is made up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints, coded, ranges
from popsynth.demo.zones import Zones


class _Life(NamedTuple):
    adults: int
    head_ages: tuple[int, int]
    child_ages: tuple[int, int] = (0, 0)
    further_children: float = 0.0
    """The mean number beyond the first."""


_LIVES = {
    "single": _Life(1, (18, 64)),
    "older single": _Life(1, (65, 90)),
    "couple": _Life(2, (21, 64)),
    "older couple": _Life(2, (65, 86)),
    "single parent": _Life(1, (34, 54), (0, 16), 0.5),
    "young family": _Life(2, (28, 44), (0, 9), 0.8),
    "older family": _Life(2, (41, 60), (8, 22), 0.8),
}
_AGES = {"0-6": 0, "7-15": 7, "16-19": 16, "20-24": 20, "25-44": 25, "45-64": 45, "65+": 65}
_SCHOOLING = ("none yet", "in school", "primary", "secondary", "vocational", "bachelor", "graduate")
_YEARLY_AGEING = np.array([1.0, 1.04, 1.0, 1.04, 1.0, 0.98, 0.99])


class People(NamedTuple):
    households: pd.DataFrame
    persons: pd.DataFrame

    def of(self, chosen: Bools) -> "People":
        """These households with their members."""
        households = self.households[chosen]
        return People(
            households, self.persons[self.persons["household_id"].isin(households["household_id"])]
        )


def draw_people(zones: Zones, wanted: Ints, rng: np.random.Generator, *, years: int = 0) -> People:
    """At most `wanted` people a zone. As `years` pass, the town ages and studies for longer."""
    adults, head_ages, child_ages, further = map(np.array, zip(*_LIVES.values(), strict=True))
    zone = np.repeat(np.arange(len(wanted)), wanted)
    mixes = (zones.mixes * _YEARLY_AGEING**years).cumsum(axis=1)
    life = (rng.random(len(zone))[:, None] * mixes[zone, -1:] > mixes[zone]).sum(axis=1)
    size = adults[life] + (further[life] > 0) + rng.poisson(further[life]).clip(max=4)
    fits = pd.Series(size).groupby(zone).cumsum().to_numpy() <= wanted[zone]
    zone, life, size = zone[fits], life[fits], size[fits]

    home = np.repeat(np.arange(len(zone)), size)
    member = ranges(np.ones(len(zone), np.int64), size)
    youngest, oldest = head_ages[life].T
    # Those who live alone in the centre are mostly young.
    skew = 1.2 + 1.8 * zones.urban[zone] * (life == 0)
    head_age = youngest + (oldest + 1 - youngest) * rng.random(len(zone)) ** skew
    adult_age = (head_age[home] + (member > 1) * rng.normal(-1, 3, len(home))).clip(18)
    child_age = rng.integers(child_ages[life[home], 0], child_ages[life[home], 1], endpoint=True)
    is_adult = member <= adults[life][home]
    age = np.where(is_adult, adult_age, child_age).astype(np.int64)

    head_is_woman = rng.random(len(zone)) < np.array([0.44, 0.65, 0.5, 0.4, 0.78, 0.5, 0.5])[life]
    opposite = (member > 1) & (rng.random(len(home)) < np.where(is_adult, 0.96, 0.5))
    woman = head_is_woman[home] ^ opposite

    means = 0.6 * zones.wealth[zone] + rng.normal(0, 0.8, len(zone))
    urban = zones.urban[zone]
    schooling = _schooling(age, means[home] + 0.6 * urban[home] + 0.2 * woman + 0.04 * years, rng)
    odds = 2.6 + 0.5 * means[home] - 1.8 * urban[home] - 1.3 * woman * (age >= 70)
    licence = (age >= 18) & _chance(odds - (age < 25) * (1.3 + 0.08 * years), rng)
    drivers = np.bincount(home, licence).astype(np.int64)
    house = _chance(0.9 + 0.55 * size + 0.7 * means - 5 * urban, rng)
    cars = rng.binomial(drivers, _logistic(0.9 + 0.4 * means + 0.8 * house - 1.8 * urban))

    ids = np.arange(1, len(zone) + 1)
    households = {
        "household_id": ids,
        "zone": _labelled(zone, zones.names),
        "SIZE": _labelled(size.clip(max=5) - 1, ["1", "2", "3", "4", "5+"]),
        "DWELLING": _labelled(house, ["flat", "house"]),
        "CARS": _labelled(cars.clip(max=2), ["0", "1", "2+"]),
    }
    persons = {
        "household_id": ids[home],
        "member": member,
        "zone": _labelled(zone[home], zones.names),
        "AGE": _labelled(np.searchsorted(list(_AGES.values()), age, "right") - 1, list(_AGES)),
        "SEX": _labelled(woman, ["male", "female"]),
        "DRVLIC": _labelled(licence, ["no", "yes"]),
        "LIFECATG": _labelled(life[home], list(_LIVES)),
        "EDULEVEL": _labelled(schooling, _SCHOOLING),
        "WORK": _labelled(
            _work(age, woman, schooling, means[home] + 0.03 * years, rng),
            ["not working", "part-time", "full-time"],
        ),
    }
    return People(pd.DataFrame(households), pd.DataFrame(persons))


def _schooling(age: Ints, advantage: Floats, rng: np.random.Generator) -> Ints:
    score = 0.7 * advantage - 0.02 * (age - 40).clip(0) + rng.normal(0, 0.8, len(age))
    reached = 2 + np.searchsorted([-1.1, 0.0, 0.55, 1.45], score)
    old_enough_for = np.searchsorted([7, 16, 19, 20, 22, 25], age, "right")
    return np.asarray(np.minimum(reached, old_enough_for))


def _work(
    age: Ints, woman: Bools, schooling: Ints, means: Floats, rng: np.random.Generator
) -> Ints:
    by_age = np.interp(age, [16, 20, 25, 35, 58, 64, 68, 90], [-1.5, 0, 1, 1.9, 1.6, 0.5, -2, -5])
    working = (age >= 16) & _chance(by_age + 0.25 * (schooling - 4) + 0.45 * means, rng)
    part_time = _chance(-2.1 + 1.2 * woman + 2.0 * ((age < 22) | (age >= 65)), rng)
    return np.where(working, 2 - part_time, 0)


def _logistic(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds)))


def _chance(log_odds: Floats, rng: np.random.Generator) -> Bools:
    return rng.random(len(log_odds)) < _logistic(log_odds)


def _labelled(codes: Ints | Bools, labels: Sequence[str]) -> pd.Categorical:
    return coded(codes.astype(np.int64), pd.Index(labels))
