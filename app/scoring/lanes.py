"""Keeps blocking work off the event loop, in bounded queues with time-outs."""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from app.errors import Unavailable

Job = TypeVar("Job")
Result = TypeVar("Result")

_QUIET_TURNS = 8  # of the event loop, some microseconds each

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


def ensure_awaited() -> None:
    """Call before a commit, so that work which was given up on stores nothing."""
    if time.monotonic() >= getattr(_work, "deadline", math.inf):
        raise TimedOut


class Lane:
    """Threads for one kind of work, so that no other kind waits behind it. Use it from the event loop only.

    Unlike an executor's, its threads are daemons: one that hangs on the database does not keep the process alive.
    """

    def __init__(self, name: str, *, threads: int, room: int, seconds: float) -> None:
        self._name = name
        self._most_threads = threads
        self._room = room
        self._seconds = seconds
        self._queue: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._threads = self._unfinished = 0

    async def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        outcome: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self.start(partial(function, *arguments), partial(_settle, outcome))
        return await outcome

    def start(self, function: Callable[[], Result], then: Callable[[Result | Exception], None]) -> None:
        """`then` is called once, on the event loop."""
        if self._unfinished >= self._room:
            return then(Overloaded())
        loop, deadline, late = asyncio.get_running_loop(), time.monotonic() + self._seconds, False

        def work() -> None:
            _work.deadline = deadline
            try:
                ensure_awaited()
                result: Result | Exception = function()
            except Exception as error:
                result = error
            except BaseException as panic:  # Polars reports its own faults this way
                result = RuntimeError(type(panic).__name__)
            with suppress(RuntimeError):  # the server has stopped
                loop.call_soon_threadsafe(finish, result)

        def finish(result: Result | Exception) -> None:
            self._unfinished -= 1
            if not late:
                timer.cancel()
                then(result)

        def give_up() -> None:
            nonlocal late
            late = True
            then(TimedOut())

        timer = loop.call_later(self._seconds, give_up)
        self._unfinished += 1
        if self._threads < min(self._unfinished, self._most_threads):
            self._threads += 1
            threading.Thread(target=self._serve, name=self._name, daemon=True).start()
        return self._queue.put(work)

    def close(self) -> None:
        for _ in range(self._threads):
            self._queue.put(None)

    def _serve(self) -> None:
        while work := self._queue.get():
            work()
            del work  # or an idle thread would keep the last request's rows


class Batcher(Generic[Job, Result]):
    """Runs one batch at a time. Jobs that arrive meanwhile make the next, so a lone job waits for no timer.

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
        self._running = False
        self._expected = 0  # the jobs that were in hand when the last batch ended

    def submit(self, job: Job) -> asyncio.Future[Result]:
        if len(self._waiting) >= self._room:
            raise Overloaded
        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((job, outcome))
        if not self._running:
            self._running = True
            loop.call_soon(self._gather, 0, 0)  # after the other requests that the loop has already read
        return outcome

    def _gather(self, seen: int, quiet: int) -> None:
        """Callers who have just been answered often ask again at once, and one batch costs far less than two."""
        waiting = len(self._waiting)
        if 0 < waiting < self._expected and quiet < _QUIET_TURNS:
            asyncio.get_running_loop().call_soon(self._gather, waiting, quiet + 1 if waiting == seen else 0)
        else:
            self._start()

    def _start(self) -> None:
        batch, self._waiting = self._waiting[: self._size], self._waiting[self._size :]
        self._running = bool(batch)
        if batch:
            self._lane.start(partial(self._work, [job for job, _ in batch]), partial(self._finish, batch))

    def _finish(
        self, batch: list[tuple[Job, asyncio.Future[Result]]], results: Sequence[Result | Exception] | Exception
    ) -> None:
        if isinstance(results, Unavailable):  # those behind would each wait for the same fault
            batch, self._waiting = batch + self._waiting, []
        for place, (_, outcome) in enumerate(batch):
            _settle(outcome, results if isinstance(results, Exception) else results[place])
        self._expected = min(len(batch) + len(self._waiting), self._size)
        self._gather(0, 0)


def _settle(outcome: asyncio.Future[Result], result: Result | Exception) -> None:
    if outcome.done():
        return
    if isinstance(result, Exception):
        outcome.set_exception(result)
    else:
        outcome.set_result(result)
