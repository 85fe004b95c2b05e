"""Training both networks on a sample."""

from dataclasses import replace
from functools import partial

import numpy as np

from popsynth.allocation.rounding import systematic
from popsynth.arrays import Ints
from popsynth.generators.autoregressive.layout import Layout
from popsynth.generators.autoregressive.network import Weights
from popsynth.generators.autoregressive.training import Examples, train
from popsynth.generators.device import running_on
from popsynth.pool import Pool
from popsynth.progress import Progress
from popsynth.study import Study

_MOST_EPOCHS = 45
_QUICK_EPOCHS = 12
_HELD_OUT_ONE_IN = 10
_MOST_PERSONS = 1_000_000


def fit_networks(layout: Layout, sample: Pool, study: Study, progress: Progress) -> list[Weights]:
    """The household network's weights, then the members'."""
    settings, rng = study.training, np.random.default_rng(study.seed)
    epochs = settings.epochs or (_QUICK_EPOCHS if settings.preset == "quick" else _MOST_EPOCHS)
    sample = _thinned(sample, rng)
    # Members are held out with their household, or they would give one another away.
    held_out = rng.permutation(len(sample)) % _HELD_OUT_ONE_IN == 1

    def examples(codes: Ints, candidates: Ints) -> Examples:
        return Examples(codes, sample.weights[candidates], held_out[candidates])

    def report(begin: float, end: float, done: float, losses: dict[str, float]) -> None:
        progress.update(begin + (end - begin) * done)
        if end == 1:
            progress.record(epoch=len(progress.curves) + 1, **losses)

    homes = examples(layout.household_rows(sample), np.arange(len(sample)))
    members = examples(layout.member_rows(sample), sample.owners)
    share = 0.0 if not sample.has_households else 0.25 if layout.persons.attributes else 1.0
    with running_on(settings.device, progress) as device:
        fit = partial(train, epochs=epochs, rng=rng, device=device, progress=progress)
        return [
            fit(layout.household_shape, homes, report=partial(report, 0.0, share)),
            fit(layout.member_shape, members, report=partial(report, share, 1.0)),
        ]


def _thinned(sample: Pool, rng: np.random.Generator) -> Pool:
    """A sample too large to be gone through many times, drawn down by weight."""
    if len(sample.persons) <= _MOST_PERSONS:
        return sample
    copies = systematic(sample.weights, len(sample) * _MOST_PERSONS // len(sample.persons), rng)
    kept = np.flatnonzero(copies)
    return replace(sample.take(kept), weights=copies[kept].astype(float))
