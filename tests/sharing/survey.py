"""A simulated confidential survey with markers planted in it, and a model that repeats it."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
from pyarrow import parquet

import popsynth
from tests.validation.town import write_squares

MARKERS = (
    "MARKERID",
    "Markerjob",
    "Markerhome",
    "Markerwave",
    "9876543",
    "9,876,543",
    "-76543",
    "-76,543",
    "54321",
)
FORMULA = '=HYPERLINK("x","y")'
ZONES = ["Z1", "Z2", "Z3", "Z4", "Z5"]


def write_study(folder, count=400):
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 4, count)
    homes = pd.DataFrame(
        {
            "household_id": [f"MARKERID{number:04}" for number in range(count)],
            "area": rng.choice(["North", "South"], count),
            "income": rng.lognormal(10.5, 0.6, count).astype(int),
            "home": rng.choice(["flat", "house", FORMULA, "<5", "-1"], count).astype(object),
            "weight": rng.integers(3, 8, count),
        }
    )
    homes.loc[:2, "income"], homes.loc[3, "home"] = [9876543, -76543, 54321], "Markerhome"
    people = pd.DataFrame({"household_id": homes["household_id"].repeat(sizes).to_numpy()})
    people["age"] = rng.integers(18, 90, len(people))
    people["sex"] = rng.choice(["female", "male"], len(people))
    people["work"] = rng.choice(["employed", "retired", "student"], len(people)).astype(object)
    people.loc[[5, 50], "work"] = "Markerjob"
    zones = pd.DataFrame({"zone": ZONES, "area": ["North", "North", "South", "South", "South"]})
    totals = pd.DataFrame({"zone": ZONES, "households": [500, 500, 500, 500, 0]})
    tables = {"homes": homes, "people": people, "zones": zones, "totals": totals}
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    write_squares(folder / "zones.geojson", ZONES)
    return popsynth.Study(
        sample={"persons": folder / "people.csv", "households": folder / "homes.csv"},
        controls=[folder / "totals.csv"],
        geography={
            "crosswalk": folder / "zones.csv",
            "sample_area": "area",
            "shapes": folder / "zones.geojson",
        },
    )


def texts_in(name, content):
    """Every file's name and text, however it is packed."""
    if name.endswith((".zip", ".xlsx")):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for own in archive.namelist():
                yield from texts_in(f"{name}/{own}", archive.read(own))
    elif name.endswith(".parquet"):
        # With a column's dictionary, which may list values that no row has.
        columns = parquet.read_table(io.BytesIO(content)).columns
        parts = [getattr(chunk, "dictionary", chunk) for own in columns for chunk in own.chunks]
        yield name, " ".join(str(part.to_pylist()) for part in parts)
    else:
        yield name, (gzip.decompress(content) if name.endswith(".gz") else content).decode()
