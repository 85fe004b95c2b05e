"""Training a masked network on the weighted likelihood, until the held-out loss stops falling."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch.optim.adamw import adamw

from popsynth.allocation.integerization import systematic
from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.pool import Pool
from popsynth.generators.autoregressive.network import NetworkLayout, Shape, Weights
from popsynth.generators.device import has_fast_bfloat16, running_on
from popsynth.progress import Progress
from popsynth.study.sections import TrainingSettings

_RATE = 0.02
_WARM_UP_STEPS = 20
_MIN_STEPS, _MAX_STEPS = 50, 200
_MIN_BATCH, _MAX_BATCH = 32, 1024
_PATIENCE = 3
_MIN_GAIN = 2e-4
_COOLING_SHARE = 2
_MAX_HELD_OUT = 10_000
_LOGIT_LIMIT = 40.0
_MIN_PENALTY, _MAX_PENALTY = 0.2, 1.6
_FULL_RATE_COLUMNS = 32
_MAX_EPOCHS = 45
_QUICK_EPOCHS = 12
_HELD_OUT_ONE_IN = 10
_MAX_PERSONS = 1_000_000


class Examples(NamedTuple):
    codes: Ints
    """Rows x columns, context first."""
    weights: Floats
    held_out: Bools


Report = Callable[[float, dict[str, float]], None]
"""Takes the share of the work that is done, and an epoch's losses."""


def train(
    shape: Shape,
    examples: Examples,
    *,
    epochs: int,
    rng: np.random.Generator,
    device: torch.device,
    progress: Progress,
    report: Report,
) -> Weights:
    """Train at a steady rate while the held-out loss falls, then at a falling rate on all rows.

    The held-out rows thus decide the length of training, and the model still learns from them.
    """
    if not shape.outputs:
        return Weights(np.zeros(0, np.float32), *shape.masks())
    learner = _Learner(shape, examples, rng, device, progress)
    if max(shape.outputs) == 1:
        return learner.weights()
    kept = examples.weights * ~examples.held_out
    tested = rng.permutation(np.flatnonzero(examples.held_out))[:_MAX_HELD_OUT]
    if not (len(tested) and kept.any()):  # Too few households to hold any out.
        kept, tested = examples.weights, np.arange(len(kept))
    best_loss, best_epoch, best = math.inf, 0, learner.parameters.clone()
    steady = math.ceil(epochs / (1 + _COOLING_SHARE))
    epoch = 0
    while epoch < min(steady, best_epoch + _PATIENCE) and not progress.stopping_early:
        epoch += 1
        loss, average = learner.epoch(kept, 1.0, 1.0)
        held_out_loss = learner.loss(average, tested)
        if held_out_loss < best_loss * (1 - _MIN_GAIN):
            best_epoch = epoch
        if held_out_loss < best_loss:
            best_loss, best = held_out_loss, average
        report(epoch / epochs, {"training_loss": loss, "held_out_loss": held_out_loss})

    learner.parameters.copy_(best)
    cooling = min(math.ceil(epoch * _COOLING_SHARE), epochs - epoch)
    for done in range(cooling):
        if progress.stopping_early:
            break
        loss, _ = learner.epoch(examples.weights, 1 - done / cooling, 1 - (done + 1) / cooling)
        report(1 - (1 - epoch / epochs) * (1 - (done + 1) / cooling), {"training_loss": loss})
    return learner.weights()


class _Learner:
    """A network in training, with all parameters in one tensor and hand-derived gradients.

    The network is so small that autograd and a step for each tensor would take half the time.
    """

    def __init__(
        self,
        shape: Shape,
        examples: Examples,
        rng: np.random.Generator,
        device: torch.device,
        progress: Progress,
    ) -> None:
        self.shape, self.examples, self.rng = shape, examples, rng
        self.device, self.progress = device, progress
        rows = examples.weights.sum() ** 2 / (examples.weights @ examples.weights)
        self.batch = int(np.clip(rows / _MIN_STEPS, _MIN_BATCH, _MAX_BATCH))
        self.steps = int(np.clip(rows / self.batch, _MIN_STEPS, _MAX_STEPS))
        push, read = shape.masks()
        # An L1 penalty keeps a weight at 0 unless its gradient stands out from the sample's noise,
        # which is sqrt(batch / rows) on Adam's scale. The more weights there are for each row, the
        # more would stand out by chance, so the penalty grows with them.
        penalty = ((push.sum() + read.sum()) / rows) ** (2 / 3) / 15
        penalty = np.clip(penalty, _MIN_PENALTY, _MAX_PENALTY)
        self.sparsity = float(penalty) * math.sqrt(self.batch / rows)
        # A step moves a logit once for every column that feeds it.
        self.rate = _RATE * min(math.sqrt(_FULL_RATE_COLUMNS / examples.codes.shape[1]), 1.0)
        start = np.ones(push.shape[1])
        self.shapes = [part.shape for part in (start, push, read)]
        self.mask = self._joined(start, push, read)
        self.parameters = self.mask * self._joined(*self._first_weights())
        self.gradient, self.mean, self.variance = torch.zeros(3, len(self.mask), device=device)
        self.step_count = torch.zeros((), device=device)
        self.steps_taken = 0
        self.dtype = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
        self.membership = self._tensor(np.eye(len(shape.outputs))[shape.output_of])

    def epoch(self, weights: Floats, first: float, last: float) -> tuple[float, torch.Tensor]:
        """Train on rows drawn by weight, with the rate's factor going from `first` to `last`.

        Return the mean loss, and the parameters averaged over the epoch, which are less noisy.
        """
        count = self.steps * self.batch
        points = (np.arange(count) + self.rng.random()) * (weights.sum() / count)
        rows = np.searchsorted(np.cumsum(weights)[:-1], points, side="right")
        batches = self._inputs(self.rng.permutation(rows)).split(self.batch)
        loss, total = torch.zeros((), device=self.device), torch.zeros_like(self.parameters)
        for step, batch in enumerate(batches):
            self.progress.check()
            self.steps_taken += 1
            share = first + (last - first) * step / self.steps
            loss += self._step(batch, self.rate * min(share, self.steps_taken / _WARM_UP_STEPS))
            total += self.parameters
        self.progress.count_step()
        return float(loss) / count, total / self.steps

    def loss(self, parameters: torch.Tensor, rows: Ints) -> float:
        """Return the weighted mean of some rows' negative log likelihood."""
        batches = self._inputs(rows).split(_MAX_BATCH)
        losses = torch.cat([self._forward(parameters, batch)[-1] for batch in batches])
        return float(np.average(losses.cpu().numpy(), weights=self.examples.weights[rows]))

    def weights(self) -> Weights:
        return Weights(*(part.cpu().numpy().copy() for part in self._parts(self.parameters)))

    def _forward(self, parameters: torch.Tensor, batch: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Return the one-hot inputs, hidden units, output probabilities and each row's loss."""
        start, push, read = self._parts(parameters)
        inputs = push.new_zeros(len(batch), len(push)).scatter_(1, batch, 1.0)
        state = torch.addmm(start, inputs, push)
        hidden = state[:, : len(read)].relu()
        logits = (hidden @ read).float().add_(state[:, len(read) :])
        chances = logits.clamp_(-_LOGIT_LIMIT, _LOGIT_LIMIT).exp_()
        chances /= (chances @ self.membership) @ self.membership.T
        # Far smaller numbers would soon be subnormal, and those slow a CPU down many times.
        chances.clamp_(min=1e-12)
        seen = batch[:, len(self.shape.context) :] - sum(self.shape.context)
        return inputs, hidden, chances, -chances.gather(1, seen).log_().sum(1)

    def _step(self, batch: torch.Tensor, rate: float) -> torch.Tensor:
        parameters = self.parameters.to(self.dtype)
        inputs, hidden, chances, losses = self._forward(parameters, batch)
        by_logit = chances.sub_(inputs[:, -chances.shape[1] :]).to(self.dtype)
        by_unit = (by_logit @ self._parts(parameters)[2].T).mul_(hidden.sign())
        by_state = torch.cat([by_unit, by_logit], 1)
        start, push, read = self._parts(self.gradient)
        start.copy_(by_state.sum(0))
        push.copy_(inputs.T @ by_state)
        read.copy_(hidden.T @ by_logit)
        self.gradient *= self.mask
        # The optimiser classes import torch's compiler, which takes as long as the training.
        adamw(
            [self.parameters],
            [self.gradient],
            [self.mean],
            [self.variance],
            [],
            [self.step_count],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.99,
            lr=rate,
            weight_decay=0.0,
            eps=1e-8 * self.batch,
            maximize=False,
        )
        shrunk = self.parameters[len(start) :]
        shrunk -= shrunk.clamp(-rate * self.sparsity, rate * self.sparsity)
        return losses.sum()

    def _first_weights(self) -> tuple[Floats, ...]:
        """Start with random hidden units and the sample's one-way shares."""
        shape, (codes, weights, _) = self.shape, self.examples
        outputs = zip(codes.T[len(shape.context) :], shape.outputs, strict=True)
        shares = [np.bincount(column, weights / weights.sum(), size) for column, size in outputs]
        start = np.concatenate([np.zeros(shape.units), np.log(np.concatenate(shares) + 1e-7)])
        push = self.rng.normal(0, 0.7 / math.sqrt(codes.shape[1]), self.shapes[1])
        push[:, shape.units :] = 0
        return start, push, self.rng.normal(0, 0.02, self.shapes[2])

    def _inputs(self, rows: Ints) -> torch.Tensor:
        inputs = self.examples.codes[rows] + self.shape.input_starts[:-1]
        return torch.as_tensor(inputs, device=self.device)

    def _tensor(self, values: Floats) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def _joined(self, *parts: Floats) -> torch.Tensor:
        return self._tensor(np.concatenate([part.ravel() for part in parts]))

    def _parts(self, joined: torch.Tensor) -> list[torch.Tensor]:
        parts = joined.split([math.prod(shape) for shape in self.shapes])
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]


def fit_networks(
    layout: NetworkLayout, sample: Pool, settings: TrainingSettings, seed: int, progress: Progress
) -> list[Weights]:
    """Train the household network and the member network, and return their weights."""
    rng = np.random.default_rng(seed)
    epochs = settings.epochs or (_QUICK_EPOCHS if settings.preset == "quick" else _MAX_EPOCHS)
    sample = _thinned(sample, rng)
    # Members are held out with their household, since they resemble one another.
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
    """Subsample by weight a sample that is too large to train on."""
    if len(sample.persons) <= _MAX_PERSONS:
        return sample
    copies = systematic(sample.weights, len(sample) * _MAX_PERSONS // len(sample.persons), rng)
    kept = np.flatnonzero(copies)
    return replace(sample.take(kept), weights=copies[kept].astype(float))
