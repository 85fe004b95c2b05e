"""What the benchmarks share: the cases, the scorer, timing a command, and peers' environments."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
SHARED = Path(os.environ.get("POPSYNTH_SHARED", HERE.parents[1] / "shared")).resolve()
CASES = SHARED / "cases"
POPSYNTH = Path(sys.executable).with_name("popsynth")
POPULATIONSIM = ("populationsim==0.10.0", "pandas<3", "pyarrow<21")


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """Peak resident memory."""
    output: str


def timed(*command: object, cwd: Path | None = None, env: Mapping[str, str] = {}) -> Timing:
    """Run a whole command, which has to succeed."""
    words = list(map(str, command))
    # pip compiled the peers' bytecode, but a clone gets its own only by running.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | dict(env)
    with tempfile.TemporaryFile("w+") as log, tempfile.NamedTemporaryFile("w+") as figures:
        stopwatch = [sys.executable, "-I", HERE / "stopwatch.py", figures.name, *words]
        status = subprocess.call(stopwatch, cwd=cwd, env=env, stdout=log, stderr=log)
        log.seek(0)
        output = log.read()
        if status:
            sys.exit(f"{' '.join(words)} failed:\n{output[-3000:]}")
        seconds, cpu_seconds, megabytes = map(float, figures.read().split())
    return Timing(seconds, cpu_seconds, megabytes, output)


def case_flags(case: Path) -> list[object]:
    """The flags of `popsynth synthesize` for a benchmark case."""
    if (case / "configs").is_dir():
        return ["--populationsim", case]
    spec = json.loads((case / "case.json").read_text())
    named = [(stem, stem) for stem in ("persons", "households", "crosswalk")]
    named += [("controls", stem) for stem in spec["controls"]]
    flags = [
        x for flag, stem in named for file in case.glob(f"{stem}.*") for x in (f"--{flag}", file)
    ]
    return [*flags, *(["--size", spec["size"]] if "size" in spec else [])]


def part_of_state(folder: Path, people: int) -> Path:
    """A case in a new `folder`: the first sample areas of `state` that hold this many people."""
    case = CASES / "state"
    crosswalk = pd.read_csv(case / "crosswalk.csv", dtype=str)
    ages = pd.read_parquet(case / "age_sex.parquet").astype({"zone": str})
    sizes = ages.merge(crosswalk).groupby("puma")["count"].sum()
    zones = crosswalk[crosswalk["puma"].map(sizes.cumsum() - sizes) < people]
    folder.mkdir()
    for file in case.iterdir():
        if file.stem in ("case", "persons", "households"):
            shutil.copyfile(file, folder / file.name)
            continue
        table = pd.read_csv(file, dtype=str) if file.suffix == ".csv" else pd.read_parquet(file)
        level = table.columns[0]
        table = table[table[level].astype(str).isin(zones[level])]
        table.to_csv(folder / f"{file.stem}.csv", index=False)
    return folder


def with_noise(case: Path, folder: Path) -> Path:
    """A copy of a case in a new `folder`, with each count moved by 1 or 2, but not below 0."""
    shutil.copytree(case, folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    rng = np.random.default_rng(0)
    for name in json.loads((case / "case.json").read_text())["controls"]:
        (file,) = folder.glob(f"{name}.*")
        table = pd.read_csv(file, dtype=str) if file.suffix == ".csv" else pd.read_parquet(file)
        noise = rng.choice([-2, -1, 1, 2], len(table))
        table["count"] = np.maximum(table["count"].astype(int) + noise, 0)
        (table.to_csv if file.suffix == ".csv" else table.to_parquet)(file, index=False)
    return folder


def score(case: Path, out: Path) -> dict:
    """The figures of the independent scorer."""
    return json.loads(
        timed(sys.executable, SHARED / "tools/score.py", case, out).output.splitlines()[-1]
    )


def peer(name: str, *steps: Sequence[str]) -> Path:
    """The bin folder of a peer's own environment, made on first use by these pip commands."""
    folder = HERE / ".peers" / name
    if not (folder / ".ready").exists():
        venv.create(folder, with_pip=True)
        for step in steps:
            timed(folder / "bin/python", "-m", "pip", *step)
        (folder / ".ready").touch()
    return folder / "bin"


def populationsim() -> Path:
    """PopulationSim's command."""
    return peer("populationsim", ("install", *POPULATIONSIM)) / "populationsim"


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    """A Markdown table with a column for each key."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [
        names,
        ["---"] * len(names),
        *([_shown(row.get(n, "")) for n in names] for row in rows),
    ]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)


def _shown(value: object) -> str:
    if isinstance(value, float) and abs(value) < 100:
        return f"{value:.3g}"
    return f"{value:,.0f}" if isinstance(value, int | float) else str(value)
