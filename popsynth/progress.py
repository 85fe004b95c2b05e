"""The line between a running job and whoever watches it."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from popsynth.errors import CancelledError, Problem


class Progress:
    """The job writes, and a watcher on another thread reads, cancels or asks for an early stop.

    Long work calls `update` or `check` at least once a second.

    Examples
    --------
    >>> progress = Progress()
    >>> run = popsynth.synthesize(persons=persons, size=100, progress=progress)
    >>> sorted(progress.seconds)
    ['allocate', 'read']
    """

    def __init__(self, tell: Callable[[Sequence[str]], object] | None = None) -> None:
        self.tell = tell or (lambda _: None)
        """Is given a line for each control table once the inputs are read, before any long work."""
        self.label = "Waiting"
        self.fraction = 0.0
        self.device = "cpu"
        """Or the GPU's name."""
        self.why_cpu: Problem | None = None
        """Why training passed over the GPU, if it was free to use one."""
        self.seconds: dict[str, float] = {}
        self.curves: list[dict[str, float]] = []
        self.model = ""
        """The digest of the model that was last trained or loaded."""
        self.steps: int | None = None
        """How many steps it has been trained for, unless it was loaded."""
        self.last_step: int | None = None
        """Where training is to stop, to repeat a run that was stopped early."""
        self._stage_began = time.perf_counter()
        self._cancelled = threading.Event()
        self._stop_early = threading.Event()

    @contextmanager
    def stage(self, name: str, label: str) -> Iterator[None]:
        """Show `label` with a fresh bar, and add the time taken to `seconds[name]`."""
        self.label = label
        self.update(0.0)
        began = self._stage_began = time.perf_counter()
        yield
        self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - began

    def update(self, fraction: float) -> None:
        """Say how much of the stage is done."""
        self.fraction = min(fraction, 1.0)
        self.check()

    def record(self, **values: float) -> None:
        """Add a point to the training curves, such as `epoch=3, critic_loss=-0.2`."""
        self.curves.append(values)

    def count_step(self) -> None:
        """Count the training that was done since `stopping_early` was last asked."""
        self.steps = (self.steps or 0) + 1

    def forget_training(self) -> None:
        """Let the job go on to another run, which a stop of the last one is not about."""
        self.curves, self.model, self.steps, self.last_step = [], "", None, None
        self.device, self.why_cpu = "cpu", None
        self._stop_early.clear()

    def check(self) -> None:
        """Raise `CancelledError` if the job was cancelled."""
        if self._cancelled.is_set():
            raise CancelledError("The job was cancelled.")

    @property
    def seconds_left(self) -> float | None:
        """Time left in this stage, once there is enough to go by."""
        fraction = self.fraction
        if fraction < 0.01:
            return None
        return (time.perf_counter() - self._stage_began) * (1 - fraction) / fraction

    def cancel(self) -> None:
        self._cancelled.set()

    def stop_early(self) -> None:
        """Ask training to end now and the job to go on with the model as it is."""
        self._stop_early.set()

    @property
    def stopping_early(self) -> bool:
        at_last_step = self.last_step is not None and (self.steps or 0) >= self.last_step
        return at_last_step or self._stop_early.is_set()
