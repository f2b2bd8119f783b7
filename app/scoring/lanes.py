"""Keeps blocking work off the event loop, in bounded queues with time-outs."""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from app.errors import Unavailable

Job = TypeVar("Job")
Result = TypeVar("Result")

_work = threading.local()


class Overloaded(Unavailable):
    code = "overloaded"
    title = "The server has too much to do"

    def __init__(self) -> None:
        super().__init__("Too many requests are waiting, so this one was not started. Try again shortly.")


class TimedOut(Unavailable):
    code = "timed_out"
    title = "The database did not answer in time"

    def __init__(self) -> None:
        super().__init__("The database is busy or hung. Send the request again, a score with the same Idempotency-Key.")


def seconds_left() -> float:
    """Until the caller of this thread's work is told that it failed."""
    return float(getattr(_work, "deadline", math.inf)) - time.monotonic()


def ensure_awaited() -> None:
    """Call before a commit, so that work which was given up on stores nothing."""
    if seconds_left() <= 0:
        raise TimedOut


class Lane:
    """Threads for one kind of work, so that no other kind waits behind it."""

    def __init__(self, name: str, *, threads: int, room: int, seconds: float) -> None:
        self._pool = ThreadPoolExecutor(threads, name)
        self._room = room
        self._seconds = seconds

    async def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        if not self._room:
            raise Overloaded
        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[Result] = loop.create_future()
        deadline = time.monotonic() + self._seconds

        def work() -> None:
            _work.deadline = deadline
            try:
                ensure_awaited()
                result: Result | Exception = function(*arguments)
            except Exception as error:
                result = error
            loop.call_soon_threadsafe(finish, result)

        def finish(result: Result | Exception) -> None:
            self._room += 1
            timer.cancel()
            _settle(outcome, result)

        self._room -= 1
        timer = loop.call_later(self._seconds, lambda: _settle(outcome, TimedOut()))
        self._pool.submit(work)
        return await outcome

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class Batcher(Generic[Job, Result]):
    """Runs one batch at a time. Jobs that arrive meanwhile make the next, so a lone job waits for nothing.

    `work` gives each job's result or error, in order.
    """

    def __init__(
        self, work: Callable[[list[Job]], Sequence[Result | Exception]], lane: Lane, *, size: int, room: int
    ) -> None:
        self._work = work
        self._lane = lane
        self._size = size
        self._room = room
        self._waiting: list[tuple[Job, asyncio.Future[Result]]] = []
        self._running: asyncio.Task[None] | None = None

    def submit(self, job: Job) -> asyncio.Future[Result]:
        if len(self._waiting) >= self._room:
            raise Overloaded
        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((job, outcome))
        if self._running is None:
            self._running = loop.create_task(self._drain())
        return outcome

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[: self._size], self._waiting[self._size :]
            try:
                results = await self._lane.run(self._work, [job for job, _ in batch])
            except Exception as error:
                if isinstance(error, Unavailable):  # those behind would each wait for the same fault
                    batch, self._waiting = batch + self._waiting, []
                results = [error] * len(batch)
            for (_, outcome), result in zip(batch, results, strict=True):
                _settle(outcome, result)
        self._running = None


def _settle(outcome: asyncio.Future[Result], result: Result | Exception) -> None:
    if outcome.done():
        return
    if isinstance(result, Exception):
        outcome.set_exception(result)
    else:
        outcome.set_result(result)
