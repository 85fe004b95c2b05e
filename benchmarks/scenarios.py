"""Scenarios: how well they fill in, how quickly they answer in Chromium, and a full room."""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import workshop
from benchmarks.harness import CASES, print_table
from popsynth.core.population import RETIRED
from popsynth.demo.town import write_demo
from popsynth.pipeline import synthesize
from popsynth.scenarios.baseline import Baseline
from popsynth.scenarios.preview import preview
from popsynth.scenarios.shifts import Shifts
from popsynth.study import Study
from popsynth.study.scenario import Scenario

PARTS = ("fill-in", "levers", "room")
INFERRED = ("SIZE", "INCOME", "TENURE", "WORK")


def families(case: Path) -> Study:
    return Study().updated(
        name="families",
        sample={"persons": case / "persons.csv", "households": case / "households.csv"},
        controls=[{"file": case / f"{n}.csv"} for n in ("size", "income", "tenure", "age_sex")],
    )


def without_zone(baseline: Baseline, zone: int) -> Baseline:
    """The base with nobody in the zone, and no targets for it."""
    population = baseline.population
    slots = population.slots.copy()
    slots[population.starts[zone] : population.starts[zone + 1]] = RETIRED
    controls = []
    for table in baseline.controls:
        targets = table.targets.copy()
        targets[table.row_of_zone[zone]] = np.nan
        controls.append(replace(table, targets=targets))
    return replace(baseline, population=replace(population, slots=slots), controls=tuple(controls))


def fill_in(case: Path, folder: Path, every: int = 1) -> list[dict[str, object]]:
    """Total variation from the truth, of zones given only their ages and their households."""
    baseline = Baseline.of(synthesize(families(case), folder / "base"))
    truth = {
        unit: pd.read_parquet(case / f"truth_{unit}.parquet").astype(str)
        for unit in ("households", "persons")
    }
    if "zone" not in truth["persons"]:
        truth["persons"] = truth["persons"].merge(truth["households"][["household_id", "zone"]])
    ages = truth["persons"].groupby(["zone", "AGE"]).size().rename("count")
    ages.to_csv(folder / "ages.csv")
    totals = truth["households"]["zone"].value_counts()
    actual = {
        name: pd.crosstab(frame["zone"], frame[name], normalize="index")
        for name in INFERRED
        for frame in [truth["persons" if name == "WORK" else "households"]]
    }
    distances = []
    for zone, label in list(enumerate(baseline.names))[::every]:
        rest = without_zone(baseline, zone)
        size = {"kind": "grow", "zones": [label], "number": int(totals[label])}
        table = {"kind": "table", "zones": [label], "file": folder / "ages.csv"}
        for way, levers, across_zones in (
            ("the sample's mix", [size], False),
            ("balancing alone", [size, table], False),
            ("balancing and the other zones (default)", [size, table], True),
        ):
            view = preview(rest, Scenario.checked({"levers": levers, "across_zones": across_zones}))
            shares = Shifts(view, view.touched).attributes().set_index(["attribute", "category"])
            gaps = {
                name: (shares.loc[name, "share"] / 100).sub(actual[name].loc[label], fill_value=0)
                for name in INFERRED
            }
            distances.append(
                {"filled in from": way} | {n: g.abs().sum() / 2 for n, g in gaps.items()}
            )
    means = pd.DataFrame(distances).groupby("filled in from", sort=False).mean()
    return means.assign(mean=means.mean(axis=1)).reset_index().to_dict("records")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="all of them by default")
    parser.add_argument("--users", type=int, default=20, choices=range(2, 101), metavar="N")
    parser.add_argument("--training", action="store_true", help="one user trains CT-GAN meanwhile")
    options, case = parser.parse_args(), CASES / "families"
    parts = options.part or PARTS
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if "fill-in" in parts:
            print_table(fill_in(case, folder))
        if "levers" in parts or "room" in parts:
            with workshop.Room(folder) as room:
                demo = room.prepared(write_demo(folder / "demo"))
                if "levers" in parts:
                    studies = {"demo": demo, "families": room.prepared(families(case))}
                    print_table([room.time_levers(name, each) for name, each in studies.items()])
                if "room" in parts:
                    print_table(room.crowd(demo, options.users, training=options.training))


if __name__ == "__main__":
    main()
