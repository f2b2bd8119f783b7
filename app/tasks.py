"""Runs independent blocks of work."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Protocol, TypeVar

from app.errors import BadSettings

Shared = TypeVar("Shared")
Block = TypeVar("Block")
Result = TypeVar("Result")


class Tasks(Protocol):
    def map(self, work: Callable[[Shared, Block], Result], shared: Shared, blocks: Iterable[Block]) -> Iterator[Result]:
        """Each block's result, in order. `work` is a module's function, so that other machines can run it."""


class Threads:
    def map(self, work: Callable[[Shared, Block], Result], shared: Shared, blocks: Iterable[Block]) -> Iterator[Result]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            yield from pool.map(partial(work, shared), blocks)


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
