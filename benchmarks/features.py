"""Each feature's seconds through the library, the command line and the pages, at three sizes.

The inputs are the first sample areas of `state` that hold each number of people. A command's time
includes start-up, and a page's is that of its first visit with the run.
"""

import argparse
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright

from benchmarks.harness import POPSYNTH, print_table, timed
from benchmarks.pages import visit
from benchmarks.validation import part_of_state
from popsynth.export.formats import TITLES, export
from popsynth.inputs import check
from popsynth.pipeline import synthesize
from popsynth.report import write_report
from popsynth.run import Run
from popsynth.scenarios.apply import apply_scenario
from popsynth.study import Study
from popsynth.study.scenario import Scenario
from tests.browser.driver import PATIENCE, Dashboard, Server
from tests.validation.town import with_run

PAGES = ["Home", "Sample", "Controls", "Synthesize", "Results", "Validate", "Compare", "Scenarios"]


def clocked(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def in_library(study: Study, folder: Path) -> dict[str, float]:
    run, growth = folder / "run", Scenario(levers=[{"kind": "grow", "percent": 10}])
    features = {
        "check the inputs": partial(check, study),
        "synthesize": partial(synthesize, study, run),
        "report": lambda: write_report(Run.open(run)),
        "grow every zone": lambda: apply_scenario(Run.open(run), growth, folder / "grown"),
    }
    for kind, title in TITLES.items():
        features[f"export {title}"] = lambda kind=kind: export(Run.open(run), kind, folder / kind)
    return {name: clocked(work) for name, work in features.items()}


def on_command_line(study: Study, folder: Path) -> dict[str, float]:
    run = folder / "run"
    study.save(folder / "study.toml")
    commands = {
        "inspect": ("inspect", study.controls[-1].file),
        "synthesize": ("synthesize", "--study", folder / "study.toml", "--out", run),
        "validate": ("validate", run),
        "report": ("report", run),
        "grow every zone": ("scenario", run, "--grow", "*=10%", "--out", folder / "grown"),
    }
    for kind, title in TITLES.items():
        commands[f"export {title}"] = ("export", run, kind, "--out", folder / kind)
    return {name: timed(POPSYNTH, *words).seconds for name, words in commands.items()}


def on_pages(app: Dashboard, study: Study, _: Path) -> dict[str, float]:
    app.open("Migration", with_run(app, study))
    seconds = {title: times[0] for title, times in visit(app, PAGES, 1).items()}
    app.go("Results")
    seconds["download as Parquet"] = clocked(partial(app.download, "Population as Parquet"))
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[100_000, 400_000, 4_000_000])
    sizes = parser.parse_args().people
    expect.set_options(timeout=PATIENCE * 1000)
    rows: dict[tuple[str, str], dict[str, object]] = {}
    with TemporaryDirectory() as scratch, Server(scratch) as server, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        with Dashboard(server, browser) as app:
            ways = {
                "library": in_library,
                "command line": on_command_line,
                "pages": partial(on_pages, app),
            }
            # The first round only loads libraries and fills the cache of compiled code.
            for number, people in enumerate([sizes[0], *sizes]):
                (folder := Path(scratch) / str(number)).mkdir()
                study = part_of_state(folder, people)
                found = {way: measure(study, folder / way) for way, measure in ways.items()}
                heading = f"{Run.open(folder / 'library/run').record.persons:,} persons"
                shutil.rmtree(folder)
                for way, seconds in found.items() if number else ():
                    for name, value in seconds.items():
                        row = rows.setdefault((way, name), {"through": way, "feature": name})
                        row[heading] = f"{value:.2f}"
    print_table(list(rows.values()))


if __name__ == "__main__":
    main()
