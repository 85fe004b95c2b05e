import os
import signal
import threading
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster

from popsynth.allocation.entropy import allocate
from popsynth.allocation.workers import Workers
from popsynth.errors import InputError
from popsynth.progress import Progress
from tests.allocation.toys import random_households, table, tabulate, zones


@pytest.fixture(scope="module")
def given():
    rng = np.random.default_rng(0)
    pool = random_households(rng)
    truth = rng.multinomial(50, pool.weights / pool.weights.sum(), 2000)
    tables = [table(pool, name, tabulate(pool, name, truth)) for name in ("size", "age")]
    regional = table(pool, "job", tabulate(pool, "job", truth).sum(axis=0), [0] * 2000)
    return pool, zones(2000), [*tables, regional]


class KillingAWorker(Progress):
    def __init__(self, victims):
        super().__init__()
        self.victims = victims

    def update(self, fraction):
        if self.victims and fraction > 0.1:
            os.kill(self.victims.pop(), signal.SIGKILL)


def test_a_cluster_that_loses_a_worker_gives_the_same_population(given):
    expected = allocate(*given)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        progress = KillingAWorker(list(client.run(os.getpid).values())[:1])
        made = allocate(*given, scheduler=cluster.scheduler_address, progress=progress)
    assert not progress.victims
    assert (made.slots == expected.slots).all()


def test_ctrl_c_stops_the_running_job_and_starts_no_other():
    started, outcomes = threading.Event(), []

    def job(check):
        outcomes.append("stopped")
        started.set()
        for _ in range(5000):
            check()
            time.sleep(0.001)
        outcomes[-1] = "ran to its end"

    def press_ctrl_c(_):
        if threading.current_thread() is threading.main_thread() and started.wait(5):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), Workers(1) as workers:
        list(workers.results([job] * 3, press_ctrl_c))
    assert outcomes == ["stopped"]


def test_an_address_that_is_none_is_refused(given):
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        allocate(*given, scheduler="nonsense://127.0.0.1")
