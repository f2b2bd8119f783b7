"""Every command and route that has no benchmark of its own, on small and large simulated inputs.

    python -m benchmarks.interfaces [--database sqlite|postgresql] [--redis] [--borrowers N]

Calls go one at a time over one connection, and each figure is a median. The server starts with an empty Redis,
and with SQLite's ledger out of the system's cache. Needs wrk.
"""

import argparse
import http.client
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import date, timedelta
from itertools import count
from multiprocessing.synchronize import Event
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import orjson

from app.settings import Settings
from benchmarks.load import Target
from benchmarks.stores import DATABASES, cache_ledger, empty_store, fill, scoring, variables
from tests.servers import Redis
from tests.trained import trained
from training.simulation import simulate

AS_OF = "2025-12-31"
ALARM = 3  # the exit status of a `monitor` that ran and found something
TYPES = trained().rows["inquiries"]["institution_type"].unique().sort().to_list()


class Caller:
    def __init__(self, target: Target) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(target.url).netloc)
        self.headers = dict(target.headers)

    def __call__(self, path: str, body: object = None, accept: str = "application/json") -> float:
        """Milliseconds."""
        content, started = None if body is None else orjson.dumps(body), time.perf_counter()
        self.connection.request("POST" if content else "GET", path, content, self.headers | {"Accept": accept})
        response = self.connection.getresponse()
        text = response.read()
        if response.status != 200:
            raise RuntimeError(f"{path}: {text[:300]!r}")
        return (time.perf_counter() - started) * 1e3

    def score(self, borrower_id: str, **fields: object) -> float:
        return self("/score", {"borrower_id": borrower_id, "as_of": AS_OF, **fields})


def repayments(borrower_ids: list[str], loan_id: str, each: int) -> dict[str, object]:
    days = [str(date(2025, 12, 1) - timedelta(number)) for number in range(each)]
    rows = [{"loan_id": loan_id, "due_date": day, "due_amount": 100, "paid_date": day} for day in days]
    return {"repayments": [{"borrower_id": borrower_id, **row} for borrower_id in borrower_ids for row in rows]}


def inquiries(borrower_id: str, number: int) -> dict[str, object]:
    row = {"borrower_id": borrower_id}
    days = [str(date(2025, 12, 1) - timedelta(place % 360)) for place in range(number)]
    return {"inquiries": [row | {"date": day, "institution_type": TYPES[n % len(TYPES)]} for n, day in enumerate(days)]}


def show(label: str, measure: Callable[[], float], repeats: int) -> None:
    print(f"{label:64}{np.median([measure() for _ in range(repeats)]):10,.2f} ms", flush=True)


def keep_busy(call: Caller, slow: Callable[[Caller], float], done: Event) -> None:
    while not done.is_set():
        slow(call)


def time_routes(target: Target, ids: list[str]) -> None:
    call, fresh, loans = Caller(target), iter(ids), (f"N{number}" for number in count())

    def after_event() -> float:
        call("/events", repayments([borrower_id := next(fresh)], next(loans), 1))
        return call.score(borrower_id)

    def with_pull() -> float:
        return call.score(borrower_id := next(fresh), events=inquiries(borrower_id, 10))

    show("score, cold caches", lambda: call.score(next(fresh)), 200)
    again = iter(ids)
    show("score, warm caches", lambda: call.score(next(again)), 200)
    show("score, right after an event", after_event, 50)
    show("score, with a bureau pull of 10 rows", with_pull, 50)
    show("history", lambda: call(f"/borrowers/{next(fresh)}/history"), 100)
    show("events, 1 row", lambda: call("/events", repayments([next(fresh)], next(loans), 1)), 50)
    for size in (500, 5000):
        show(f"events, {size:,} rows", lambda n=size: call("/events", repayments(ids[-n // 5 :], next(loans), 5)), 3)

    for size in (500, 5000):
        for name, rows in (
            ("repayments", repayments([f"long{size}"], "L", size)),
            ("inquiries", inquiries(f"dense{size}", size)),
        ):
            call("/events", rows)
            borrower_id = rows[name][0]["borrower_id"]
            show(f"{size:,} {name}: score", lambda b=borrower_id: call.score(b), 20)
            show(f"{size:,} {name}: explain", lambda b=borrower_id: call(f"/explain/{b}"), 5)
            show(f"{size:,} {name}: page", lambda b=borrower_id: call(f"/explain/{b}", accept="text/html"), 5)
        show(
            f"{size:,} repayments: one more",
            lambda n=size: call("/events", repayments([f"long{n}"], next(loans), 1)),
            5,
        )

    for label, slow in (
        ("5,000-row events", lambda other: other("/events", repayments(ids[-1000:], next(loans), 5))),
        ("a 5,000-row page", lambda other: other("/explain/long5000", accept="text/html")),
    ):
        apart = multiprocessing.get_context("fork")  # on a thread, making its requests would delay the timed ones
        done = apart.Event()
        (busy := apart.Process(target=keep_busy, args=(Caller(target), slow, done))).start()
        times = [call.score(next(fresh)) for _ in range(1000)]
        done.set()
        busy.join()
        if busy.exitcode:
            raise RuntimeError(f"{label} failed.")
        print(f"{'score, beside ' + label:64}{np.median(times):10,.1f} ms, p99 {np.percentile(times, 99):.1f}")


def time_commands(settings: Settings, borrower_id: str) -> None:
    def run(*arguments: str) -> float:
        started = time.perf_counter()
        command = [sys.executable, "-m", "latecast", *arguments]
        ended = subprocess.run(command, env=os.environ | variables(settings), capture_output=True, check=False)
        if ended.returncode not in (0, ALARM):
            raise RuntimeError(ended.stderr.decode())
        return (time.perf_counter() - started) * 1e3

    output = str(settings.home / "scores.csv")
    for arguments in (
        ["--help"],
        ["keys", "list"],
        ["models", "list"],
        ["history", borrower_id],
        ["monitor"],
        ["replay"],
    ):
        show(
            f"latecast {' '.join(arguments)}",
            lambda a=arguments: run(*a),
            1 if arguments[0] in ("monitor", "replay") else 3,
        )
    show("latecast score, every open loan", lambda: run("score", "--output", output), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    parser.add_argument("--redis", action="store_true")
    parser.add_argument("--borrowers", type=int, default=10_000)
    options = parser.parse_args()
    rows, policy = simulate(options.borrowers, seed=2)
    ids = np.random.default_rng(0).permutation(rows["borrowers"]["borrower_id"].to_list()).tolist()
    requests = [{"borrower_id": borrower_id, "as_of": AS_OF} for borrower_id in ids]
    with ExitStack() as stack:
        settings = empty_store(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())), options.database)
        key = fill(settings, rows, policy, trained().bundle)
        if options.redis:
            settings = settings.model_copy(update={"redis_url": stack.enter_context(Redis()).url})
        cache_ledger(settings.home, held=False)
        started = time.perf_counter()
        with scoring(settings, key, requests) as target:
            show("serve, from start to the first score", lambda: (time.perf_counter() - started) * 1e3, 1)
            time_routes(target, ids)
        time_commands(settings, ids[0])
        for workers in (1, 2):
            with scoring(settings, key, requests, workers) as target:
                target.load(32, 3)
                print(f"{f'score, 32 connections, --workers {workers}':64}{target.load(32, 4).rate:10,.0f} a second")


if __name__ == "__main__":
    main()
