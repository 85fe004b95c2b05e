"""One small simulated survey as every kind of study, and a recount from a run's own files."""

import json

import numpy as np
import pandas as pd

from popsynth.study import Study

ZONES = pd.DataFrame(
    {
        "zone": ["01", "02", "03", "04", "05", "06"],
        "district": list("112334"),
        "area": list("NNNSSS"),
        "school": list("xyxyzz"),
    }
)
OF_HOUSEHOLDS = {"SIZE", "CARS"}


def write_studies(folder):
    for name, table in _tables().items():
        table.to_csv(folder / f"{name}.csv", index=False)
    squares = [
        {
            "type": "Feature",
            "properties": {"zone": zone},
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[x, 50], [x + 0.01, 50], [x + 0.01, 50.01], [x, 50.01], [x, 50]]],
            },
        }
        for zone, x in zip(ZONES.zone, np.arange(1000, 1006) / 100, strict=True)
    ]
    shapes = folder / "zones.geojson"
    shapes.write_text(json.dumps({"type": "FeatureCollection", "features": squares}))

    def study(*controls, sample=("households", "persons"), crosswalk="crosswalk", **more):
        files = (folder / f"{name}.csv" for name in reversed(sample))
        return Study(
            sample=dict(zip(("persons", "households"), files, strict=False)),
            controls=[
                {"file": folder / f"{name}.csv", "sum_of": "CARS" if name == "car_sum" else None}
                for name in controls
            ],
            geography={"crosswalk": folder / f"{crosswalk}.csv", "shapes": shapes},
            training={"epochs": 1},
            **more,
        )

    quarters = ("all_households", "all_persons")
    return {
        "persons": study("ages", sample=["lone_persons"]),
        "households": study("ages", "sizes", "cars"),
        "quarters": study("all_ages", "sizes", sample=quarters, crosswalk="areas"),
        "crossing": study("ages", "cars", "school_sizes", crosswalk="schools"),
        "years": study("years"),
        "sums": study("ages", "car_sum", output_format="parquet"),
        "blocks": study("block_totals", "ages", "sizes", crosswalk="blocks"),
        "contradicting": study("more_ages", "sizes"),
    }


def _tables():
    rng = np.random.default_rng(0)
    homes = pd.DataFrame(
        {
            "hid": range(300),
            "area": rng.choice(["N", "S"], 300),
            "weight": rng.integers(2, 9, 300),
            "SIZE": rng.choice([1, 1, 2, 2, 3, 4], 300),
            "CARS": rng.integers(0, 3, 300),
        }
    )
    homes.loc[:29, ["weight", "SIZE"]] = 0, 1  # Residents of group quarters.
    people = homes.loc[homes.index.repeat(homes.SIZE), ["hid", "weight"]].reset_index(drop=True)
    people["weight"] = people.weight.replace(0, 3)
    youngest = np.where(people.hid.duplicated(), 0, 1)
    people["AGE"] = np.array(["0-17", "18-39", "40-64", "65+"])[rng.integers(youngest, 4)]
    people["SEX"] = rng.choice(["f", "m"], len(people))
    people["WORK"] = rng.choice(["full_time", "not_working"], len(people))
    town = ZONES.merge(homes, on="area").groupby("zone").sample(60, replace=True, random_state=1)
    everyone = town.merge(people.drop(columns="weight"), on="hid")
    town, housed = town[town.weight > 0], everyone[everyone.weight > 0]

    def counts(frame, *columns):
        return frame.groupby(list(columns)).size().reset_index(name="count")

    town = town.assign(block=town.zone + rng.choice(["a", "b"], len(town)))
    ages, surveyed = counts(housed, "zone", "AGE", "SEX"), people[people.hid >= 30]
    later = ages.assign(year=2040, count=ages["count"] + 3)
    return {
        "households": homes[30:].drop(columns="area"),
        "persons": surveyed,
        "lone_persons": surveyed.drop(columns="hid"),
        "all_households": homes,
        "all_persons": people,
        "ages": ages,
        "all_ages": counts(everyone, "zone", "AGE", "SEX"),
        "more_ages": ages.assign(count=ages["count"] + 2),
        "years": pd.concat([ages.assign(year=2030), later]),
        "sizes": counts(town, "zone", "SIZE"),
        "school_sizes": counts(town, "school", "SIZE"),
        "cars": counts(town, "district", "CARS"),
        "car_sum": town.groupby("zone").CARS.sum().reset_index(name="value"),
        "block_totals": town.groupby("block").size().reset_index(name="households"),
        "crosswalk": ZONES[["zone", "district"]],
        "areas": ZONES.drop(columns="school"),
        "schools": ZONES.drop(columns="area"),
        "blocks": town[["block", "zone", "district"]].drop_duplicates().sort_values("block"),
    }


def rows(folder, name):
    """An output file as text, or None if there is none."""
    if (file := folder / f"{name}.parquet").exists():
        return pd.read_parquet(file, dtype_backend="pyarrow").astype("string").fillna("")
    if (file := folder / f"{name}.csv").exists():
        return pd.read_csv(file, dtype=str, keep_default_na=False)
    return None


def audit(folder):
    """Check the ids, the households' sizes, the zones and every `achieved` in fit.csv."""
    households, persons = rows(folder, "households"), rows(folder, "persons")
    assert persons.person_id.is_unique
    districts = ZONES.set_index("zone").district
    assert list(persons.zone.map(districts)) == list(persons.district)
    if households is not None:
        members = persons.household_id.value_counts().drop("", errors="ignore")
        sizes = households.set_index("household_id", verify_integrity=True).SIZE.astype(int)
        assert members.to_dict() == sizes.to_dict()
    for level, zone, *year, control, _, achieved in rows(folder, "fit").to_numpy():
        label = control.rpartition(": ")[2]
        wanted = dict(part.split("=") for part in label.split(", ") if "=" in part)
        of_households = label in ("households", "sum of CARS") or OF_HOUSEHOLDS & {*wanted}
        counted = households if of_households else persons
        names = ("zone" if level == "chosen zones" else level, "year")
        wanted |= dict(zip(names, [zone, *year], strict=False))
        wanted |= {"household_id": ""} if label == "group quarters" else {}
        inside = np.all([counted[name].to_numpy() == value for name, value in wanted.items()], 0)
        adds = counted.CARS.astype(int) if label == "sum of CARS" else 1
        assert (inside * adds).sum() == float(achieved), (zone, control)
