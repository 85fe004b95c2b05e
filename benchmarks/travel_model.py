"""Utah in 30,000 zones, exported and run through every step of ActivitySim's prototype_mtc.

Each tract is cut into simulated blocks. The example's network has 25 zones, so each tract is also
dealt to one of those. ActivitySim reads the whole export as it is, and draws the households that it
models. It is installed on first use, in an environment of its own.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.harness import POPSYNTH, SHARED, peer, print_table, timed
from popsynth import Study

UTAH = SHARED / "data/utah"
EXAMPLE_ZONES = 25
# The consumer price index (CPI-U) of 2000 over that of 2024.
PRICE_FACTOR = 172.2 / 313.7


def write_study(folder: Path, zones: int) -> Path:
    tracts = pd.read_csv(UTAH / "tract_to_puma.csv", dtype=str)[["GEOID", "PUMA5CE"]]
    tracts["TAZ"] = np.arange(len(tracts)) % EXAMPLE_ZONES + 1
    blocks = tracts.loc[np.arange(zones) * len(tracts) // zones]
    blocks.assign(block=np.arange(zones) + 1).to_csv(folder / "blocks.csv", index=False)
    totals = pd.read_csv(UTAH / "tract_households_2023.csv", dtype=str)[["GEOID", "households"]]
    totals.to_csv(folder / "households.csv", index=False)
    Study(
        sample={unit: UTAH / f"pums_{unit}.parquet" for unit in ("households", "persons")},
        controls=[folder / "households.csv", UTAH / "ACSDT5Y2023.B01001-Data.csv"],
        geography={"crosswalk": folder / "blocks.csv"},
        output_format="parquet",
    ).save(folder / "study.toml")
    return folder / "study.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zones", type=int, default=30_000)
    parser.add_argument("--households", type=int, default=2000, help="How many to model.")
    parser.add_argument("--activitysim", type=Path, help="The bin folder of an installed one.")
    options = parser.parse_args()
    tools = options.activitysim or peer("activitysim", ("install", "activitysim==1.6.0"))
    example = next(tools.parent.glob("lib/*/site-packages/activitysim/examples/prototype_mtc"))
    steps = yaml.safe_load((example / "configs/settings.yaml").read_text())["models"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run, data, configs, output = (folder / n for n in ("run", "data", "configs", "output"))
        study = write_study(folder, options.zones)
        making = timed(POPSYNTH, "synthesize", "--study", study, "--out", run)
        flags = "--column", "home_zone_id=TAZ", "--price-factor", PRICE_FACTOR, "--out", data
        exporting = timed(POPSYNTH, "export", run, "activitysim", *flags)
        for each in (configs, output):
            each.mkdir()
        settings = {"inherit_settings": True, "households_sample_size": options.households}
        (configs / "settings.yaml").write_text(yaml.safe_dump(settings))
        folders = "-c", configs, "-c", example / "configs", "-d", data, "-d", example / "data"
        model = timed(tools / "activitysim", "run", *folders, "-o", output, cwd=folder)

        done = [s for s in steps if re.search(rf"time to execute run\.{s} ", model.output)]
        written = pd.read_csv(
            data / "persons.csv",
            usecols=["person_id", "run_person_id"][: 1 + (options.zones > 10_000)],
        )
        persons, tours, trips = (
            pd.read_csv(output / f"final_{name}.csv") for name in ("persons", "tours", "trips")
        )
        in_run = written.set_index("person_id", drop=False).iloc[:, -1][persons["person_id"]]
    # An id that lost digits as a float would leave a tour or a trip with nobody.
    lost = (~tours["person_id"].isin(persons["person_id"])).sum()
    lost += (~trips["tour_id"].isin(tours["tour_id"])).sum()
    lost += (~tours["tour_id"].isin(trips["tour_id"])).sum()
    figures = {
        "persons exported": len(written),
        "largest person id": int(written["person_id"].max()),
        "steps run": f"{len(done)} of {len(steps)}",
        "persons modelled": len(persons),
        "last zone modelled": int(in_run.max() // 10**10),
        "tours": len(tours),
        "trips": len(trips),
        "tours or trips unlinked": int(lost),
        "seconds: synthesize": making.seconds,
        "seconds: export": exporting.seconds,
        "seconds: ActivitySim": model.seconds,
    }
    print_table([{"figure": name, "value": value} for name, value in figures.items()])
    if lost or done != steps:
        sys.exit("ActivitySim did not run the export whole.")


if __name__ == "__main__":
    main()
