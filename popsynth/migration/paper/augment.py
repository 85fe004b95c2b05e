"""Synthetic training rows, from whichever of SDV's generators imitates the real ones best."""

from dataclasses import dataclass
from typing import get_args

import pandas as pd

from popsynth.generators.sdv.process import SdvModel, SdvProcess
from popsynth.migration.paper.guided import guided_rows
from popsynth.migration.paper.training_sets import TARGET, at_most, quality
from popsynth.progress import Progress

_MAX_REAL_ROWS = 1_000
_SETS = 100
_MAX_DRAWN = 3_000
_SYNTHETIC_ROWS = 1_000


@dataclass(frozen=True, eq=False)
class Augmented:
    """The real rows with synthetic ones added, once for each of the two tasks."""

    direction: pd.DataFrame
    amount: pd.DataFrame
    quality: pd.DataFrame
    """A row for each task and generator; `used` marks the winners."""


def augment(
    rows: pd.DataFrame,
    sdv: SdvProcess,
    *,
    epochs: int,
    seed: int,
    progress: Progress,
    generators: tuple[SdvModel, ...] = get_args(SdvModel),
) -> Augmented:
    real = at_most(rows, _MAX_REAL_ROWS, seed)
    tasks = {"direction": real.assign(**{TARGET: (real[TARGET] > 0).astype(int)}), "amount": real}
    count = min(_SETS * len(real), _MAX_DRAWN)
    best, measures = {}, []
    for task, table in tasks.items():
        drawn = {
            name: sdv.sample(
                name, table, rows=count, epochs=epochs, seed=seed, progress=progress, watched=False
            ).astype(float)
            for name in generators
        }
        found = {name: quality(table, made, seed) for name, made in drawn.items()}
        winner = max(found, key=lambda n: found[n]["correlation"] - found[n]["jensen_shannon"])
        best[task] = drawn[winner].head(_SYNTHETIC_ROWS)
        measures += [{"task": task, "generator": n, "used": n == winner} | found[n] for n in found]
    guided = guided_rows(
        pd.concat([real, best["amount"]]), epochs=epochs, seed=seed, progress=progress
    )
    about = {"task": "amount", "generator": "guided_wgan", "used": True}
    measures.append(about | quality(real, guided, seed))
    return Augmented(
        pd.concat([rows, best["direction"]], ignore_index=True),
        pd.concat([rows, guided], ignore_index=True),
        pd.DataFrame(measures),
    )
