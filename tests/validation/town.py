"""A small simulated town whose labels would break a page, a plot or a report that trusted them."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

from popsynth.dashboard import jobs
from popsynth.pipeline import synthesize
from popsynth.run import Run
from popsynth.study import Study

WORKING, PART_TIME, IDLE = "<b>working</b>", "*part* time", "$5 à $6"
WORK = [WORKING, PART_TIME, IDLE]
HEALTH, RARE = "Santé <i>", "très </script> malade"
ZONES = [f"<b>{number:02}" for number in range(12)]


def people(seed, count):
    random = np.random.default_rng(seed)
    zone = random.integers(len(ZONES), size=count)
    age = random.binomial(2, 0.25 + zone / 24)
    work = np.where(random.random(count) < 0.6, (age + 2) % 3, random.integers(3, size=count))
    columns = {
        "zone": np.array(ZONES)[zone],
        "AGE": np.array(["0-19", "20-64", "65+"])[age],
        "SEX": random.choice(["f", "m"], count),
        "WORK": np.array(WORK)[work],
        HEALTH: random.choice(["good", "fair", "", RARE], count, p=[0.6, 0.3, 0.08, 0.02]),
    }
    return pd.DataFrame(columns)


def counts(frame, *columns):
    return frame.groupby(list(columns)).size().reset_index(name="count")


def write_town(folder):
    """The study of a sample and an age by sex table. The other files are there to be added."""
    truth, sample = people(1, 30_000), people(2, 3000).drop(columns="zone")
    sample["weight"] = np.random.default_rng(3).uniform(5, 15, len(sample)).round(2)
    folded = truth.replace({"WORK": {PART_TIME: WORKING}})
    tables = {
        "persons": sample,
        "age_sex": counts(truth, "zone", "AGE", "SEX"),
        "actual": counts(folded, "zone", "AGE", "WORK"),
        "truth": truth,
        "survey_2030": people(4, 1500).drop(columns="zone"),
        "survey_2035": people(5, 900).drop(columns="zone"),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    write_squares(folder / "zones.geojson", ZONES)
    return Study().updated(
        name="<b>Town</b> $1",
        sample={"persons": folder / "persons.csv"},
        controls=[{"file": folder / "age_sex.csv"}],
    )


def write_squares(path, zones):
    """Simulated shapes: the zones as a grid."""
    features = []
    for at, zone in enumerate(zones):
        row, column = divmod(at, int(len(zones) ** 0.5) + 1)
        corners = ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))
        ring = [[10 + (column + x) / 50, 50 + (row + y) / 80] for x, y in corners]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        features.append({"type": "Feature", "properties": {"zone": zone}, "geometry": geometry})
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def with_run(app, study):
    """A stored study with one finished run, made without the pages."""
    stored = app.add_study(study)
    job = jobs.create(stored, "synthesize", title="Resample", lane="quick", study=stored.study)
    synthesize(stored.study, job.output)
    job.update(status="done")
    return stored


def with_slots(run, slots, pool=None):
    """The run with other people in its slots."""
    changed = Run.open(run.folder)
    vars(changed)["pool"] = pool or changed.sample
    vars(changed)["population"] = replace(run.population, pool=changed.pool, slots=slots)
    return changed


def halved(run, attribute, category):
    """Slots in which half of one group has given way to others of the same age and sex."""
    random, slots = np.random.default_rng(0), run.population.slots.copy()
    persons = run.sample.persons
    member = (persons[attribute] == category).to_numpy()
    cell = persons.groupby(["AGE", "SEX"], observed=True).ngroup().to_numpy()
    for slot in np.flatnonzero(member[slots])[::2]:
        slots[slot] = random.choice(np.flatnonzero(~member & (cell == cell[slots[slot]])))
    return slots
