"""Runs blocks of work on a Dask cluster."""

# mypy: allow-untyped-calls

import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError
from distributed.comm.core import CommClosedError
from distributed.exceptions import WorkerStartTimeoutError

from app.errors import BadSettings, Unavailable
from app.tasks import Block, Result, Shared, ahead

CONNECT_SECONDS = 10.0
WORKER_SECONDS = 60.0  # how long the cluster may be without any worker
_CHECK_SECONDS = 2.0


@contextmanager
def connected(address: str) -> Iterator["Cluster"]:
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False) if address.strip() else None
    except (OSError, ValueError, RuntimeError):
        client = None
    if client is None:
        raise BadSettings(f"--cluster: no Dask scheduler answers at {address!r}. Give its address: tcp://HOST:8786.")
    try:
        yield Cluster(client, address)
    finally:
        client.close()


class Cluster:
    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address

    def map(self, work: Callable[[Shared, Block], Result], shared: Shared, blocks: Iterable[Block]) -> Iterator[Result]:
        try:
            self._await_worker()
            threads = sum(self._client.nthreads().values())
            # Dask loses scattered data with its worker, but can run a task again: so the shared part is a task.
            held, release = self._submit(pickle.loads, pickle.dumps(shared)), version("latecast")
            futures = (self._submit(_run, release, held, pickle.dumps((work, block))) for block in blocks)
            for future in ahead(futures, 4 * max(threads, 1)):
                yield self._result(future)
        except KilledWorker:
            raise Unavailable(f"Workers of {self._address} keep dying on one block. Give each more memory.") from None
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise Unavailable(f"The Dask scheduler at {self._address} was lost. Start it, and try again.") from error
        except ModuleNotFoundError as error:
            raise BadSettings(f"A worker of {self._address} lacks {error.name}. Install latecast[train].") from error

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Arguments come pickled, because Dask would look inside them for its own keys and tasks."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            future: Future[Any] = self._client.submit(function, *arguments, pure=False)
        return future

    def _result(self, future: Future[Result]) -> Result:
        patience = _CHECK_SECONDS
        while True:
            try:
                return future.result(patience)
            except TimeoutError:
                if future.status == "error":
                    raise
            self._await_worker()
            patience *= 2  # a large result may take longer than this to fetch

    def _await_worker(self) -> None:
        """Dask itself would wait for ever."""
        try:
            self._client.wait_for_workers(1, WORKER_SECONDS)
        except WorkerStartTimeoutError:
            raise Unavailable(f"{self._address} has no worker. Start one: dask worker {self._address}") from None


def _run(release: str, shared: Any, task: bytes) -> Any:
    if version("latecast") != release:
        raise BadSettings(f"A Dask worker has latecast {version('latecast')}. Install {release}, as on this machine.")
    work, block = pickle.loads(task)
    return work(shared, block)
