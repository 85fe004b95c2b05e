"""Projections against real later censuses, beside two standard methods, and their speed.

python -m benchmarks.projection [scored] [earlier] [sums] [speed]
"""

import argparse
import json
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import POPSYNTH, SHARED, print_table, timed
from popsynth import project
from popsynth.core.ranges import Range
from popsynth.errors import InputWarning
from popsynth.projection.ages import band_labels, within

PANELS = SHARED / "data/panels"
SCORED = {"japan_municipalities": 2010, "colorado_counties": 2008, "france_departements": 2008}
ZONES = 50_000


def scorer(launches):
    rows = []
    for panel, launch in launches.items():
        command = SHARED / "tools/score_projection.py", POPSYNTH, PANELS / f"{panel}.parquet"
        output = timed(sys.executable, *command, launch, 10).output.splitlines()
        figures = json.loads(next(line for line in output if line.startswith("{")))
        ratio = figures["popsynth"] / figures["hamilton_perry"]
        rows.append({"panel": panel, "launch": str(launch), **figures, "ratio": ratio})
    mean = np.exp(np.mean([np.log(row["ratio"]) for row in rows]))
    print_table([*rows, {"panel": "geometric mean", "ratio": mean}])


def scored(_):
    """The settings were chosen on the years up to these launches, and on none after."""
    scorer(SCORED)


def earlier(_):
    """The last ten years that the settings were chosen on."""
    scorer({panel: launch - 10 for panel, launch in SCORED.items()})


def sums(_):
    """How often the intervals of sums hold, which the scorer does not try."""
    spans = {"total": Range(0, np.inf), "5-19": Range(5, 20), "75+": Range(75, np.inf)}
    rows = []
    for panel, launch in SCORED.items():
        whole = pd.read_parquet(PANELS / f"{panel}.parquet")
        later = whole[whole["year"].isin([launch + 5, launch + 10])]
        regional = later.groupby(["year", "sex", "age"])["count"].sum()
        projection = project(whole[whole["year"] <= launch], launch + 10, regional=regional)
        history, people = projection.history, projection.people(launch + 10)
        actual = project(later, launch + 15).people(launch + 10)
        groups = {"zones": np.arange(len(people))}
        if panel.startswith("japan"):
            groups["prefectures"] = pd.factorize(history.zones.str[:2])[0]
        for level, group in groups.items():
            row = {"panel": panel, "of": level}
            for name, span in spans.items():
                shares = within([span], len(history.bands))[:, 0]
                parts, count = people * shares, group.max() + 1
                margin = projection.uncertainty.of_sums(people, 10, parts, group, count)
                errors = np.bincount(group, (actual * shares - parts).sum(axis=(1, 2)))
                row[name] = (np.abs(errors) <= margin).mean()
            rows.append(row)
    print_table(rows)


def speed(folder):
    japan = pd.read_parquet(PANELS / "japan_municipalities.parquet").query("year <= 2010")
    japan["age"] = np.array(band_labels(17))[japan["age"] // 5]
    japan.to_csv(folder / "japan.csv", index=False)
    # Copies of Japan's zones, each thinned at random.
    censuses, rng = japan[japan["year"].isin([2000, 2005, 2010])], np.random.default_rng(0)
    zones = censuses["zone"].unique()
    for copy, first in enumerate(range(0, ZONES, len(zones))):
        own = censuses[censuses["zone"].isin(zones[: ZONES - first])]
        own = own.assign(zone=own["zone"] + f"{copy:02}", count=rng.binomial(own["count"], 0.03))
        own.to_csv(folder / "many.csv", index=False, mode="a", header=not copy)
    rows = []
    for name, history in (("japan", "1,122 zones, 16 years"), ("many", "50,000 zones, 3 years")):
        flags = "--history", folder / f"{name}.csv", "--year", 2040, "--out", folder / name
        timing = timed(POPSYNTH, "projection", *flags)
        figures = {"s": timing.seconds, "CPU s": timing.cpu_seconds, "MB": timing.megabytes}
        rows.append({"history": history} | figures)
    print_table(rows)


PARTS = {part.__name__: part for part in (scored, earlier, sums, speed)}

if __name__ == "__main__":
    warnings.simplefilter("ignore", InputWarning)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    for name in parser.parse_args().parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch))
