"""The background workers, in lanes so that a long training never holds up a quick job."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from filelock import FileLock, Timeout

from popsynth.errors import InputError, Problem, explain
from popsynth.files import discard, move, remove, scratch
from popsynth.jobs.job import Job, Lane, jobs_of
from popsynth.progress import Progress
from popsynth.workspace import StoredStudy

Task = Callable[[Job, Path, Progress], object]
"""Writes a job's result into an empty folder."""
_WORKERS: dict[Lane, int] = {"quick": 2, "slow": 1, "what-if": 2}


@dataclass(eq=False)
class _Attempt:
    """One try at a job. Starting a job again makes another."""

    job: Job
    task: Task
    lane: Lane
    lock: FileLock
    progress: Progress = field(default_factory=Progress)


class JobQueue:
    """Runs jobs on threads.

    Cancelling takes an attempt off the list and does not wait for its thread. Whatever that thread
    goes on to write or to raise is thrown away.
    """

    def __init__(self) -> None:
        self._attempts: dict[Job, _Attempt] = {}
        self._lanes: dict[Lane, SimpleQueue[_Attempt]] = {}
        self._mutex = threading.RLock()

    def submit(self, job: Job, task: Task) -> None:
        """Queue a new job, or one that was cancelled, failed or was cut off."""
        with self._mutex:
            if job in self._attempts or job.output.exists():
                return
            if not job.exists:
                raise InputError(Problem("That job is not here. It may have been deleted."))
            attempt = _Attempt(job, task, job.record.lane, job.lock())
            try:
                attempt.lock.acquire(timeout=1)
            except Timeout:
                return  # Another server on this workspace has just started it.
            try:
                job.update(status="queued", error="", problems=(), curves=[])
            except OSError:
                attempt.lock.release()
                raise
            self._attempts[job] = attempt
            self._lane(attempt.lane).put(attempt)

    def progress(self, job: Job) -> Progress | None:
        """None unless the job is waiting or running in this process."""
        attempt = self._attempts.get(job)
        return attempt.progress if attempt else None

    def cancel(self, job: Job) -> None:
        if attempt := self._attempts.get(job):
            attempt.progress.cancel()
            self._finish(attempt, status="cancelled")

    def delete(self, job: Job) -> None:
        """Delete a job, its exports and classifiers, and the files that only they needed."""
        for doomed in (*jobs_of(job.stored, run=job.id), job):
            self.cancel(doomed)
            discard(doomed.folder)
        job.stored.drop_unused_files()
        # A training that is under way, or may be started again, has no run yet to show its model.
        trainings = (other for other in jobs_of(job.stored) if other.record.lane == "slow")
        if all(other.output.exists() for other in trainings):
            job.stored.drop_unused_models()

    def delete_study(self, stored: StoredStudy) -> None:
        for job in jobs_of(stored):
            self.cancel(job)
        stored.delete()

    def _lane(self, lane: Lane) -> SimpleQueue[_Attempt]:
        if lane not in self._lanes:
            self._lanes[lane] = SimpleQueue()
            for _ in range(_WORKERS[lane]):
                # Daemons, so that closing the dashboard does not wait for a training to end.
                threading.Thread(target=self._work, args=[lane], daemon=True).start()
        return self._lanes[lane]

    def _work(self, lane: Lane) -> None:
        while True:
            try:
                self._run(self._lanes[lane].get())
            except Exception:
                # Even the record could not be written. The job shows as interrupted.
                logging.getLogger(__name__).exception("A job's state could not be saved")

    def _run(self, attempt: _Attempt) -> None:
        job, began = attempt.job, time.perf_counter()
        try:
            with self._mutex:
                attempt.progress.check()
                job.update(status="running")
            attempt.progress.label = "Starting"
            with scratch(job.folder) as out:
                attempt.task(job, out, attempt.progress)
                with self._mutex:
                    attempt.progress.check()
                    move(out, job.output)
                    self._finish(attempt, status="done", seconds=time.perf_counter() - began)
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the planner is told
            if self._attempts.get(job) is attempt:
                problems = explain(error)
                self._finish(
                    attempt, status="failed", error=type(error).__name__, problems=problems
                )
        # A task that was still writing may have brought a deleted folder back.
        if not job.exists:
            remove(job.folder if job.stored.exists else job.stored.folder)

    def _finish(self, attempt: _Attempt, **outcome: Any) -> None:
        with self._mutex:
            if self._attempts.get(attempt.job) is attempt:
                try:
                    attempt.job.update(curves=list(attempt.progress.curves), **outcome)
                finally:
                    del self._attempts[attempt.job]
                    attempt.lock.release()


QUEUE = JobQueue()
