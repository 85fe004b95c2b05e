"""How long each view of the Validate page takes in Chromium, or the self-rated-health test.

views:  from the click until the view is drawn, on `travel` with its zonal table as reference and
        on the first sample areas of `state` that hold 8 million people, against its sample.
        Both have a grid of simulated shapes.
health: the EU-SILC paper's test on NHANES adults. WGAN-GP is trained on a sample balanced in each
        of the paper's two ways, and its shares of self-rated health are set against the weighted
        original's and against those of the rows that it was trained on.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from playwright.sync_api import sync_playwright

from benchmarks.features.stopwatch import Stopwatch
from benchmarks.harness import CASES, SHARED, part_of_state, print_table
from popsynth.core.metrics.agreement import agreement
from popsynth.generators.methods import method_named
from popsynth.generators.store import load_or_train
from popsynth.generators.training_rows import training_rows
from popsynth.inputs.binding import top_up_table
from popsynth.pipeline import synthesize
from popsynth.progress import Progress
from popsynth.study import Study
from popsynth.validation import Validation
from popsynth.validation.comparison import Comparison
from popsynth.validation.reference import Reference
from tests.browser.driver import Dashboard, Server
from tests.validation.town import with_run, write_squares

VIEWS = ["Attributes", "Zones", "Joints", "Agreement", "Map", "Fairness"]
HEALTH, KEYS = "HealthGen", ["Gender", "Age", "Education"]
RATINGS = ["Excellent", "Vgood", "Good", "Fair", "Poor"]
OTHERS = ["Race1", "MaritalStatus", "HHIncome", "HomeOwn", "Work", "BMI_WHO", "Diabetes"]
OTHERS += ["Depressed", "SleepTrouble", "PhysActive", "Smoke100"]


def travel(folder: Path) -> Study:
    case = CASES / "travel"
    zones = pd.read_csv(case / "age_sex.csv", dtype=str)["zone"].unique()
    return Study().updated(
        sample={"persons": case / "persons.csv"},
        controls=[{"file": case / "age_sex.csv"}],
        geography={"shapes": write_squares(folder / "travel.geojson", zones)},
        references=[{"file": case / "actual_age_sex_work.csv"}],
    )


def state_study(folder: Path, people: int) -> Study:
    """Part of `state`, with simulated shapes."""
    case = part_of_state(folder / "state", people)
    zones = pd.read_csv(case / "crosswalk.csv", dtype=str)["zone"]
    tables = ("size", "income", "tenure", "work", "age_sex")
    return Study().updated(
        sample={"persons": case / "persons.parquet", "households": case / "households.csv"},
        controls=[{"file": case / f"{name}.csv"} for name in tables],
        geography={
            "crosswalk": case / "crosswalk.csv",
            "shapes": write_squares(case / "zones.geojson", zones),
        },
        output_format="parquet",
    )


def view_times(app: Dashboard, study: Study) -> dict[str, object]:
    app.open("Results", with_run(app, study))
    watch = Stopwatch(app)
    times = {"Verdict": watch.visit("Validate")} | {v: watch.view("Validate", v) for v in VIEWS}
    return {f"{view} (s)": f"{time.seconds:.2f}" for view, time in times.items()}


def views(folder: Path, people: int) -> None:
    with Server(folder) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with Dashboard(server, browser) as app:
            # A run is new to the server each time; only the first also pays for loading libraries.
            studies = {
                "travel, in a fresh server": travel(folder),
                "travel": travel(folder),
                f"state, {people:,} persons or just over": state_study(folder, people),
            }
            print_table([{"run": name} | view_times(app, each) for name, each in studies.items()])


def nhanes_adults(folder: Path) -> Study:
    """The outside marginals are the survey's own weighted totals, so only the method differs."""
    survey = pd.read_csv(
        SHARED / "data/surveys/NHANESraw.csv",
        low_memory=False,
        keep_default_na=False,
        na_values=["NA", ""],
    )
    survey = survey[survey["Age"] >= 20].dropna(subset=[HEALTH, *KEYS])
    survey["Age"] = pd.cut(survey["Age"], [19, 39, 59, 99], labels=["20-39", "40-59", "60+"])
    survey["weight"] = survey["WTINT2YR"] / 2
    survey[[HEALTH, *KEYS, *OTHERS, "weight"]].to_csv(folder / "adults.csv", index=False)
    thousands = survey.groupby(KEYS, observed=True)["weight"].sum() / 1000
    thousands.round().astype(int).rename("count").to_csv(folder / "keys.csv")
    return Study().updated(sample={"persons": folder / "adults.csv"}, size=300_000, method="wgan")


def health_rows(study: Study, folder: Path) -> list[dict[str, object]]:
    training, models, progress = study.training, folder / "models", Progress()
    run = synthesize(study, folder / "run", models=models)
    top_up = top_up_table(training.marginals, run.sample) if training.marginals else None
    rows = training_rows(
        run.sample,
        training,
        top_up,
        lambda: load_or_train(
            method_named("wgan"), run.sample, study.generator_settings, models, progress
        ),
        progress,
    )
    validation = Validation(run)
    references = {
        "weighted original": validation.against("sample"),
        "training rows": Comparison(run, Reference("Training rows", "survey", rows), "persons"),
    }
    keyed, found = validation.fairness().within(HEALTH, KEYS), []
    for name, comparison in references.items():
        shares = comparison.shares(HEALTH).loc[RATINGS]
        columns = [comparison.attributes.index(each) for each in (*KEYS, HEALTH)]
        sides = comparison.actual, comparison.synthetic
        cells = agreement(*(side.joint(columns).ravel() / side.total for side in sides))
        found.append(
            {"preset": training.preset, "balancing": training.balancing, "against": name}
            | {
                rating: f"{ratio:.2f}"
                for rating, ratio in (shares["synthetic"] / shares["actual"]).items()
            }
            | {"R² within keys": cells.r_squared}
        )
    found[0]["flagged within keys"] = f"{keyed.flagged} of {len(keyed.cells)}"
    return found


def health(folder: Path, presets: list[str], epochs: int | None) -> None:
    study, rows = nhanes_adults(folder), []
    for preset in presets:
        for balancing, marginals in (("duplicate", None), ("top-up", folder / "keys.csv")):
            training = {
                "preset": preset,
                "epochs": epochs,
                "balancing": balancing,
                "marginals": marginals,
            }
            rows += health_rows(study.updated(training=training), folder)
    print("Synthetic share of each rating over the reference's share.\n")
    print_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", nargs="?", choices=["views", "health"], default="views")
    parser.add_argument("--people", type=int, default=8_000_000, help="in the part of `state`")
    parser.add_argument("--presets", nargs="+", default=["paper", "default"])
    parser.add_argument("--epochs", type=int)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        if arguments.part == "views":
            views(Path(folder), arguments.people)
        else:
            health(Path(folder), arguments.presets, arguments.epochs)


if __name__ == "__main__":
    main()
