"""PopulationSim's three other examples, run unchanged by both programs and scored alike.

`calm_repop` builds on a run of `calm`, which takes PopulationSim a minute or two. That run is kept
for next time, and `--base` names the output folder of one that is already there.

`--oceanside` runs only that example, which adds to a population that another program made.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import CASES, HERE, POPSYNTH, SHARED, populationsim, print_table, timed
from popsynth.core import expressions
from popsynth.core.inputs import Inputs
from popsynth.inputs import load
from popsynth.run import Run

PROJECTS = SHARED / "data/populationsim"
EXPANDED = "final_expanded_household_ids.csv"


def peer_run(project: Path, scratch: Path, base: Path | None = None):
    output = scratch / f"peer {project.name}"
    output.mkdir()
    if base:
        shutil.copyfile(base / "pipeline.h5", output / "pipeline.h5")
    folders = ("-c", project / "configs", "-d", project / "data", "-o", output)
    return output, timed(populationsim(), *folders, cwd=scratch)


def our_run(project: Path, scratch: Path, base: Path | None = None):
    output = scratch / project.name
    flags = ["--populationsim", project, *(["--base", base] if base else []), "--out", output]
    return output, timed(POPSYNTH, "synthesize", *flags)


def weights(output: Path, level: str, base: Path | None) -> pd.Series:
    """By zone and seed household, from the files that both write, less any base run's."""

    def read(file: Path):
        return pd.read_csv(file, dtype={level: str, "hh_id": str}).groupby([level, "hh_id"])

    if base:
        return read(output / EXPANDED).size().sub(read(base / EXPANDED).size(), fill_value=0)
    return read(output / f"final_{level}_weights.csv").balanced_weight.sum()


def errors(inputs: Inputs, used: pd.Series) -> pd.Series:
    """Each control's absolute error, summed over its zones."""
    zones = inputs.geography.zones.iloc[:, 0].astype(str)
    matrix = used.unstack().reindex(index=zones, columns=list(inputs.sample.donors)).fillna(0)
    found = {}
    for table in inputs.controls:
        achieved = np.zeros(table.targets.shape)
        np.add.at(achieved, table.row_of_zone, matrix.to_numpy() @ table.incidence(inputs.sample))
        misses = np.nansum(np.abs(achieved - table.targets), axis=0)
        found |= dict(zip((cell.label for cell in table.cells), misses, strict=True))
    return pd.Series(found)


def oceanside(scratch: Path) -> dict[str, object]:
    """Scored from the files that the project writes, against its own control file."""
    project, base = PROJECTS / "oceanside", scratch / "existing"
    files = {
        unit: project / f"existing_population/{unit}.csv" for unit in ("households", "persons")
    }
    flags = [x for unit, file in files.items() for x in (f"--{unit}", file)]
    flags += ["--crosswalk", project / "data/geo_crosswalks.csv", "--out", base]
    importing = timed(POPSYNTH, "import", *flags)
    output, adding = our_run(project, scratch, base)
    homes, people = (pd.read_csv(file) for file in files.values())
    made = pd.read_csv(output / "synthetic_households.csv")
    kept = made.merge(
        homes.assign(household_id=homes.hh_id)[made.columns.intersection([*homes, "household_id"])]
    )
    added = made.loc[~made.household_id.isin(homes.hh_id), ["MAZ", "hh_id"]]
    seeds = {
        "households": added.merge(homes.drop(columns="MAZ").assign(weight=1)),
        "persons": added.merge(people),
    }
    targets = pd.read_csv(project / "data/repop_control_totals_maz.csv", index_col="MAZ")
    error = 0.0
    for control in pd.read_csv(project / "configs/repop_controls.csv").itertuples():
        rows = seeds[control.seed_table]
        counted = rows[
            expressions.evaluate(control.expression, rows.astype(str).astype("category"))
        ]
        error += (
            targets[control.control_field]
            .sub(counted.groupby("MAZ").size(), fill_value=0)
            .abs()
            .sum()
        )
    return {
        "project": "oceanside",
        "seconds": importing.seconds + adding.seconds,
        "households kept": len(kept),
        "added": len(added),
        "control_error": round(error),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--oceanside", action="store_true")
    parser.add_argument("--base", type=Path, default=HERE / ".peers/populationsim/calm")
    options = parser.parse_args()
    peer_base, rows = options.base.absolute(), []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        print_table([oceanside(scratch)])
        if options.oceanside:
            return
        if not (peer_base / "pipeline.h5").exists():
            shutil.copytree(peer_run(CASES / "calm", scratch)[0], peer_base, dirs_exist_ok=True)
        our_base = our_run(CASES / "calm", scratch)[0]
        for name in ("test", "survey_weighting", "calm_repop"):
            inputs = None
            for program, run, base in (
                ("popsynth", our_run, our_base),
                ("PopulationSim 0.10", peer_run, peer_base),
            ):
                base = base if name == "calm_repop" else None
                output, timing = run(PROJECTS / name, scratch, base)
                inputs = inputs or load(Run.open(output).study)
                missed = errors(inputs, weights(output, inputs.geography.levels[0], base))
                rows.append(
                    {
                        "project": name,
                        "program": program,
                        "seconds": timing.seconds,
                        "MB": timing.megabytes,
                        "control_error": round(missed.sum()),
                        "worst control": missed.idxmax() if missed.max() >= 0.5 else "",
                        "without it": round(missed.sum() - missed.max()),
                    }
                )
    print_table(rows)


if __name__ == "__main__":
    main()
