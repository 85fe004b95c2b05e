"""Disclosure risk by popsynth's measures and by Anonymeter's attacks, on the same populations.

Each is made from half of a NIST excerpt, and the other half is held out. Beside the methods there
are populations whose answer is known: an independent draw, and mixes of it with copied respondents.
"""

import argparse
import json
import tempfile
import time
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import popsynth
from benchmarks.harness import HERE, SHARED, peer, print_table, timed
from popsynth.core.pool import Pool
from popsynth.validation.disclosure import Measures, assess, exposure_of

ATTRIBUTES = [
    "PUMA",
    "AGEP",
    "SEX",
    "MSP",
    "RAC1P",
    "OWN_RENT",
    "INDP_CAT",
    "EDU",
    "PINCP",
    "POVPIP",
]
NUMBERS = ["AGEP", "PINCP", "POVPIP"]
SIZE = 20_000


def populations(survey: Path, methods: list[str], seed: int):
    sample = {
        "persons": pd.read_csv(survey, dtype=str)[ATTRIBUTES].replace("N", ""),
        "weight": "",
        "every_attribute": True,
    }
    study = popsynth.Study(sample=sample, size=SIZE, seed=seed, preparation={"hold_out": 0.5})
    copied = exposure_of(run := popsynth.synthesize(study), run)
    yield "resample", copied
    for method in methods:
        run = popsynth.synthesize(study, method=method, training={"preset": "quick", "seed": seed})
        yield method, exposure_of(run, run)
    # Next year's or last year's respondents are other people from the same places.
    other = next(own for own in survey.parent.glob("nist_*.csv") if own != survey)
    others = pd.read_csv(other, dtype=str)[ATTRIBUTES].replace("N", "")
    used = rows_of(copied.respondents.take(np.flatnonzero(~copied.is_held_out)))
    for share in (0, 0.15, 0.5):
        mixed = pd.concat([others, used.sample(frac=share, random_state=seed)])
        name = f"independent draw and {share:.0%} of respondents" if share else "independent draw"
        yield name, replace(copied, made=Pool.of_persons(mixed.astype("category")))


def rows_of(pool: Pool, copies=None) -> pd.DataFrame:
    rows = pool.persons.astype(str)
    return rows if copies is None else rows.loc[rows.index.repeat(copies.astype(int))]


def anonymeter(python: Path, exposures: dict, folder: Path, seed: int) -> list[dict]:
    first = next(iter(exposures.values()))
    real = rows_of(first.respondents)
    tables = [real[~first.is_held_out], real[first.is_held_out]]
    tables += [rows_of(own.made, own.made.weights) for own in exposures.values()]
    files = [folder / f"{number}.csv" for number in range(len(tables))]
    for table, file in zip(tables, files, strict=True):
        table.to_csv(file, index=False)
    output = timed(python, HERE / "disclosure_peer.py", seed, ",".join(NUMBERS), *files).output
    return json.loads(output.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--survey", type=Path, default=SHARED / "data/surveys/nist_ma2019.csv")
    parser.add_argument("--methods", nargs="*", default=["autoregressive", "ctgan"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--peer", type=Path, help="the bin folder of an environment with Anonymeter"
    )
    options = parser.parse_args()
    python = (options.peer or peer("anonymeter", ("install", "anonymeter==1.1.0"))) / "python"
    exposures = dict(populations(options.survey, options.methods, options.seed))
    with tempfile.TemporaryDirectory() as folder:
        attacks = anonymeter(python, exposures, Path(folder), options.seed)
    rows, ours, theirs = [], [], []
    for (name, exposure), risks in zip(exposures.items(), attacks, strict=True):
        began = time.process_time()
        risk = assess(Measures(exposure), "EDU")
        amounts = next(own for own in risk.measures if "amounts" in own.name)
        ours.append((risk.points, risk.worst.margin))
        theirs.append(max(risks.values()))
        rows.append(
            {"population": name, "finding": risk.finding, "risk": round(risk.points, 1)}
            | {"rare amounts": round(amounts.excess, 1), "CPU s": time.process_time() - began}
            | {f"Anonymeter: {attack}": round(own[0], 1) for attack, own in risks.items()}
        )
    print_table(rows)
    gaps = [
        [(side[a][0] - side[b][0], side[a][1] + side[b][1]) for side in (ours, theirs)]
        for a, b in combinations(range(len(rows)), 2)
    ]
    apart = [pair for pair in gaps if any(abs(gap) > margin for gap, margin in pair)]
    alike = sum(one[0] * other[0] > 0 for one, other in apart)
    print(f"Of {len(apart)} pairs that either tells apart, both put {alike} in the same order.")
    rho = spearmanr([own[0] for own in ours], [own[0] for own in theirs]).statistic
    print(f"Spearman's correlation of the largest risks, with ties in chance: {rho:.2f}")


if __name__ == "__main__":
    main()
