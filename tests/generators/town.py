"""A simulated survey whose make-up is known, so that generators can be held against it."""

import numpy as np
import pandas as pd

from popsynth.core.pool import Pool, numbers
from popsynth.inputs.sample.read import read_sample
from popsynth.study import Study


def tables(count=1500, seed=0):
    """Nobody works under 16 or has a degree under 21, and the north rents far more."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 3, 4, 5], count, p=[0.3, 0.3, 0.2, 0.15, 0.05])
    owners = np.repeat(np.arange(count), sizes)
    position = np.arange(len(owners)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    head = rng.integers(21, 81, count)[owners]
    partner = np.clip(head + rng.integers(-3, 4, len(owners)), 18, 80)
    age = np.select([position == 0, position == 1], [head, partner], rng.integers(0, 25, len(head)))
    works = (age >= 16) & (rng.random(len(age)) < 0.7)
    persons = pd.DataFrame(
        {
            "household_id": owners,
            "age": age,
            "sex": rng.choice(["f", "m"], len(age)),
            "work": np.where(works, rng.choice(["full", "part"], len(age)), "no"),
            "degree": np.where((age >= 21) & (rng.random(len(age)) < 0.5), "yes", "no"),
            "pay": np.where(works, rng.integers(1_000, 90_000, len(age)), 0),
        }
    )
    area = rng.choice(["north", "south"], count)
    households = pd.DataFrame(
        {
            "household_id": np.arange(count),
            "area": area,
            "weight": rng.choice([5, 15], count),
            "heads": np.where(sizes < 4, sizes.astype(str), "4+"),
            "tenure": np.where(
                rng.random(count) < np.where(area == "north", 0.8, 0.2), "rent", "own"
            ),
            "earners": np.bincount(owners, works).astype(int),
            "minors": np.where(np.bincount(owners, age < 18) > 0, "some", "none"),
            "total": np.bincount(owners, persons.pay).astype(int),
        }
    )
    return households, persons


def study_of(folder, households, persons, controls=(), **settings):
    files = {}
    for name, frame in [("households", households), ("persons", persons), *enumerate(controls)]:
        if frame is not None:
            files[name] = folder / f"{name}.csv"
            frame.to_csv(files[name], index=False)
    listed = [{"file": files.pop(number)} for number in range(len(controls))]
    sample = files | settings.pop("sample", {})
    return Study(method="autoregressive", sample=sample, controls=listed, **settings)


def sample_of(study):
    return read_sample(study.sample).pool


def persons_pool(weights=None, **columns):
    frame = pd.DataFrame(columns).astype(str).astype("category")
    return Pool.of_persons(frame, None if weights is None else np.asarray(weights, float))


def per_household(pool, values):
    return np.bincount(pool.owners, values, len(pool))


def assert_agrees_with_members(pool):
    homes, persons = pool.households, pool.persons
    assert list(homes.heads) == [str(size) if size < 4 else "4+" for size in pool.sizes]
    assert (numbers(homes.earners) == per_household(pool, persons.work != "no")).all()
    assert ((homes.minors == "some") == (per_household(pool, numbers(persons.age) < 18) > 0)).all()
