"""Balancing the training rows to the population, in the three ways of the EU-SILC paper."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from popsynth.core.arrays import Floats
from popsynth.core.controls import ControlTable
from popsynth.core.pool import Pool
from popsynth.errors import PopsynthError
from popsynth.generators.base import Generator
from popsynth.progress import Progress
from popsynth.study.sections import TrainingSettings

_MAX_MEAN_COPIES = 16
_MAX_GROWTH = 10


def training_rows(
    sample: Pool,
    settings: TrainingSettings,
    top_up: ControlTable | None,
    helper: Callable[[], Generator],
    progress: Progress,
) -> Pool:
    """Return the rows to train on. `helper` trains the model that makes the rows for a `top_up`."""
    if top_up is not None:
        return topped_up(sample, top_up, helper(), settings.seed, progress)
    if settings.balancing == "duplicate":
        return replace(sample, weights=whole_copies(sample.weights))
    return sample


def whole_copies(weights: Floats) -> Floats:
    """Return how often to duplicate each row: in proportion to its weight, and at least once.

    The copies stay one row with a whole weight, so that no row is both held out and trained on.
    """
    one_copy = max(weights.min(), weights.mean() / _MAX_MEAN_COPIES)
    copies: Floats = np.maximum(np.rint(weights / one_copy), 1)
    return copies


def topped_up(
    sample: Pool, table: ControlTable, helper: Generator, seed: int, progress: Progress
) -> Pool:
    """Add generated rows to the sample until its cells have the table's shares.

    Where that would grow the sample over tenfold, the rows of over-full cells are weighted down.
    """
    member = table.incidence(sample)
    have, shares = member.sum(axis=0), table.targets.sum(axis=0) / table.targets.sum()
    size = min((have[shares > 0] / shares[shares > 0]).max(), _MAX_GROWTH * len(sample))
    weights = member @ np.clip(size * shares / np.maximum(have, 1), 1e-6, 1)
    parts = [replace(sample, weights=weights, donors=None)]
    for number, (cell, lacking) in enumerate(zip(table.cells, size * shares - have, strict=True)):
        if (count := round(lacking)) > 0:
            own_seed = seed * len(table.cells) + number
            parts.append(
                helper.draw(
                    count, area=None, conditions=cell.values, seed=own_seed, progress=progress
                )
            )
            if not len(parts[-1]):
                raise PopsynthError(
                    f"{table.name}: the model cannot make anyone with {cell.label} to top up "
                    "the sample. Merge that category with another, or balance by weights."
                )
            parts[-1] = replace(parts[-1], weights=parts[-1].weights * count / len(parts[-1]))
    return Pool.concat(parts)
