"""Running jobs on this machine's cores or on a Dask cluster, with the same results."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Self, TypeVar

import numba

from popsynth.errors import CancelledError, InputError, Problem
from popsynth.extras import missing_extra

Result = TypeVar("Result")
Check = Callable[[], None]
"""Long work calls this often. It raises an error to stop that work."""


class Workers:
    """Leaving the `with` block, as Ctrl-C or any error does, stops the jobs that are running."""

    def __init__(self, threads: int | None = None, scheduler: str | None = None) -> None:
        self._stopped = threading.Event()
        self._client = None if scheduler is None else _cluster(scheduler)
        # numba counts the cores that this process may use, not those of the whole machine.
        self._count = threads or numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        self._threads = ThreadPoolExecutor(self._count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._threads.shutdown(cancel_futures=True)
        if self._client is not None:
            self._client.close()

    def results(
        self, jobs: Iterable[Callable[[Check], Result]], step: Callable[[int], None]
    ) -> Iterator[Result]:
        """Yield the jobs' results in order. Only a few jobs are started ahead, to bound memory.

        `step` is called with a job's number as it works, or while it is waited for.
        """
        count = self._count if self._client is None else sum(self._client.nthreads().values())
        waiting: deque[tuple[Any, Check]] = deque()
        for number, job in enumerate(jobs):
            check = partial(self._check, step, number)
            waiting.append((self._submit(job, check), check))
            if len(waiting) >= 4 * max(count, 2):
                yield _result(*waiting.popleft())
        while waiting:
            yield _result(*waiting.popleft())

    def _submit(self, job: Callable[[Check], object], check: Check) -> Any:
        if self._client is None:
            return self._threads.submit(job, check)
        return self._client.submit(job, _carry_on, pure=False)

    def _check(self, step: Callable[[int], None], number: int) -> None:
        if self._stopped.is_set():
            raise CancelledError("The job was cancelled.")
        step(number)


def _result(future: Any, check: Check) -> Any:
    while True:
        check()
        try:
            return future.result(timeout=0.5)
        except TimeoutError:
            continue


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
