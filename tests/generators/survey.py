"""A small simulated survey of persons, in which weights matter and attributes hang together."""

import numpy as np
import pandas as pd

from tests.generators.town import persons_pool, study_of


def persons(count=1500, seed=0):
    """Children never work. Half the rows rent, but by weight four in five do."""
    rng = np.random.default_rng(seed)
    stage = rng.choice(["child", "adult", "old"], count, p=[0.25, 0.7, 0.05])
    works = (stage == "adult") & (rng.random(count) < 0.8)
    region = rng.choice(["north", "south"], count)
    tenure = np.where(np.arange(count) % 2, "rent", "own")
    return pd.DataFrame(
        {
            "stage": stage,
            "work": np.where(works, "yes", "no"),
            "tenure": tenure,
            "region": region,
            "skis": np.where(
                rng.random(count) < np.where(region == "north", 0.9, 0.1), "yes", "no"
            ),
            "pay": np.where(works, rng.integers(100, 140, count) * 7, 0),
            "weight": np.where(tenure == "rent", 8, 2),
        }
    )


def pool(count=1500):
    frame = persons(count)
    return persons_pool(frame.pop("weight"), **frame)


def study(folder, method, controls=(), frame=None, **settings):
    frame = persons() if frame is None else frame
    return study_of(folder, None, frame, controls, **settings).updated(method=method)


def output(run):
    return pd.read_csv(run.folder / "persons.csv", dtype=str, keep_default_na=False)
