"""Feeds damaged input to our own parsers, under a cap on memory and on time.

    python -m tests.faults.fuzz [CASES] [SEED] [TARGET ...]

It prints each input that brought anything but a result or an `InputError`, and then exits 1.
"""

import io
import random
import re
import resource
import signal
import sys
import traceback
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from popsynth import inputs
from popsynth.core import expressions
from popsynth.core.ranges import parse_ranges
from popsynth.errors import InputError
from popsynth.export.downloads import make_bundle, open_bundle
from popsynth.files import scratch
from popsynth.pipeline import synthesize
from popsynth.populationsim.project import read_project
from popsynth.scenarios.baseline import Baseline
from popsynth.scenarios.preview import preview
from popsynth.study import Study
from popsynth.study.scenario import Scenario
from popsynth.tables.read import read_table
from tests.faults.village import FILES, STUDY, write_village
from tests.populationsim.projects import write_project

MAX_BYTES = 2**31
MAX_CPU_SECONDS = 10
MAX_RUN = 100_000
TOKEN = re.compile(r"\w+|\s+|.")
ODD = [
    *("", "0", "-1", "0.5", "1e308", "1e999", "nan", "inf", "9" * 30, "9" * 5000, "true", "null"),
    *("\n", "\0", "\ufeff", "é", "²", "Total", "zone", "count", "../x", "/", "*a", "&a", "!!"),
    *("[]", "{}", '""', "[" * 2000, "(" * 2000, "-" * 2000, " " * 20_000, "1-" * 5000, "x" * 300),
    *("9**9**9", "not " * 500, "1," * 20_000, *",;\t\"'#:=.+-<>[]{}()\\%"),
]
NUMBERS = [0, -1, 1, 0.5, 1e-320, 1e308, 2**63, 10**30, float("inf"), float("nan")]
WORDS = ["", "AGE", "SEX", "CARS", "zone", "district", "count", "weight", "household_id", "cars"]
WORDS += ["people", "persons", "households", "AGE > 99", "CARS == 0", "\0", "x" * 300]
OFFICE_TABLE = """Table 1: People by age and sex (simulated)
,Male,,,Female,,
Zone,Total,0 to 17 years,18 years and over,Total,0 to 17 years,18 years and over
01,5,1,4,"1,006",6,"1,000"
02,7,..,5,4,-,4
Total,12,3,9,"1,010",6,"1,004"
Source: simulated
"""
SCENARIO = """new_zones = [{ name = "New", like = "01" }]
levers = [
  { kind = "grow", zones = ["01"], percent = 10 },
  { kind = "grow", zones = ["02"], number = 2 },
  { kind = "development", zones = ["New"], households = 4, mix = { CARS = { "0" = 50 } } },
  { kind = "share", attribute = "AGE", categories = ["65+"], percent = 30 },
  { kind = "pin", attribute = "SEX" },
]
"""
LABELS = ["0-17", "Under 5 years", "$25,000 to $49,999", "65+", "<= 1.5k", "3 or more", "AGE_5_9"]
CONDITIONS = ["(households.AGE > 0) & (AGE < np.inf)", "~SEX.isin(['f']) or AGE * 2 in (1, 2)"]


def mutated(text, rng):
    """The text with a few of its words, marks or lines dropped, doubled or replaced."""
    for _ in range(rng.choice([1, 1, 2, 4])):
        parts = text.splitlines(True) if rng.random() < 0.2 else TOKEN.findall(text)
        if parts:
            at = rng.randrange(len(parts))
            new = rng.choice(rng.choice([ODD, ODD, parts]))
            if parts[at].isdigit() and rng.random() < 0.7:
                parts[at] = str(rng.choice(NUMBERS))
                return "".join(parts)
            parts[at] = rng.choice([new, new, new + parts[at], parts[at] * 2])
        text = "".join(parts)
    return text


def run_if_small(study, folder):
    if sum(np.nansum(table.targets) for table in inputs.load(study).controls) < MAX_RUN:
        synthesize(study, folder / "out")


def table(rng, folder, show):
    write_village(folder)
    name, text = rng.choice([*FILES.items(), *[("people.csv", OFFICE_TABLE)] * 3])
    (folder / name).write_text(show(mutated(text, rng)))
    run_if_small(Study.load(folder / "study.toml"), folder)


def ranges(rng, folder, show):
    parse_ranges([show(mutated(rng.choice(LABELS), rng)), *rng.sample(LABELS, 2)])


def expression(rng, folder, show):
    write_village(folder)
    frame = read_table(folder / "persons.csv").frame
    expressions.evaluate(show(mutated(rng.choice(CONDITIONS), rng)), frame)


def study(rng, folder, show):
    write_village(folder)
    (folder / "study.toml").write_text(show(mutated(STUDY, rng)))
    run_if_small(Study.load(folder / "study.toml", confined=True), folder)


def setting(rng, folder, show):
    """Well-formed TOML that gives a real key an odd value."""
    settings = write_village(folder).model_dump()
    for _ in range(rng.choice([1, 1, 2])):
        sections = [settings[name] for name in ("sample", "geography", "allocation", "preparation")]
        section = rng.choice([settings, *sections, *settings["controls"]])
        key = rng.choice([key for key in section if not isinstance(section[key], Path)])
        word, number = rng.choice(WORDS), rng.choice(NUMBERS)
        values = [word, number, True, [], [word, rng.choice(WORDS)], {word: rng.choice(WORDS)}]
        values += [{word: [number, 1]}, {word: [word]}, {word: {"a": [word]}}, {word: {"of": word}}]
        for value in rng.sample(values, len(values)):
            before, section[key] = section[key], value
            with suppress(InputError):
                Study.checked(settings)
                show((key, value))
                break
            section[key] = before
    run_if_small(Study.checked(settings), folder)


def bundle(rng, folder, show):
    packed = make_bundle(write_village(folder))
    if rng.random() < 0.5:
        damaged = bytearray(packed)
        for _ in range(3):
            damaged[show(rng.randrange(len(packed)))] = rng.choice([0, 12, 14, 99, 128, 255])
        archive = io.BytesIO(damaged)
    else:
        with zipfile.ZipFile(archive := io.BytesIO(packed), "a") as more:
            more.writestr(show(mutated("a/inputs/people.csv", rng))[:9000] or "a", "1")
            more.writestr("a/inputs/people.csv/more", "1")
    open_bundle(archive, "bundle.zip", folder / "opened")


def project(rng, folder, show):
    root = write_project(folder / "project")
    names = ["configs/settings.yaml", "configs/controls.csv"] * 2
    file = root / rng.choice([*names, "data/taz.csv", "data/crosswalk.csv"])
    file.write_text(show(mutated(file.read_text(), rng)))
    run_if_small(read_project(root, folder / "made"), folder)


def scenario(rng, folder, show):
    run = synthesize(write_village(folder), folder / "out")
    (folder / "scenario.toml").write_text(show(mutated(SCENARIO, rng)))
    preview(Baseline.of(run), Scenario.load(folder / "scenario.toml", confined=True))


TARGETS = {
    target.__name__: target
    for target in (table, ranges, expression, study, setting, bundle, project, scenario)
}


def failure(target, seed):
    """What went wrong with one case, or None."""
    shown = []
    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
    try:
        with scratch() as folder:
            TARGETS[target](random.Random(seed), folder, lambda x: shown.append(x) or x)
    except InputError:
        pass
    except (Exception, KeyboardInterrupt):  # noqa: BLE001
        found = f"{target} {seed}: {shown!r}\n{traceback.format_exc(-3)}"
        return re.sub(r"(.{1,4}?)\1{20,}", r"\1\1\1...", found)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return None


def main(cases=100, first=0, *targets):
    with scratch() as folder:
        synthesize(write_village(folder), folder / "out")  # compiles, which no case should pay for
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    warnings.filterwarnings("error", "invalid value", RuntimeWarning)  # a NaN in the making
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    seeds = range(int(first), int(first) + int(cases))
    failures = [found for t in targets or TARGETS for seed in seeds if (found := failure(t, seed))]
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
