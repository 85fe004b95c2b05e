"""Anonymeter's three attacks: `disclosure_peer.py SEED NUMBERS USED HELD_OUT POPULATION...`.

It runs in the peer's own environment. Its last line has each risk and its margin, in points.
"""

import json
import sys
import warnings

import numpy as np
import pandas as pd
from anonymeter.evaluators import InferenceEvaluator, LinkabilityEvaluator, SinglingOutEvaluator

ATTACKS = 1000
SENSITIVE = "EDU"


def read(file, numbers):
    frame = pd.read_csv(file, dtype=str, keep_default_na=False).astype(object)
    return frame.assign(**{name: pd.to_numeric(frame[name]).fillna(-1) for name in numbers})


def risks(used, held_out, made, seed):
    names = list(used.columns)
    common = {"ori": used, "syn": made, "control": held_out}
    known = [name for name in names if name != SENSITIVE]
    attacks = {
        "singling out": SinglingOutEvaluator(
            **common, n_attacks=300, n_cols=5, seed=seed, max_attempts=20_000
        ).evaluate(),
        "linkability": LinkabilityEvaluator(
            **common, aux_cols=(names[::2], names[1::2]), n_attacks=ATTACKS, n_neighbors=10
        ).evaluate(n_jobs=1),
        "inference": InferenceEvaluator(
            **common, aux_cols=known, secret=SENSITIVE, n_attacks=ATTACKS
        ).evaluate(n_jobs=1),
    }
    found = {name: attack.risk() for name, attack in attacks.items()}
    return {name: (100 * own.value, 100 * (own.ci[1] - own.value)) for name, own in found.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seed, numbers, *files = sys.argv[1:]
    np.random.seed(int(seed))  # noqa: NPY002 - Anonymeter draws its targets from this
    used, held_out, *populations = (read(file, numbers.split(",")) for file in files)
    print("\n" + json.dumps([risks(used, held_out, made, int(seed)) for made in populations]))
