"""Runs independent blocks of work, on this machine's threads or on a cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol, TypeVar

from app.errors import BadSettings

Shared = TypeVar("Shared")
Block = TypeVar("Block")
Result = TypeVar("Result")
Item = TypeVar("Item")


class Tasks(Protocol):
    def map(self, work: Callable[[Shared, Block], Result], shared: Shared, blocks: Iterable[Block]) -> Iterator[Result]:
        """Each block's result, in order.

        `work` is a module's function, so that other machines can run it, and has no effects, since it may run twice.
        """


class Threads:
    def __init__(self, count: int | None = None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.count = count or cores or 1

    def map(self, work: Callable[[Shared, Block], Result], shared: Shared, blocks: Iterable[Block]) -> Iterator[Result]:
        pool = ThreadPoolExecutor(self.count)
        try:
            for future in ahead((pool.submit(work, shared, block) for block in blocks), 2 * self.count):
                yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """The same items, drawn `count` early: enough to keep workers busy, without holding every block at once."""
    drawn: deque[Item] = deque()
    for item in items:
        drawn.append(item)
        if len(drawn) > count:
            yield drawn.popleft()
    while drawn:
        yield drawn.popleft()


@contextmanager
def tasks_on(cluster: str | None) -> Iterator[Tasks]:
    """This machine's threads, or the Dask cluster whose scheduler is at that address."""
    if cluster is None:
        yield Threads()
        return
    try:
        from app.cluster import connected
    except ModuleNotFoundError as error:
        raise BadSettings(f"--cluster needs Dask ({error}). Install latecast[cluster].") from None
    with connected(cluster) as tasks:
        yield tasks
