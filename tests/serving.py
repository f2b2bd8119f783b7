"""A small simulated portfolio with a live model, and real servers on it."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from urllib.parse import quote

import httpx
import polars as pl
import sqlalchemy as sa
import uvicorn

from app.models.bundle import MANIFEST, Bundle, manifest_of
from app.store import keys, ledger, registry
from app.store.database import Database, reading, writing
from app.store.service_tables import scores
from app.web.api import create_app
from app.web.protocol import Protocol
from tests.servers import wait_until
from tests.trained import trained

AS_OF = "2025-12-31"  # the simulated portfolio's last day
BORROWERS = [f"B{number:06}" for number in range(1, 41)]


@cache
def challenger():
    """The trained bundle without its default model, so that an answer shows which of the two made it."""
    files = {name: content for name, content in trained().bundle.files.items() if not name.startswith("default/")}
    return Bundle.load(files | {MANIFEST: manifest_of(files)})


def loan(borrower_id, **changes):
    """One instalment of 100, as an event."""
    terms = {"loan_id": "L1", "start_date": "2025-02-10", "due_date": "2025-03-10", "due_amount": 100}
    return {"borrower_id": borrower_id} | terms | changes


def together(call, count):
    """The results of `call(0)` and so on, all started at once."""
    start = threading.Barrier(count)

    def run(number):
        start.wait()
        return call(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


class Client(httpx.Client):
    def __init__(self, url, key):
        # Plain HTTP needs no certificates, and loading them takes longer than most tests.
        super().__init__(base_url=url, headers=authorized(key), timeout=60, verify=False, trust_env=False)

    def score(self, borrower_id, headers=None, **fields):
        return self.post("/score", json={"borrower_id": borrower_id, "as_of": AS_OF} | fields, headers=headers)

    def scored(self, borrower_id, **fields):
        return self.score(borrower_id, **fields).raise_for_status().json()

    def events(self, headers=None, **tables):
        return self.post("/events", json=tables, headers=headers)

    def history(self, borrower_id, **query):
        return self.get(f"/borrowers/{quote(borrower_id, safe='')}/history", params=query)


def authorized(key):
    return {"Authorization": f"Bearer {key}"}


@contextmanager
def served(settings, key):
    """A client of a replica that runs in this process. `client.service` is that replica's."""
    app = create_app(settings)
    server = uvicorn.Server(
        uvicorn.Config(app, port=0, http=Protocol, lifespan="on", log_config=None, access_log=False)
    )
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    wait_until(lambda: server.started or not thread.is_alive(), seconds=300)
    try:
        with Client(f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}", key) as client:
            client.service = server.lifespan.state["service"]
            yield client
    finally:
        server.should_exit = True
        thread.join()


class Deployment:
    def __init__(self, settings, *, model=True):
        self.settings = settings
        self.database = Database.open(settings)
        portfolio = trained()
        rows = {name: sent.filter(pl.col("borrower_id").is_in(BORROWERS)) for name, sent in portfolio.rows.items()}
        with writing(self.database.ledger) as connection:
            ledger.save_policy(connection, portfolio.policy)
            ledger.append(connection, rows)
        if model:
            self.publish(portfolio.bundle)
        self.key = self.new_key("tester", keys.SCOPES)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.database.close()

    def publish(self, bundle):
        return registry.publish(self.database, self.settings.home, bundle.files)

    def new_key(self, name, scopes=keys.DEFAULT_SCOPES, rate_limit=None):
        with writing(self.database.service) as connection:
            return keys.create(connection, name, scopes, rate_limit)

    def stored_scores(self, borrower_id=None):
        counted = sa.select(sa.func.count()).select_from(scores)
        with reading(self.database.service) as connection:
            return connection.scalar(counted.where(scores.c.borrower_id == borrower_id) if borrower_id else counted)

    def served(self, **settings):
        return served(self.settings.model_copy(update=settings), self.key)

    @property
    def environment(self):
        return {f"LATECAST_{name.upper()}": str(value or "") for name, value in self.settings}

    @contextmanager
    def spawned(self, *options):
        """A client of `latecast serve`. `client.process` is the server, and `client.logs()` its log so far."""
        log = self.settings.home / "serve.log"
        command = [sys.executable, "-m", "latecast", "serve", "--port", "0", *options]
        with (
            log.open("wb") as errors,
            subprocess.Popen(
                command, env=os.environ | self.environment, stdout=subprocess.PIPE, stderr=errors
            ) as server,
        ):
            try:
                line = server.stdout.readline().decode()
                assert line.startswith("Serving on "), log.read_text()
                with Client(line.split()[2].rstrip("."), self.key) as client:
                    client.process = server
                    client.logs = lambda: [json.loads(line) for line in log.read_text().splitlines()]
                    yield client
            finally:
                server.terminate()
