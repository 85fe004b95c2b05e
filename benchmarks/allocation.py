"""Whole `resample` commands beside PopulationSim: python -m benchmarks.allocation [PART]..."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.harness import (
    CASES,
    POPSYNTH,
    SHARED,
    Timing,
    case_flags,
    part_of_state,
    populationsim,
    print_table,
    score,
    timed,
    with_noise,
)

CONVERTER = (sys.executable, SHARED / "tools/as_populationsim.py")
PEER_AREAS = 2


def ours(case: Path, out: Path, *flags: object) -> Timing:
    return timed(POPSYNTH, "synthesize", *case_flags(case), "--seed", 1, "--out", out, *flags)


def peer(project: Path) -> Timing:
    (project / "output").mkdir(exist_ok=True)
    return timed(populationsim(), "-c", "configs", "-d", "data", "-o", "output", cwd=project)


def row(case: str, program: str, timing: Timing, figures: dict, *names: str) -> dict:
    measured = {"seconds": timing.seconds, "peak MB": timing.megabytes}
    return {"case": case, "program": program} | measured | {name: figures[name] for name in names}


def compared(mine: dict, theirs: dict) -> list[dict]:
    return [mine | {"times as fast": theirs["seconds"] / mine["seconds"]}, theirs]


def beside(case: Path, work: Path, timings: tuple[Timing, Timing], *names: str) -> list[dict]:
    """Both programs' rows, from the folders in `work` that are named after them."""
    programs = zip(("popsynth", "PopulationSim"), timings, strict=True)
    return compared(*(row(case.name, p, t, score(case, work / p), *names) for p, t in programs))


def travel(work: Path) -> list[dict]:
    case = CASES / "travel"
    timing = ours(case, work / "out")
    return [
        row("travel", "popsynth", timing, score(case, work / "out"), "control_error", "srmse_3")
    ]


def families(work: Path) -> list[dict]:
    case, project = CASES / "families", work / "project"
    timed(*CONVERTER, "write", case, project)
    timings = ours(case, work / "popsynth"), peer(project)
    timed(*CONVERTER, "collect", project, work / "PopulationSim")
    names = "control_error", "srmse_3", "household_srmse_2", "wrong_size_households"
    return beside(case, work, timings, *names)


def calm(work: Path) -> list[dict]:
    case, project = CASES / "calm", work / "project"
    for folder in ("configs", "data"):
        shutil.copytree(case / folder, project / folder, copy_function=shutil.copyfile)
    timings = ours(case, work / "popsynth"), peer(project)

    (work / "PopulationSim").mkdir()
    drawn = pd.read_csv(project / "output/final_expanded_household_ids.csv")
    drawn = drawn.rename(columns={"hh_id": "sample_id"}).assign(household_id=drawn.index + 1)
    drawn.to_csv(work / "PopulationSim/households.csv", index=False)
    shutil.copyfile(project / "output/synthetic_persons.csv", work / "PopulationSim/persons.csv")
    names = "control_error", "control_error_TAZ", "households", "distinct_sample_households"
    return beside(case, work, timings, *names)


def state(work: Path) -> list[dict]:
    """PopulationSim runs two of the areas, and its time is scaled up to all of them."""
    case, tenth = CASES / "state", part_of_state(work / "tenth", 1_900_000)
    crosswalk = pd.read_csv(case / "crosswalk.csv", dtype=str)
    small = ours(tenth, work / "small", "--format", "parquet")
    whole = ours(case, work / "out", "--format", "parquet")
    timed(*CONVERTER, "write", case, work / "project", PEER_AREAS)
    part = peer(work / "project")
    scaled = part._replace(seconds=part.seconds * crosswalk.puma.nunique() / PEER_AREAS)
    names = "control_error", "control_total", "area_tvc", "persons"
    return [
        *compared(
            row("state", "popsynth", whole, score(case, work / "out"), *names),
            row("state", f"PopulationSim, scaled up from {PEER_AREAS} areas", scaled, {}),
        ),
        row("a tenth of its people", "popsynth", small, {}),
    ]


def small_zones(name: str, case: Path, work: Path) -> dict:
    timing = ours(case, work / name)
    figures = score(case, work / name)
    found = row(name, "popsynth", timing, figures, "control_error", "effective_donors")
    return found | {"CPU seconds": timing.cpu_seconds}


def as_long_as(first: dict, other: dict) -> list[dict]:
    return [first, other | {"times as long": other["seconds"] / first["seconds"]}]


def blocks(work: Path) -> list[dict]:
    """With its own controls, with noise on every cell, and stopped halfway by Ctrl-C."""
    case = CASES / "blocks"
    clean = small_zones("blocks", case, work)
    noisy = small_zones("blocks with noise", with_noise(case, work / "noisy"), work)
    command = map(str, [POPSYNTH, "synthesize", *case_flags(case), "--out", work / "stopped"])
    with subprocess.Popen(
        list(command), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        time.sleep(clean["seconds"] / 2)
        began = time.perf_counter()
        process.send_signal(signal.SIGINT)
    stopped = {"case": "blocks, from Ctrl-C to exit", "seconds": time.perf_counter() - began}
    return [*as_long_as(clean, noisy), stopped]


def metro(work: Path) -> list[dict]:
    return as_long_as(*(small_zones(name, CASES / name, work) for name in ("blocks", "metro")))


def one_core(work: Path) -> list[dict]:
    """`metro` again, held to one core. Its figures but for the time must be the same."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        return [small_zones("metro on one core", CASES / "metro", work)]
    finally:
        os.sched_setaffinity(0, cores)


PARTS = {part.__name__: part for part in (travel, families, calm, state, blocks, metro, one_core)}

if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for name in ("families", "calm"):  # between them, they compile every kernel
            ours(CASES / name, Path(scratch) / f"warm {name}")
        for name in sys.argv[1:] or PARTS:
            (Path(scratch) / name).mkdir()
            print_table(PARTS[name](Path(scratch) / name))
