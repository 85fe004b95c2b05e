"""A simulated past for the demo town, run backward from the people whom its controls count."""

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
    growth = 0.07 * np.exp(-(((zones.urban - 0.45) / 0.2) ** 2)) + 0.02 * zones.wealth - 0.02
    turnover = (0.55 + 0.4 * zones.urban)[:, None, None]
    years = {SURVEY_YEAR: whole_people(people)}
    for number in range(1, _CENSUSES):
        shocks = rng.normal(growth[:, None, None], 0.02) + rng.normal(
            0, 0.03, (len(people), 1, _BANDS)
        )
        people = (turnover * people + (1 - turnover) * _younger(people)) * np.exp(-shocks)
        noisy = rng.normal(people, 0.4 * np.sqrt(people)).clip(min=0)
        years[SURVEY_YEAR - number * ages.WIDTH] = noisy.round()
    labels = [sorted(years), zones.names, persons["SEX"].cat.categories, ages.band_labels(_BANDS)]
    index = pd.MultiIndex.from_product(labels, names=["year", "zone", "sex", "age"])
    values = np.ravel([years[year] for year in sorted(years)]).astype(int)
    return pd.DataFrame({"count": values}, index).reset_index()


def _in_five_year_bands(counts: pd.DataFrame) -> Floats:
    """The town's own bands are shared out as a life table has them."""
    spans = list(parse_ranges(counts.columns).values())
    living = np.add.reduceat(ages.alive(np.arange(101) + 0.5), np.arange(_BANDS) * ages.WIDTH)
    shares = living[:, None] * ages.within(spans, _BANDS)
    return counts.to_numpy() @ (shares / shares.sum(axis=0)).T


def _younger(people: Floats) -> Floats:
    """The same cohorts five years before, when some who have died since were alive."""
    living = ages.alive((np.arange(_BANDS) + 0.5) * ages.WIDTH)
    before = people.copy()
    before[..., :-2] = people[..., 1:-1] * living[:-2] / living[1:-1]
    before[..., -2:] *= 0.75
    return before
