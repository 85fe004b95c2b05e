"""Our trained methods beside SDV on `travel`, and the WGAN on two wide surveys.

python -m benchmarks.gans [travel] [sdv] [paper] [surveys] [drawing] [--device D] [--epochs N]

Every model, SDV's too, trains on a CUDA GPU if there is one. The table names the device.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.features.library import under
from benchmarks.features.region import SIZES, write_region
from benchmarks.harness import CASES, POPSYNTH, SHARED, print_table, score, timed
from popsynth.generators.device import thread_count
from popsynth.pipeline import synthesize
from popsynth.progress import Progress
from popsynth.run.write import RSSZ_FILE
from popsynth.study import Study

TRAVEL = CASES / "travel"
SURVEYS = SHARED / "data" / "surveys"
FIGURES = ("control_error", "srmse_3", "fringe_error", "impossible")
EUSILC_NOT_ATTRIBUTES = "db030 pid weight rb050 pb040 hb030 px030 rx030 pb030 rb030"
# The method, its preset, and epochs where the preset's are not wanted.
PARTS = {
    "travel": [
        ("ctgan", "default", None),
        ("hybrid", "default", None),
        ("fbs-co", "default", None),
        ("wgan", "default", None),
        ("autoregressive", "default", None),
    ],
    "sdv": [("ctgan", "paper", 20), ("sdv-ctgan", "paper", None)],
    "paper": [("ctgan", "paper", None), ("wgan", "paper", None)],
}


class Clocked(Progress):
    """Times the epochs alone, so that neither side pays for imports or for drawing rows."""

    def __init__(self) -> None:
        super().__init__()
        self.marks: list[tuple[float, float]] = []

    def record(self, **values: float) -> None:
        super().record(**values)
        self.marks.append((values["epoch"], time.perf_counter()))

    def speed(self) -> dict[str, object]:
        if len(self.marks) < 2:
            return {}
        (first, began), (last, ended) = self.marks[0], self.marks[-1]
        each = (ended - began) / (last - first)
        return {"epochs": round(last), "s an epoch": each, "training, s": each * last}


def on_travel(
    method: str, preset: str, epochs: int | None, args: argparse.Namespace, folder: Path
) -> dict:
    study = Study(
        method=method,
        seed=args.seed,
        sample={"persons": TRAVEL / "persons.csv"},
        controls=[{"file": TRAVEL / "age_sex.csv"}],
        training={"preset": preset, "epochs": args.epochs or epochs, "device": args.device},
    )
    progress = Clocked()
    run = synthesize(study, folder / "out", progress=progress, models=folder / "models")
    figures = score(TRAVEL, run.folder)
    row = {"method": method, "preset": preset, "device": progress.device} | progress.speed()
    row |= {"allocation, s": progress.seconds["allocate"]} | {n: figures[n] for n in FIGURES}
    row |= {"WORK TVC by zone": figures["zone_tvc"]["WORK"]}
    if (run.folder / RSSZ_FILE).exists():
        zones = pd.read_csv(run.folder / RSSZ_FILE).query("status != 'no population'")
        row["successful zones"] = f"{(zones.status == 'successful').sum()} of {len(zones)}"
    return row


def beside_sdv(rows: list[dict]) -> None:
    if peer := next((row for row in rows if row["method"] == "sdv-ctgan"), None):
        for row in rows:
            if row is not peer and "epochs" in row:
                name = "s an epoch" if row["preset"] == "paper" else "training, s"
                row["against SDV"] = f"{peer[name] / row[name]:.1f}x ({name})"


def on_survey(file: str, size: int, sample: dict, args: argparse.Namespace, folder: Path) -> dict:
    Study(
        method="wgan",
        seed=args.seed,
        size=size,
        sample={"persons": SURVEYS / file} | sample,
        training={"epochs": args.epochs, "device": args.device},
    ).save(folder / "study.toml")
    out = folder / "out"
    timing = timed(POPSYNTH, "synthesize", "--study", folder / "study.toml", "--out", out)
    record = json.loads((out / "run.json").read_text())
    return {
        "survey": file,
        "columns written": len(pd.read_csv(out / "persons.csv", nrows=0).columns),
        "persons": record["persons"],
        "training, s": record["seconds"]["train"],
        "whole command, s": timing.seconds,
        "CPU s": timing.cpu_seconds,
        "peak MB": timing.megabytes,
    }


def drawing(folder: Path) -> dict:
    """Two million simulated persons from a stored CT-GAN, whose training is left out."""
    study = write_region(folder / "region", SIZES["large"])
    under("ctgan", study).save(folder / "large.toml")
    flags = "--study", folder / "large.toml", "--models", folder / "models", "--format", "parquet"
    for _ in ("train", "reuse"):
        timing = timed(POPSYNTH, "synthesize", *flags, "--out", folder / "large")
    record = json.loads((folder / "large/run.json").read_text())
    return {
        "persons by ctgan": record["persons"],
        "drawing, s": record["seconds"]["generate"],
        "whole command, s": timing.seconds,
        "CPU s": timing.cpu_seconds,
        "peak MB": timing.megabytes,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["travel", "sdv"])
    parser.add_argument("--epochs", type=int, help="for every model, to try the script out")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if unknown := set(args.parts) - {*PARTS, "surveys", "drawing"}:
        parser.error(f"no such part: {', '.join(unknown)}")
    print(f"Every model has {thread_count()} CPU thread(s).\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [
            on_travel(method, preset, epochs, args, folder)
            for part in args.parts
            for method, preset, epochs in PARTS.get(part, [])
        ]
        if rows:
            beside_sdv(rows)
            print_table(rows)
        if "drawing" in args.parts:
            print_table([drawing(folder)])
        if "surveys" in args.parts:
            columns = pd.read_csv(SURVEYS / "eusilc13puf.csv", nrows=0).columns
            kept = list(columns.drop(EUSILC_NOT_ATTRIBUTES.split()))
            surveys = [
                ("eusilc13puf.csv", 8_300_000, {"weight": "rb050", "attributes": kept}),
                ("NHANESraw.csv", 1_000_000, {"weight": "WTINT2YR"}),
            ]
            print_table([on_survey(*survey, args, folder) for survey in surveys])


if __name__ == "__main__":
    main()
