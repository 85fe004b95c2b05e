"""Migration forecasts beside the naive ones and the paper's, and what leakage does to a score.

python -m benchmarks.migration [counties] [towns] [shuffled] [untouched] [paper] [leakage]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import POPSYNTH, SHARED, print_table, timed
from popsynth.generators.sdv.process import sdv_process
from popsynth.migration import whatif
from popsynth.migration.evaluation import Evaluation
from popsynth.migration.features import own_features
from popsynth.migration.paper.augment import Augmented, augment
from popsynth.migration.paper.experiment import PaperModels
from popsynth.migration.paper.training_sets import training_set
from popsynth.migration.reading import read_panel
from popsynth.migration.scores import sign_auc
from popsynth.migration.settings import Settings
from popsynth.progress import Progress

DATA = SHARED / "data/migration"
TOWNS = Settings(
    table=DATA / "small_towns_natural_units.csv", place="town", year="year", target="saldo"
)
CITIES = ["--auxiliary", DATA / "large_cities_natural_units.csv"]
CITIES += ["--auxiliary-target", "saldo_next_year"]
# They are calendar years, which overlap the first half of the target's year.
OVERLAPPING = ["labor_force", "unemployment_rate", "employment_growth_pct"]
SHOWN = ["model", "split", "mae", "weighted_mae", "difference_low", "difference_high"]
SHOWN += ["auc", "f1", "coverage", "skill"]
ROW_FOLDS = 5


def evaluated(title, settings, out, *flags):
    columns = [x for r in ("place", "year", "target") for x in (f"--{r}", getattr(settings, r))]
    command = [POPSYNTH, "migration", "evaluate", "--table", settings.table, *columns]
    timing = timed(*command, *flags, "--out", out)
    print(
        f"{title}: {timing.seconds:.0f} s, {timing.cpu_seconds:.0f} CPU s, "
        f"{timing.megabytes:.0f} MB\n"
    )
    evaluation = Evaluation.open(out)
    show(evaluation.scores[SHOWN].astype({"skill": str}))
    return evaluation


def show(table):
    print_table([row.dropna().to_dict() for _, row in table.iterrows()])


def small_counties(title, folder, change=lambda rows: rows):
    rows = pd.read_csv(DATA / "us_county_migration.csv", dtype={"fips": str})
    table = folder / "counties.csv"
    change(rows[rows["population"] < 50_000]).drop(columns=OVERLAPPING).to_csv(table, index=False)
    settings = Settings(table=table, place="fips", year="year", target="net_migration_next_year")
    return evaluated(title, settings, folder / "out", "--current", "net_migration")


def counties(folder, _):
    evaluation = small_counties("US counties under 50,000", folder)
    seconds = []
    for row in list(whatif.upcoming_rows(evaluation))[:20]:
        began = time.perf_counter()
        whatif.what_if(evaluation, row, {"birth_rate": 12})
        seconds.append(time.perf_counter() - began)
    print(f"A what-if: median {statistics.median(seconds):.3f} s; the first, which loads XGBoost,")
    print(f"{seconds[0]:.2f} s\n")


def shuffled(folder, _):
    def shuffle(rows):
        target = np.random.default_rng(0).permutation(rows["net_migration_next_year"])
        return rows.assign(net_migration_next_year=target)

    small_counties("US counties, target shuffled", folder, shuffle)


def untouched(folder, _):
    """Colorado's counties, which no constant was set on.

    Net migration is taken as the yearly change in the cohorts under 60, of whom few die.
    """
    rows = pd.read_parquet(SHARED / "data/panels/colorado_counties.parquet")
    ages = rows.pivot_table("count", ["zone", "year"], "age", "sum")
    moved = ages.loc[:, 1:60].sum(axis=1) - ages.loc[:, :59].sum(axis=1).groupby("zone").shift()
    table = pd.DataFrame({"population": ages.sum(axis=1), "moved": moved}).dropna()
    table.to_csv(file := folder / "colorado.csv")
    settings = Settings(table=file, place="zone", year="year", target="moved")
    evaluated("Colorado's counties", settings, folder / "out", "--current", "moved")


def towns(folder, _):
    evaluated("Small towns, with the cities as auxiliary", TOWNS, folder / "out", *CITIES)


def paper(folder, options):
    effort = ["--epochs", options.epochs, "--trials", options.trials, "--folds", options.folds]
    title = f"Small towns, the paper's pipeline ({' '.join(map(str, effort))})"
    evaluation = evaluated(title, TOWNS, folder / "out", *CITIES, "--paper", *effort)
    show(evaluation.synthetic_quality.filter(regex="^(?!ks:)").astype({"used": str}))


def leakage(_, options):
    """Random 8:2 splits of the rows, with TVAE fitted on the training rows or on all of them."""
    settings = TOWNS.model_copy(update={"trials": options.trials})
    panel = read_panel(settings)
    features, target = own_features(panel)[panel.scored], panel.rows["target"][panel.scored]
    folds = np.random.default_rng(0).permutation(len(target)) % ROW_FOLDS
    forecasts = {}
    with sdv_process() as sdv:
        models = PaperModels(settings, sdv, Progress())

        def augmented(rows):
            effort = {"epochs": options.leakage_epochs, "seed": 0, "progress": Progress()}
            return augment(rows, sdv, generators=("tvae",), **effort)

        everything = training_set(features, target)
        leaked = augmented(everything)
        for fold in range(ROW_FOLDS):
            test = folds == fold
            rows = training_set(features[~test], target[~test])
            # The test rows reach the models through the generator alone.
            parts = (leaked.direction, leaked.amount)
            mixed = [pd.concat([rows, part.iloc[len(everything) :]]) for part in parts]
            sets = {"training rows": augmented(rows), "all rows": Augmented(*mixed, leaked.quality)}
            for seen, data in sets.items():
                fitted = models.on_synthetic(data)
                for name, model in (("sign", fitted["synthetic"]), ("forest", fitted["corrected"])):
                    column = forecasts.setdefault((seen, name), np.zeros(len(target)))
                    column[test] = model[name].predict(features[test])
    population = panel.rows["population"][panel.scored]
    results = []
    for seen in sets:
        errors = (forecasts[seen, "forest"] - target).abs()
        results.append(
            {
                "generator fitted on": seen,
                "sign AUC": sign_auc(target.to_numpy(), forecasts[seen, "sign"]),
                "MAE": errors.mean(),
                "weighted MAE": np.average(errors, weights=population),
                "MAE without the outliers": errors[everything.index].mean(),
            }
        )
    print(f"Random row splits, TVAE for {options.leakage_epochs} epochs, sign-corrected forest\n")
    print_table(results)


PARTS = {part.__name__: part for part in (counties, towns, shuffled, untouched, paper, leakage)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["counties", "towns"], help=", ".join(PARTS))
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--leakage-epochs", type=int, default=600)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--folds", type=int, default=3)
    options = parser.parse_args()
    for name in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch), options)
