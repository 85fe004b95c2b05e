"""The one training loop: Wasserstein loss with a gradient penalty (Gulrajani et al. 2017)."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from popsynth.errors import PopsynthError
from popsynth.generators.adversarial.networks import Critic
from popsynth.generators.device import has_fast_bfloat16
from popsynth.progress import Progress

PENALTY_WEIGHT = 10.0
_CURVE_POINTS = 100
_MAX_STEPS_PER_POINT = 200
_WARM_UP_STEPS = 3


@dataclass(frozen=True)
class Schedule:
    epochs: int
    steps_per_epoch: int
    generator_rate: float = 2e-4
    critic_rate: float = 2e-4
    critic_steps: int = 1
    """How often the critic is updated for each update of the generator."""
    betas: tuple[float, float] = (0.5, 0.9)
    weight_decay: float = 0.0
    falling_rates: bool = False
    """Whether both rates fall linearly to 0."""

    @property
    def steps_per_point(self) -> int:
        """Steps for each point of the loss curves: whole epochs, unless an epoch is long."""
        whole_epochs = -(-self.epochs // _CURVE_POINTS) * self.steps_per_epoch
        return min(whole_epochs, _MAX_STEPS_PER_POINT)


class Minibatch(NamedTuple):
    real: Tensor
    fake: Tensor
    extra_loss: Tensor | float = 0.0
    """Added to the generator's loss."""


class Adversaries(ABC):
    """A GAN. A subclass sets its two networks, on the device of `rng`, and defines `batch`."""

    generator: nn.Module
    critic: Critic
    rng: torch.Generator

    @abstractmethod
    def batch(self) -> Minibatch:
        """Draw real rows and as many generated ones, in float32, using `rng`.

        A GPU records this once and replays it. So it may use only tensors of fixed shapes on the
        device, and must not read their values.
        """

    def held_out_error(self) -> float | None:
        """Return how far the generator is from the held-out rows, if there are any."""
        return None

    def fast_products(self) -> torch.autocast:
        """A context in which matrices are multiplied in bfloat16, where that is faster."""
        return torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bfloat16(self.rng.device))

    def train(self, schedule: Schedule, progress: Progress) -> None:
        """Train to the end or to an early stop, and leave the generator ready to draw."""
        optimisers = _Optimisers(self, schedule)
        results = repeated(lambda: self._step(optimisers, schedule.critic_steps), self.rng)
        steps = schedule.epochs * schedule.steps_per_epoch
        steps_per_point = schedule.steps_per_point
        losses, counted = torch.zeros(2, device=self.rng.device), 0
        self.generator.train()
        for done in range(1, steps + 1):
            if schedule.falling_rates:
                optimisers.scale_rates(1 - (done - 1) / steps)
            losses += next(results)
            counted += 1
            progress.count_step()
            progress.update(done / steps)
            last = done == steps or progress.stopping_early
            if last or counted == steps_per_point:
                self._record(done / schedule.steps_per_epoch, losses / counted, progress)
                losses, counted = torch.zeros_like(losses), 0
            if last:
                break
        self.generator.eval()

    def _step(self, optimisers: "_Optimisers", critic_steps: int) -> Tensor:
        """Update the critic, then the generator on the critic's last batch."""
        for left in reversed(range(critic_steps)):
            with torch.set_grad_enabled(left == 0):
                batch = self.batch()
            with self.fast_products():
                gap, penalty = self.critic.gap_and_penalty(batch.real, batch.fake.detach())
            critic_loss = gap + PENALTY_WEIGHT * penalty
            _descend(optimisers.critic, critic_loss)
        with self.fast_products():
            generator_loss = batch.extra_loss - self.critic(batch.fake).mean()
        _descend(optimisers.generator, generator_loss)
        return torch.stack([generator_loss.detach(), critic_loss.detach()])

    def _record(self, epoch: float, losses: Tensor, progress: Progress) -> None:
        if not losses.isfinite().all():
            raise PopsynthError(
                f"Training broke down in epoch {epoch:.0f}: the loss is no longer a number. "
                "Try another seed or another method."
            )
        point = dict(zip(("generator_loss", "critic_loss"), losses.tolist(), strict=True))
        self.generator.eval()
        if (error := self.held_out_error()) is not None:
            point["held_out_error"] = error
        self.generator.train()
        progress.record(epoch=round(epoch, 2), **point)


class _Optimisers:
    def __init__(self, model: Adversaries, schedule: Schedule) -> None:
        device = model.rng.device
        # The rates are tensors, so that a recorded step sees them change.
        self._full_rates = torch.tensor(
            [schedule.generator_rate, schedule.critic_rate], device=device
        )
        self._rates = self._full_rates.clone()
        self.generator, self.critic = (
            torch.optim.Adam(
                network.parameters(),
                lr=rate,
                betas=schedule.betas,
                weight_decay=schedule.weight_decay,
                fused=True,
                capturable=device.type == "cuda",
            )
            for network, rate in zip((model.generator, model.critic), self._rates, strict=True)
        )

    def scale_rates(self, factor: float) -> None:
        torch.mul(self._full_rates, factor, out=self._rates)


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward(inputs=optimiser.param_groups[0]["params"])
    optimiser.step()


def repeated(step: Callable[[], Tensor], rng: torch.Generator) -> Iterator[Tensor]:
    """Yield the result of `step` without end. Each is valid until the next is asked for."""
    if rng.device.type == "cuda":
        yield from _replays(step, rng)
    while True:
        yield step()


def _replays(step: Callable[[], Tensor], rng: torch.Generator) -> Iterator[Tensor]:
    """Replay `step` as a CUDA graph without end, or return if it cannot be recorded."""
    # Optimiser state and library handles must exist before recording, made off the main stream.
    stream = torch.cuda.Stream()
    for _ in range(_WARM_UP_STEPS):
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            result = step()
        torch.cuda.current_stream().wait_stream(stream)
        yield result
    try:
        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(rng)
        # The outer context restores the stream if recording fails, which the inner one does not.
        # "thread_local" lets another job's thread use the GPU meanwhile.
        with (
            torch.cuda.stream(stream),
            torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"),
        ):
            result = step()
    except RuntimeError as error:
        # Recording runs no kernel, so the networks are as the warm-up left them.
        logging.getLogger(__name__).warning("Training goes on without a CUDA graph: %s", error)
        return
    while True:
        graph.replay()
        yield result
