"""Simulated tables of places and years, in which migration follows jobs and housing."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.demo.town import SEED, SURVEY_YEAR
from popsynth.demo.zones import draw_zones

TOWNS_FILE, ZONES_FILE = "simulated_towns.csv", "simulated_zones.csv"
_BEGINNINGS = "Ash Birch Clay Dun Elm Fern Glen Hazel Ivy Lark Marl Oak Pen Rush Stan Thorn"
_ENDINGS = "borne by combe field ford ham ley stead wick worth"
_REGIONS = ("Coast", "Downs", "Lakes", "Moor", "Vale")
_YEARS = 11
_SMALLEST_ZONE = 100


def simulated_panel(towns: int = 160, seed: int = 0) -> pd.DataFrame:
    """Towns around Alderby, from 2015 to 2025."""
    rng = np.random.default_rng(seed)
    names = ["".join(parts) for parts in product(_BEGINNINGS.split(), _ENDINGS.split())][:towns]
    region = rng.integers(len(_REGIONS), size=towns)
    appeal = rng.normal(0, 3, len(_REGIONS))[region] + rng.normal(0, 4, towns)
    population = rng.lognormal(9.4, 0.6, towns).round()
    minutes = rng.uniform(15, 120, towns).round()
    places = {"town": names, "region": np.array(_REGIONS)[region]}
    return _simulated(places, population, appeal, minutes, rng, last_year=2025, swing=1)


def zones_panel() -> pd.DataFrame:
    """Alderby's own zones up to its survey year, so that their forecast suits its population."""
    zones, rng = draw_zones(np.random.default_rng(SEED)), np.random.default_rng(0)
    large = zones.people >= _SMALLEST_ZONE
    places = {"zone": np.array(zones.names)[large], "district": np.array(zones.districts)[large]}
    people, minutes = zones.people[large].astype(float), (40 - 35 * zones.urban[large]).round()
    appeal = 2 * zones.wealth[large] + rng.normal(0, 2, len(people))
    panel = _simulated(places, people, appeal, minutes, rng, last_year=SURVEY_YEAR, swing=3)
    # The zones end with the people whom the demo's controls count.
    last = panel.groupby("zone")["population"].transform("last")
    return panel.assign(population=panel["population"] - last + np.repeat(people, _YEARS))


def _simulated(
    places: dict[str, Any],
    population: Floats,
    appeal: Floats,
    minutes: Floats,
    rng: np.random.Generator,
    *,
    last_year: int,
    swing: float,
) -> pd.DataFrame:
    """`appeal` is migration per thousand, and `swing` multiplies every rate.

    The last year's target is empty, since it is the one to forecast.
    """
    count = len(population)
    economy, building, wealth = rng.normal(size=(3, count))
    current, years = (swing * appeal / 1000 * population).round(), []
    for year in range(last_year - _YEARS + 1, last_year + 1):
        economy = 0.6 * economy + rng.normal(0, 0.8, count)
        building = 0.4 * building + rng.normal(0, 0.9, count)
        homes = (4 * np.exp(0.5 * building)).round(1)
        unemployment = np.maximum(6 - 1.6 * economy, 1).round(1)
        rate = appeal + 1.5 * (homes - 4.5) - 2 * (unemployment - 6) - 0.05 * (minutes - 60)
        coming = rng.normal(swing * rate / 1000 * population, 0.3 * np.sqrt(population)).round()
        columns = {
            "year": year,
            "population": population,
            "unemployment (%)": unemployment,
            "new homes per 1000": homes,
            "mean salary": (30_000 + 2_500 * wealth + 600 * economy).round(-2),
            "minutes to Alderby": minutes,
            "net migration": current,
            "net migration next year": coming if year < last_year else np.nan,
        }
        years.append(pd.DataFrame(places | columns))
        population, current = population + coming, coming
    return pd.concat(years).sort_values([next(iter(places)), "year"], ignore_index=True)
