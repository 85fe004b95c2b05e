"""The features as whole commands, start-up included."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.features.library import under
from benchmarks.features.region import (
    CONTROLS,
    EXISTING,
    HISTORY,
    MIGRATION,
    PLACES,
    PROJECTED_YEAR,
    QUESTION,
)
from benchmarks.features.table import Time
from benchmarks.harness import POPSYNTH, timed
from popsynth.export.formats import TITLES
from popsynth.study import Study


def time_commands(study: Study, inputs: Path, out: Path) -> Iterator[Time]:
    under("autoregressive", study).save(out / "trained.toml")
    evaluate = ["evaluate", "--table", inputs / PLACES, *_flags(MIGRATION), "--out", "migration"]
    existing = {unit: inputs / name for unit, name in EXISTING.items()}
    projecting = {"history": inputs / HISTORY, "year": PROJECTED_YEAR, "out": "projection"}
    what_if = ["forecast", "migration", "--place", "Place 0", "--set", "jobs=1"]
    commands = {
        "start: --help": ["--help"],
        "inspect": ["inspect", inputs / CONTROLS[0]],
        "synthesize": ["synthesize", "--study", inputs / "study.toml", "--out", "run"],
        "synthesize by autoregressive": ["synthesize", "--study", "trained.toml", "--out", "new"],
        "validate": ["validate", "run"],
        "compare two runs": ["compare", "run", "new"],
        "report": ["report", "run"],
        **{f"export {name}": ["export", "run", k, "--out", k] for k, name in TITLES.items()},
        "share": ["share", "run", "--allow-copies", "--out", "shared"],
        "import": ["import", *_flags(existing), "--out", "imported"],
        "estimate": ["estimate", "run", *_flags(QUESTION)],
        "projection": ["projection", *_flags(projecting)],
        "scenario: grow every zone": ["scenario", "run", "--grow", "*=10%", "--out", "grown"],
        "migration: train and test": ["migration", *evaluate],
        "migration: what-if": ["migration", *what_if],
    }
    for feature, words in commands.items():
        timing = timed(POPSYNTH, *words, cwd=out)
        yield Time(feature, timing.seconds, timing.cpu_seconds)


def _flags(values: Mapping[str, object]) -> list[object]:
    return [word for name, value in values.items() for word in (f"--{name}", value)]
