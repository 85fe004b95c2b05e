"""The autoregressive generator beside resampling, MOSTLY AI's TabularARGN and SDV's CTGAN.

    python -m benchmarks.autoregressive                     rich and families, about 4 minutes
    python -m benchmarks.autoregressive --sdv-epochs 0      SDV's own 300 epochs: half an hour
    python -m benchmarks.autoregressive state eusilc nhanes wide
    python -m benchmarks.autoregressive rules               real records that learnt rules forbid

Every program gets the same threads. "Train and draw" is a peer's fit and sample calls, and all of
our stages from training to allocation, the loading of torch included.
"""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import (
    CASES,
    HERE,
    POPSYNTH,
    SHARED,
    case_flags,
    peer,
    print_table,
    score,
    timed,
)
from popsynth.generators.rules import breaks_rules, rules_for
from popsynth.inputs import load
from popsynth.study import Study

SURVEYS = SHARED / "data/surveys"
EUSILC = "--persons", SURVEYS / "eusilc13puf.csv", "--weight", "rb050"
NHANES = "--persons", SURVEYS / "NHANESraw.csv", "--weight", "WTINT2YR"
FILES = {
    "eusilc": ("EU-SILC as households", *EUSILC, "--household-id", "db030", "--size", 500_000),
    "nhanes": ("NHANES", *NHANES, "--size", 1_000_000),
    "wide": ("EU-SILC as persons", *EUSILC, "--size", 8_300_000),
}
FIGURES = {
    "rich": ["srmse_3", "fringe_error", "precision", "recall", "impossible"],
    "families": [
        *("household_recall", "household_precision", "household_srmse_2", "household_impossible"),
        *("control_error", "wrong_size_households"),
    ],
    "state": ["persons", "control_error", "control_total", "area_tvc", "wrong_size_households"],
}
PARTS = [*FIGURES, *FILES, "rules"]
MOSTLYAI = (
    ("install", "torch==2.13.0"),
    ("install", "torch==2.13.0", "mostlyai-engine==2.7.*"),
    ("uninstall", "--yes", "torchvision", "torchaudio"),
)


def threads(options):
    return {f"{name}_NUM_THREADS": str(options.threads) for name in ("OMP", "MKL", "OPENBLAS")}


def costs(timing, seconds):
    return {
        "train and draw, s": seconds,
        "whole command, s": timing.seconds,
        "CPU, s": timing.cpu_seconds,
        "peak MB": timing.megabytes,
    }


def ours(method, flags, out, options):
    settings = "--method", method, "--seed", options.seed, "--format", "parquet", "--out", out
    timing = timed(POPSYNTH, "synthesize", *flags, *settings, env=threads(options))
    seconds = json.loads((out / "run.json").read_text())["seconds"]
    return costs(timing, sum(seconds.get(stage, 0) for stage in ("train", "generate", "allocate")))


def theirs(name, case, epochs, out, options):
    python = peer(name, *MOSTLYAI) / "python" if name == "mostlyai" else sys.executable
    size = json.loads((case / "case.json").read_text())["size"]
    arguments = name, case / "persons.csv", size, options.seed, epochs, out
    # -P keeps this folder's modules from shadowing a peer's.
    timing = timed(python, "-P", HERE / "generator_peer.py", *arguments, env=threads(options))
    return costs(timing, float(re.findall(r"^seconds (\S+)", timing.output, re.MULTILINE)[-1]))


def on_case(name, folder, options):
    case, rows = options.cases / name, []

    def add(program, measured, out):
        scores = score(case, out)
        rows.append({name: program} | {key: scores[key] for key in FIGURES[name]} | measured)

    for method in ("resample", "autoregressive"):
        add(method, ours(method, case_flags(case), folder / method, options), folder / method)
    titles = {"mostlyai": "TabularARGN", "sdv": "SDV's CTGAN"}
    for program in options.peers if name == "rich" else ():
        epochs, out = getattr(options, f"{program}_epochs"), folder / program
        title = titles[program] + (f", cut to {epochs} epochs" if epochs else "")
        add(title, theirs(program, case, epochs, out, options), out)
    print_table(rows)


def false_rules(seed):
    """Learn rules from four fifths of each survey, and try them on the rest."""
    eusilc = {"persons": SURVEYS / "eusilc13puf.csv", "weight": "rb050"}
    for title, settings in {
        "NHANES": {"persons": SURVEYS / "NHANESraw.csv", "weight": "WTINT2YR"},
        "EU-SILC as persons": eusilc,
        "EU-SILC as households": eusilc | {"household_id": "db030"},
    }.items():
        study = Study(sample=settings, size=1)
        sample = load(study).sample
        held_out = np.random.default_rng(seed).permutation(len(sample)) % 5 == 0
        rules = rules_for(sample.take(np.flatnonzero(~held_out)), study.generator_settings)
        broken = breaks_rules(rules, sample.take(np.flatnonzero(held_out)))
        yield {"survey": title, "rules": len(rules), "held-out share forbidden": broken.mean()}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument(
        "--peers", nargs="*", choices=["mostlyai", "sdv"], default=["mostlyai", "sdv"]
    )
    parser.add_argument("--mostlyai-epochs", type=int, default=0, help="0 is its own default")
    parser.add_argument("--sdv-epochs", type=int, default=5, help="0 is its own default")
    parser.add_argument("--cases", type=Path, default=CASES)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PARTS}:
        parser.error(f"no such part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        # The kernels are compiled once for an installation, which is no part of a run's time.
        warm_up = case_flags(options.cases / "families")
        ours("autoregressive", [*warm_up, "--epochs", 1], Path(scratch) / "warm", options)
        rows = []
        for part in options.parts or ["rich", "families"]:
            folder = Path(scratch) / part
            if part in FIGURES:
                on_case(part, folder, options)
            elif part == "rules":
                print_table(list(false_rules(options.seed)))
            else:
                title, *flags = FILES[part]
                measured = ours("autoregressive", flags, folder, options)
                persons = json.loads((folder / "run.json").read_text())["persons"]
                rows.append({"autoregressive on": title, "persons": persons} | measured)
        if rows:
            print_table(rows)


if __name__ == "__main__":
    main()
