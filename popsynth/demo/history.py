"""A simulated past for the demo town, run backward from the people whom its controls count."""

from typing import Any

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.core.ranges import parse_ranges
from popsynth.demo.people import draw_people
from popsynth.demo.town import SEED, SURVEY_YEAR
from popsynth.demo.zones import draw_zones
from popsynth.projection import ages
from popsynth.projection.result import whole_people

HISTORY_FILE = "simulated_history.csv"
_CENSUSES = 5
_BANDS = ages.OLDEST // ages.WIDTH + 1


def simulated_history() -> pd.DataFrame:
    """Alderby's zones by age and sex, every fifth year from 2000 to 2020."""
    rng = np.random.default_rng(SEED)
    zones = draw_zones(rng)
    persons = draw_people(zones, zones.people, rng).persons
    counts = persons.groupby(["zone", "SEX", "AGE"], observed=False).size()
    people = _in_five_year_bands(counts.unstack()).reshape(len(zones.names), 2, _BANDS)
    # The suburbs grow most. In the centre people come and go, so its ages stay as they are.
    growth = 0.13 * np.exp(-(((zones.urban - 0.45) / 0.2) ** 2)) + 0.03 * zones.wealth - 0.04
    turnover = (0.15 + 0.7 * zones.urban**2)[:, None, None]
    years = {SURVEY_YEAR: whole_people(people)}
    for number in range(1, _CENSUSES):
        people = turnover * people + (1 - turnover) * _younger(people)
        people *= np.exp(-rng.normal(growth, 0.035))[:, None, None]
        people = rng.normal(people, 0.3 * np.sqrt(people)).clip(min=0)
        years[SURVEY_YEAR - number * ages.WIDTH] = people.round()
    sexes, names = list(persons["SEX"].cat.categories), ["year", "zone", "sex", "age"]
    labels: list[list[Any]] = [sorted(years), zones.names, sexes, ages.band_labels(_BANDS)]
    index = pd.MultiIndex.from_product(labels, names=names)
    values = np.ravel([years[year] for year in sorted(years)]).astype(int)
    return pd.DataFrame({"count": values}, index).reset_index()


def _in_five_year_bands(counts: pd.DataFrame) -> Floats:
    """The town's own bands, with the open one running out at 93."""
    starts = [ages.first_age(span) for span in parse_ranges(counts.columns).values()]
    return ages.regrouped(
        np.pad(counts, ((0, 0), (0, 2))), np.array([*starts, 93, 100]), ages.OLDEST
    )


def _younger(people: Floats) -> Floats:
    """The same cohorts five years before, when some who have died since were alive."""
    living = ages.alive((np.arange(_BANDS) + 0.5) * ages.WIDTH)
    before = people.copy()
    before[..., :-2] = people[..., 1:-1] * living[:-2] / living[1:-1]
    before[..., -2:] *= 0.9
    return before
