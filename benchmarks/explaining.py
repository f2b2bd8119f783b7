"""What an explanation costs against a score. `python -m benchmarks.explaining HOME`, for a trained LATECAST_HOME.

One connection asks a real server, on a copy of the home, for each in turn, borrower by borrower.
"""

import argparse
import http.client
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np
import orjson

from app.history.calendar import calendar_of
from app.settings import Settings
from app.store import keys, ledger
from app.store.database import Database, reading, writing

BORROWERS, WARM_UP = 200, 20
JSON = "application/json"


def prepare(home: Path) -> tuple[str, list[dict[str, str]]]:
    """A key, and requests at the moments of the portfolio's outcomes, or else now."""
    database = Database.open(Settings.model_construct(home=home))
    with writing(database.service) as connection:
        key = keys.create(connection, "benchmark")
    with reading(database.ledger) as connection:
        book = ledger.read_book(connection)
    database.close()
    iso = calendar_of(book.policy.timezone).iso
    moments = {borrower_id: {"as_of": iso(at)} for borrower_id, at in book.outcomes["borrower_id", "as_of"].iter_rows()}
    picked = np.random.default_rng(0).permutation(book.borrower_ids)[: BORROWERS + WARM_UP].tolist()
    return key, [{"borrower_id": borrower_id, **moments.get(borrower_id, {})} for borrower_id in picked]


def milliseconds(address: str, key: str, requests: list[dict[str, str]]) -> dict[str, float]:
    """The median of each kind of call. `http.client` adds least of its own, which would flatter the ratios."""
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    times = defaultdict(list)
    for request in requests:
        explain = "/explain?" + urlencode({"borrower_id": request["borrower_id"]})
        later = {"repayments": [{"borrower_id": request["borrower_id"], "loan_id": "later", "due_date": "2100-01-01"}]}
        for kind, method, path, body, accept in (
            ("`POST /score`", "POST", "/score", orjson.dumps(request), JSON),
            ("`GET /explain`", "GET", explain, None, JSON),
            ("A score with reasons", "POST", "/score", orjson.dumps(request | {"explain": True}), JSON),
            ("The page", "GET", explain, None, "text/html"),
            ("", "POST", "/events", orjson.dumps(later), JSON),
            ("`GET /explain` after a later event", "GET", explain, None, JSON),
        ):
            headers = {"Authorization": f"Bearer {key}", "Accept": accept, "Content-Type": JSON}
            started = time.perf_counter()
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            answer = response.read()
            times[kind].append(1000 * (time.perf_counter() - started))
            if response.status != 200:
                raise SystemExit(f"{method} {path}: {response.status} {answer!r}")
    connection.close()
    return {kind: float(np.median(taken[WARM_UP:])) for kind, taken in times.items() if kind}


def measure(home: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copytree(home, Path(folder) / "home"))
        key, requests = prepare(copy)
        environment = os.environ | {"LATECAST_HOME": str(copy), "LATECAST_DATABASE_URL": "", "LATECAST_REDIS_URL": ""}
        command = [sys.executable, "-m", "latecast", "serve", "--port", "0"]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                assert server.stdout is not None
                if not (announced := server.stdout.readline().decode().split()):
                    raise SystemExit(f"`latecast serve` did not start on {home}.")
                return milliseconds(announced[2].rstrip("."), key, requests)
            finally:
                server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("homes", nargs="+", type=Path)
    homes = parser.parse_args().homes
    for number, home in enumerate(homes):
        medians = measure(home)
        if number == 0:
            print("| Home |", *(f"{kind} |" for kind in medians))
            print("|---" * (len(medians) + 1) + "|")
        score, *others = medians.values()
        print(f"| {home.name} | {score:.2f} ms |", *(f"{taken:.2f} ms, {taken / score:.1f}x |" for taken in others))


if __name__ == "__main__":
    main()
