"""How often a trained method repeats an amount that one respondent alone reported.

    python -m benchmarks.rare_amounts [METHOD ...]      about half a minute for autoregressive

A model learns from a random half of a survey. The other half's amounts show what chance gives.
"Own" counts the values that occur once in their half, and "only" those once in the whole survey.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

import popsynth
from benchmarks.harness import SHARED, print_table
from popsynth.errors import InputWarning


def repeats(half, other, made):
    """The percentages of a half's unique values that were made."""
    counts = half.value_counts()
    own = counts.index[counts == 1]
    return [100 * some.isin(made).mean() for some in (own, own.difference(other))]


def measured(method, options):
    survey = pd.read_csv(options.survey, dtype=str, keep_default_na=False)
    trains = np.random.default_rng(options.seed).permutation(len(survey)) % 2 == 0
    weights = survey[options.weight].astype(float)
    run = popsynth.synthesize(
        persons=survey[trains],
        weight=options.weight,
        size=min(round(weights.sum()), 1_000_000),
        method=method,
        seed=options.seed,
        training={"preset": options.preset},
        models=options.models,
    )
    for name in options.amounts:
        real = pd.to_numeric(survey[name], errors="coerce")
        made = pd.to_numeric(run.persons[name].astype(object), errors="coerce").dropna()
        seen, held_out = real[trains].dropna(), real[~trains].dropna()
        row = {"method": method, "amount": name}
        for kind, ours, chance in zip(
            ("own", "only"),
            repeats(seen, held_out, made),
            repeats(held_out, seen, made),
            strict=True,
        ):
            row |= {f"{kind}, trained on, %": ours, f"{kind}, held out, %": chance}
        weighted = seen.sample(200_000, replace=True, weights=weights, random_state=0)
        yield row | {
            "KS to the sample": ks_2samp(made, weighted).statistic,
            "mean over the sample's": made.mean() / np.average(seen, weights=weights[seen.index]),
        }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("methods", nargs="*", default=["resample", "autoregressive"])
    parser.add_argument("--survey", type=Path, default=SHARED / "data/surveys/nist_ma2019.csv")
    parser.add_argument("--weight", default="PWGTP")
    parser.add_argument("--amounts", nargs="+", default=["PINCP"])
    parser.add_argument("--preset", default="default")
    parser.add_argument("--models", type=Path, help="a folder in which models are kept")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    print_table([row for method in options.methods for row in measured(method, options)])


if __name__ == "__main__":
    main()
