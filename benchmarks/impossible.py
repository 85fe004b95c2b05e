"""People who cannot exist, from each generator on NIST's excerpts of the ACS.

    python -m benchmarks.impossible                         the quick presets, and 200 records
    python -m benchmarks.impossible --preset default --years 2018 2019

`impossible` is by the independent scorer. `real people barred` is the share of the other year's
records that break a rule learnt from this one.
"""

import argparse
import runpy
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import popsynth
from benchmarks.harness import SHARED, print_table
from popsynth.generators.rules import breaks_rules, rules_for
from popsynth.inputs import load
from popsynth.study import Study
from popsynth.validation.impossible import impossible_people

YEARS = 2018, 2019
METHODS = "autoregressive", "ctgan", "hybrid", "wgan"


def survey(year):
    return SHARED / f"data/surveys/nist_ma{year}.csv"


def study_of(file):
    return Study(sample={"persons": file, "weight": "PWGTP"}, size=100_000, seed=1)


def marks_for(marks, own, other):
    """A rule's marks on another sample's categories. A new number needs both neighbours marked."""
    below = own.categories.get_indexer(other.categories)
    above, is_new = below.copy(), (below < 0) & np.isfinite(other.numbers)
    rising = np.argsort(own.numbers)[: np.isfinite(own.numbers).sum()]
    places, padded = np.searchsorted(own.numbers[rising], other.numbers[is_new]), [-1, *rising, -1]
    below[is_new], above[is_new] = np.take(padded, places), np.take(padded, places + 1)
    marks = np.append(marks, False)
    return marks[below] & marks[above]


def barred(study, other):
    sample = load(study).sample

    def moved(rule):
        sides = {
            subject: marks_for(marks, sample.schema[subject[0]], other.schema[subject[0]])
            for subject, marks in rule.sides.items()
        }
        return replace(rule, sides=sides)

    return breaks_rules(map(moved, rules_for(sample, study.generator_settings)), other).mean()


def measure(year, records, options, folder):
    file, impossible = survey(year), runpy.run_path(SHARED / "tools/impossible.py")["impossible"]
    if records:
        rows = pd.read_csv(file, dtype=str, keep_default_na=False)
        file = folder / f"{year}-{records}.csv"
        rows.sample(records, random_state=options.seed).to_csv(file, index=False)
    study = study_of(file).updated(training={"preset": options.preset})
    real = barred(study, load(study_of(survey(sum(YEARS) - year))).sample)
    for method in options.methods:
        run = popsynth.synthesize(study.updated(method=method), models=folder / "models")
        yield {
            "year": str(year),
            "records": len(run.sample),
            "method": method,
            "impossible": impossible(run.persons.astype(str)),
            "breaking a rule": impossible_people(run).share,
            "real people barred": real,
        }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--preset", default="quick")
    parser.add_argument("--years", nargs="+", type=int, choices=YEARS, default=YEARS[:1])
    parser.add_argument("--records", nargs="+", type=int, default=[0, 200], help="0 is all")
    parser.add_argument("--seed", type=int, default=1, help="which records are taken")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            [
                row
                for year in options.years
                for records in options.records
                for row in measure(year, records, options, Path(scratch))
            ]
        )


if __name__ == "__main__":
    main()
