"""A simulated region of any size, which nothing in popsynth was tuned to."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from popsynth.study import Study


class Size(NamedTuple):
    persons: int
    sampled: int
    zones: int
    places: int
    """Of the migration table, which has eight years of each."""

    def __str__(self) -> str:
        return (
            f"{self.persons:,} persons in {self.zones:,} zones, a sample of {self.sampled:,}, "
            f"and {self.places:,} places to forecast"
        )


SIZES = {
    "small": Size(10_000, 1_000, 15, 20),
    "usual": Size(200_000, 10_000, 250, 100),
    "large": Size(2_000_000, 100_000, 2_500, 1_000),
}
CONTROLS = ("age_sex.csv", "size.csv", "tenure.csv")
LATER_SURVEYS = ("survey_2030.csv", "survey_2035.csv")
REFERENCE, PLACES, HISTORY = "actual_work.csv", "places.csv", "history.csv"
EXISTING = {"households": "existing_households.csv", "persons": "existing_persons.csv"}
PROJECTED_YEAR = 2040
QUESTION = {"where": "AGE >= 75 and SIZE = 1", "level": "zone"}
MIGRATION = {"place": "place", "year": "year", "target": "net migration next year"}
_ZONES_A_TRACT, _ZONES_AN_AREA = 5, 125
_AGES = {"0-4": 0, "5-17": 5, "18-24": 18, "25-34": 25, "35-49": 35, "50-64": 50, "65+": 65}


def write_region(folder: Path, size: Size) -> Study:
    """Write the region's files and its study.toml, the same every time."""
    rng = np.random.default_rng(2030)
    numbers = pd.RangeIndex(size.zones)
    crosswalk = pd.DataFrame(
        {
            "zone": numbers.map("Z{:04}".format),
            "tract": (numbers // _ZONES_A_TRACT).map("T{:03}".format),
            "area": (numbers // _ZONES_AN_AREA).map("A{:02}".format),
        }
    )
    households, persons = _draw(crosswalk, size.persons, rng)
    banded = persons.assign(AGE=pd.cut(persons["AGE"], [*_AGES.values(), 200], False, list(_AGES)))
    chances = np.where(households["TENURE"] == "rents", 0.7, 1.15) * size.sampled / size.persons
    weighted = households.assign(weight=(1 / chances).round(2))
    sample = weighted[rng.random(len(chances)) < chances].drop(columns=["zone", "tract"])
    members = persons.drop(columns="zone")
    tables = {
        "households.csv": sample,
        "persons.csv": members[members["household_id"].isin(sample["household_id"])],
        "age_sex.csv": _counts(banded, "zone", "AGE", "SEX"),
        "size.csv": _counts(households, "zone", "SIZE"),
        "tenure.csv": _counts(households, "tract", "TENURE"),
        "crosswalk.csv": crosswalk,
        REFERENCE: _counts(persons, "zone", "SEX", "WORK"),
        PLACES: _places(size.places, rng),
    }
    for name in LATER_SURVEYS:
        tables[name] = members.drop(columns="household_id").sample(size.sampled, random_state=rng)
    tables[HISTORY] = _history(persons, rng)
    tables[EXISTING["households"]] = households.drop(columns=["tract", "area"])
    tables[EXISTING["persons"]] = members
    folder.mkdir(parents=True)
    for name, table in tables.items():
        table.to_csv(folder / name, index=False)
    (folder / "zones.geojson").write_text(_shapes(crosswalk["zone"]), encoding="utf-8")
    study = Study().updated(
        simulated=True,
        sample={"persons": folder / "persons.csv", "households": folder / "households.csv"},
        controls=[{"file": folder / name} for name in CONTROLS],
        geography={"crosswalk": folder / "crosswalk.csv", "shapes": folder / "zones.geojson"},
        references=[{"file": folder / REFERENCE}],
    )
    study.save(folder / "study.toml")
    return study


def _draw(
    crosswalk: pd.DataFrame, people: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Households and their members. Zones differ in size, wealth and how urban they are."""
    shares = rng.dirichlet(np.full(len(crosswalk), 4))
    zone = rng.choice(len(crosswalk), people, p=shares)
    urban, wealth = rng.normal(size=(2, len(crosswalk)))[:, zone]
    size = 1 + rng.poisson(np.exp(0.3 - 0.25 * urban)).clip(max=6)
    count = np.searchsorted(size.cumsum(), people) + 1
    zone, urban, size = zone[:count], urban[:count], size[:count]
    means = 0.5 * wealth[:count] + rng.normal(size=count)
    head = rng.integers(19, np.where(size > 2, 58, 92))

    def graded(score: np.ndarray, *labels: object) -> np.ndarray:
        noisy = score + rng.normal(size=len(score))
        return np.array(labels)[np.searchsorted(np.linspace(-1, 1.5, len(labels) - 1), noisy)]

    households = crosswalk.iloc[zone].assign(
        household_id=np.arange(count) + 1,
        SIZE=size,
        INCOME=rng.lognormal(10.5 + 0.4 * means + 0.1 * size, 0.4).round(-2).astype(int),
        TENURE=graded(0.6 * means - 0.6 * urban + head / 80, "rents", "mortgage", "owns"),
        CARS=graded(0.5 * means - 0.5 * urban + 0.3 * size - 0.7, 0, 1, 2, 3),
    )
    home = np.repeat(np.arange(count), size)
    member = np.arange(len(home)) - (size.cumsum() - size)[home]
    partner = (head[home] + member * rng.integers(-5, 6, len(home))).clip(18)
    age = np.where(member < 2, partner, rng.integers(0, (head[home] - 17).clip(max=24)))
    adult, busy = age >= 16, 1.4 - ((age - 42) / 17) ** 2 + 0.4 * means[home]
    work = np.where(adult, graded(busy, "none", "part-time", "full-time"), "none")
    schooling = graded(means[home] - age / 100, "basic", "secondary", "college", "degree")
    mode = graded(urban[home] - 0.5 * means[home] - 1, "car", "bus", "rail", "cycle", "walk")
    persons = pd.DataFrame(
        {
            "household_id": home + 1,
            "zone": pd.Categorical.from_codes(zone[home], crosswalk["zone"]),
            "AGE": age,
            "SEX": rng.choice(["female", "male"], len(home)),
            "WORK": work,
            "EDUCATION": np.where(adult, schooling, "child"),
            "COMMUTE": np.where(work == "none", "none", mode),
        }
    )
    return households, persons


def _counts(frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
    counts = frame.groupby(list(columns), observed=True).size()
    return counts.unstack(fill_value=0).stack().reset_index(name="count")


def _history(persons: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Four censuses in five-year bands, each zone having grown at its own pace."""
    starts = np.arange(0, 90, 5)
    bands = [*(f"{start}-{start + 4}" for start in starts[:-1]), "85+"]
    ages = pd.cut(persons["AGE"], [*starts, 200], False, bands)
    cells = persons.assign(AGE=ages).groupby(["zone", "AGE", "SEX"], observed=False)
    now = cells.size().reset_index(name="count")  # A census lists its empty cells too.
    zone, names = pd.factorize(now["zone"])
    growth = rng.normal(0.01, 0.01, len(names))[zone]
    return pd.concat(
        now.assign(year=year, count=rng.poisson(now["count"] * np.exp(growth * (year - 2025))))
        for year in range(2010, 2026, 5)
    )


def _shapes(zones: pd.Series) -> str:
    """A disc of 40 corners for each zone, on a grid out at sea."""
    row, column = np.divmod(np.arange(len(zones)), int(len(zones) ** 0.5) + 1)
    discs = shapely.buffer(shapely.points(2 + column / 50, 55 + row / 50), 0.01, quad_segs=10)
    features = [
        {"type": "Feature", "properties": {"zone": zone}, "geometry": disc.__geo_interface__}
        for zone, disc in zip(zones, discs, strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def _places(count: int, rng: np.random.Generator) -> pd.DataFrame:
    """A migration table in which people follow jobs and shun rents, with a year to forecast."""
    years = np.arange(2018, 2026)
    population = rng.lognormal(9, 0.7, (count, 1)).round()
    jobs, rent, schools, crime = rng.normal(size=(4, count, len(years) + 1)).round(2)
    rate = rng.normal(0, 4, (count, 1)) + np.roll(3 * jobs - 2 * rent, 1, axis=1)
    moved = rng.normal(rate / 1000 * population, 0.4 * np.sqrt(population)).round()
    columns = {
        "population": population + moved.cumsum(axis=1),
        "jobs": jobs,
        "rent": rent,
        "schools": schools,
        "crime": crime,
        "net migration": moved,
        MIGRATION["target"]: np.roll(moved, -1, axis=1),
    }
    rows = pd.MultiIndex.from_product([[f"Place {n}" for n in range(count)], years])
    table = pd.DataFrame({name: each[:, :-1].ravel() for name, each in columns.items()}, rows)
    table = table.rename_axis(["place", "year"]).reset_index()
    table.loc[table["year"] == years[-1], MIGRATION["target"]] = np.nan
    return table
