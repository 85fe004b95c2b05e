"""Small histories whose future is known."""

import numpy as np
import pandas as pd

from popsynth.projection.ages import band_labels

BANDS = band_labels(18)
# People who survive each five years to the next band. The open band keeps half of its own.
SURVIVAL = np.array([*[1.0] * 11, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6])


def settled(size):
    """Sexes x bands of a zone that stays as it is, with `size` in each young cell."""
    people = size * np.cumprod([1, *SURVIVAL])
    people[-1] *= 2
    return np.tile(people, (2, 1))


def table(years):
    """A tidy history from {year: {zone: sexes x bands}}."""
    rows = [
        (zone, year, band, sex, count)
        for year, zones in years.items()
        for zone, people in zones.items()
        for sex, counts in zip("fm", people, strict=True)
        for band, count in zip(BANDS, counts, strict=True)
    ]
    return pd.DataFrame(rows, columns=["zone", "year", "age", "sex", "count"])


def steady(years=(2010, 2015, 2020), **more):
    """Three zones that never change, and others as a function of the year."""
    same = {"Ash": settled(1010), "Elm": settled(600), "Oak": settled(400)}
    return table({year: same | {n: own(year) for n, own in more.items()} for year in years})


def totals(projection, year):
    return projection.table.query("year == @year").groupby("zone", observed=True)["count"].sum()
