"""Real schedulers and worker processes, on loopback."""

import os
import signal
import socket
from operator import getitem

import numpy as np
import pytest
from distributed import Client, LocalCluster

from app import cluster
from app.errors import BadSettings, Unavailable
from app.features.cube import learn_axes
from app.history.book import Book
from app.tasks import tasks_on
from training.overdue.preparation import at_most
from training.samples import samples_for
from training.selection import Recipe, select
from training.simulation import simulate


def local_cluster(workers, processes=True):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=processes,
        host="127.0.0.1",
        protocol="tcp://",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )


class Killing:
    """Kills each worker that holds anything, midway through the second `map`."""

    def __init__(self, tasks, address):
        self.tasks, self.address, self.maps, self.killed = tasks, address, 0, []

    def map(self, work, shared, blocks):
        self.maps += 1
        for done, result in enumerate(self.tasks.map(work, shared, blocks)):
            if (self.maps, done) == (2, 20):
                with Client(self.address, set_as_default=False) as client:
                    self.killed = list(client.run(os.getpid).values())
                for process in self.killed:
                    os.kill(process, signal.SIGKILL)
            yield result


def test_selection_equals_that_on_threads_though_the_workers_are_killed_midway():
    book = Book.from_rows(*simulate(300, seed=1))
    samples = at_most(samples_for(book, "overdue", 0)[0], 1_000, np.random.default_rng(0))
    given = samples.moments, samples.labels, learn_axes(samples.moments, book.policy, book.histories.words(), "paper")
    on_threads = select(*given, recipe=Recipe(unclear=False))
    with local_cluster(2) as local, tasks_on(local.scheduler_address) as tasks:
        killing = Killing(tasks, local.scheduler_address)
        on_cluster = select(*given, recipe=Recipe(unclear=False), tasks=killing)
    assert len(killing.killed) == 2
    assert on_cluster.shortlist.tables == on_threads.shortlist.tables
    assert on_cluster.scorecard.weights.tolist() == on_threads.scorecard.weights.tolist()


def test_blocks_arrive_as_they_were_sent_and_errors_come_back():
    with local_cluster(1, processes=False) as local, tasks_on(local.scheduler_address) as tasks:
        assert list(tasks.map(getitem, {(len, "abc"): [1, 2]}, [(len, "abc")] * 2)) == [[1, 2]] * 2
        with pytest.raises(ZeroDivisionError):
            list(tasks.map(divmod, 1, [0]))


def test_a_cluster_without_workers_is_an_error_and_no_endless_wait(monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.2)
    with local_cluster(1, processes=False) as local, tasks_on(local.scheduler_address) as tasks:
        results = tasks.map(divmod, 1, range(1, 100))
        next(results)
        local.scale(0)
        local.sync(local._correct_state)
        with pytest.raises(Unavailable, match="has no worker"):
            list(results)


def test_a_lost_scheduler_is_an_error(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 3)
    with local_cluster(1, processes=False) as local, tasks_on(local.scheduler_address) as tasks:
        results = tasks.map(divmod, 1, range(1, 100))
        next(results)
        local.close()
        with pytest.raises(Unavailable, match="was lost"):
            list(results)


def test_a_worker_of_another_release_is_refused():
    with pytest.raises(BadSettings, match=r"Install 0\.0\.1"):
        cluster._run("0.0.1", None, b"")


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{port}", "", "carrier-pigeon://127.0.0.1:{port}"])
def test_a_wrong_address_is_named(monkeypatch, address):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = address.format(port=unanswered.getsockname()[1])
        with pytest.raises(BadSettings, match="no Dask scheduler answers"), tasks_on(address):
            pass
