"""Running batches on this machine's cores or on a Dask cluster, with the same results."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba

from popsynth.allocation.batch import Batch
from popsynth.errors import InputError, Problem
from popsynth.extras import missing_extra

Result = TypeVar("Result")
Solver = Callable[[Batch, Callable[[], None]], Result]


def solve_all(
    solve: Solver[Result],
    batches: Iterable[Batch],
    check: Callable[[], None],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """Results in the batches' order. Only a few batches are made ahead, to bound memory."""
    if scheduler is None:
        # numba counts the cores that this process may use, not those of the whole machine.
        workers = workers or numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        with ThreadPoolExecutor(workers) as threads:
            yield from _in_order(
                lambda batch: threads.submit(solve, batch, check), batches, 4 * workers, check
            )
        return
    with _cluster(scheduler) as client:
        ahead = 4 * max(sum(client.nthreads().values()), 4)
        yield from _in_order(
            lambda batch: client.submit(solve, batch, _carry_on, pure=False), batches, ahead, check
        )


def _in_order(
    submit: Callable[[Batch], Any], batches: Iterable[Batch], ahead: int, check: Callable[[], None]
) -> Iterator[Any]:
    def result(future: Any) -> Any:
        while True:
            check()
            try:
                return future.result(timeout=0.5)
            except TimeoutError:
                continue

    waiting: deque[Any] = deque()
    for batch in batches:
        waiting.append(submit(batch))
        if len(waiting) >= ahead:
            yield result(waiting.popleft())
    while waiting:
        yield result(waiting.popleft())


def _cluster(scheduler: str) -> Any:
    if missing := missing_extra("cluster", "Allocating on a Dask cluster"):
        raise InputError(missing)
    from distributed import Client

    try:
        return Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        cause = f"No Dask scheduler answers at {scheduler} ({error})."
        raise InputError(Problem(cause, "Start one, or correct the address.")) from None


def _carry_on() -> None:
    """A worker on a cluster cannot see the job's Cancel; closing the client drops its work."""
