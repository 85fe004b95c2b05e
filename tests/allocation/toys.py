"""Small pools and control tables, built by hand."""

import numpy as np
import pandas as pd

from popsynth.core.controls import Cell, ControlTable
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool


def text_frame(columns, rows):
    frame = pd.DataFrame(columns, index=pd.RangeIndex(rows))
    return frame.astype(str).astype("category")


def households(sizes, weights, household_columns, person_columns, **rest):
    return Pool(
        households=text_frame(household_columns, len(sizes)),
        persons=text_frame(person_columns, sum(sizes)),
        sizes=np.array(sizes),
        weights=np.array(weights, float),
        **{"is_household": np.ones(len(sizes), bool)} | rest,
    )


def random_households(rng, count=60, largest=7):
    sizes = np.minimum(rng.geometric(0.4, count), largest)
    return households(
        sizes,
        rng.uniform(1, 5, count),
        {"size": np.minimum(sizes, 4), "tenure": rng.choice(["own", "rent"], count)},
        {
            "age": rng.choice(["child", "adult", "old"], sizes.sum()),
            "job": rng.choice(["yes", "no"], sizes.sum()),
        },
    )


def zones(count, shares=None, **levels):
    columns = {"zone": [f"z{number}" for number in range(count)]} | levels
    return Geography(text_frame(columns, count), np.ones(count) if shares is None else shares)


def table(pool, attribute, targets, rows=None, importance=1000.0, **rest):
    """Targets for each category of one attribute, or for everyone where it is None."""
    targets = np.atleast_2d(np.array(targets, float))
    cells = [Cell("total", importance=importance)]
    if attribute:
        cells = [
            Cell(f"{attribute}={c}", values={attribute: frozenset([c])}, importance=importance)
            for c in pool.categories(attribute)
        ]
    return ControlTable(
        **{"name": attribute or "total", "counts": pool.unit_of([attribute])} | rest,
        level="zone",
        cells=tuple(cells),
        zones=tuple(map(str, range(len(targets)))),
        targets=targets,
        row_of_zone=np.arange(len(targets)) if rows is None else np.array(rows),
    )


def tabulate(pool, attribute, copies):
    """Zones x categories for zones x candidates, by pandas and not by the code under test."""
    if attribute in pool.households:
        dummies = pd.get_dummies(pool.households[attribute]).mul(pool.is_household, axis=0)
    else:
        owners = np.repeat(np.arange(len(pool)), pool.sizes)
        dummies = pd.get_dummies(pool.persons[attribute]).groupby(owners).sum()
    return np.asarray(copies) @ dummies.to_numpy(float)
