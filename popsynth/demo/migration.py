"""A simulated panel of towns around Alderby, in which migration follows jobs and housing."""

from itertools import product

import numpy as np
import pandas as pd

FILE = "simulated_towns.csv"
_BEGINNINGS = "Ash Birch Clay Dun Elm Fern Glen Hazel Ivy Lark Marl Oak Pen Rush Stan Thorn"
_ENDINGS = "borne by combe field ford ham ley stead wick worth"
_REGIONS = ("Coast", "Downs", "Lakes", "Moor", "Vale")
_YEARS = range(2015, 2026)


def simulated_panel(towns: int = 160, seed: int = 0) -> pd.DataFrame:
    """The last year's target is empty, since it is the one to forecast."""
    rng = np.random.default_rng(seed)
    names = ["".join(parts) for parts in product(_BEGINNINGS.split(), _ENDINGS.split())][:towns]
    region = rng.integers(len(_REGIONS), size=towns)
    appeal = rng.normal(0, 3, len(_REGIONS))[region] + rng.normal(0, 4, towns)
    population = rng.lognormal(9.4, 0.6, towns).round()
    minutes = rng.uniform(15, 120, towns).round()
    economy, building, wealth = rng.normal(size=(3, towns))
    current, years = (appeal / 1000 * population).round(), []
    for year in _YEARS:
        economy = 0.6 * economy + rng.normal(0, 0.8, towns)
        building = 0.4 * building + rng.normal(0, 0.9, towns)
        homes = (4 * np.exp(0.5 * building)).round(1)
        unemployment = np.maximum(6 - 1.6 * economy, 1).round(1)
        rate = appeal + 1.5 * (homes - 4.5) - 2 * (unemployment - 6) - 0.05 * (minutes - 60)
        coming = rng.normal(rate / 1000 * population, 0.3 * np.sqrt(population)).round()
        columns = {
            "town": names,
            "region": np.array(_REGIONS)[region],
            "year": year,
            "population": population,
            "unemployment (%)": unemployment,
            "new homes per 1000": homes,
            "mean salary": (30_000 + 2_500 * wealth + 600 * economy).round(-2),
            "minutes to Alderby": minutes,
            "net migration": current,
            "net migration next year": coming if year < _YEARS[-1] else np.nan,
        }
        years.append(pd.DataFrame(columns))
        population, current = population + coming, coming
    return pd.concat(years).sort_values(["town", "year"], ignore_index=True)


def panel_csv() -> bytes:
    return simulated_panel().to_csv(index=False, float_format="%g").encode()
