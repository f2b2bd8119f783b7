"""Concurrent writers that remember what was acknowledged, and the check that the store agrees with them."""

import itertools
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import sqlalchemy as sa

from app.history.calendar import now
from app.monitoring.replay import replay
from app.store import ledger, scores
from app.store.database import reading
from app.store.service_tables import scores as score_table
from tests.serving import BORROWERS, Client, loan


def events(name):
    """Rows in three tables and for two borrowers, so that half of a request would show."""
    paid = {"borrower_id": name, "payment_id": "P", "loan_id": "L1", "paid_date": "2025-03-12", "amount": 100}
    inquiry = {"borrower_id": f"{name}+", "date": "2025-06-01", "institution_type": "bank"}
    return {"repayments": [loan(name)], "payments": [paid], "inquiries": [inquiry]}


class Traffic:
    def __init__(self, key):
        self.key = key
        self.sent, self.acknowledged = set(), set()  # names of events
        self.answers = {}  # by score id
        self.refusals = []

    def request(self, client, kind):
        name = uuid.uuid4().hex
        if kind == "score":
            response = client.score(BORROWERS[len(self.answers) % len(BORROWERS)], {"Idempotency-Key": name})
        else:
            self.sent.add(name)
            response = client.events(**events(name)) if kind == "events" else client.score(name, events=events(name))
        if response.is_error:
            self.refusals.append(response)
            return
        if kind != "score":
            self.acknowledged.add(name)
        if kind != "events":
            self.answers[response.json()["score_id"]] = response.json()

    @contextmanager
    def running(self, url):
        """Until the block ends, or the server goes away."""
        done = threading.Event()

        def write(kind):
            with Client(url, self.key) as client:
                while not done.is_set():
                    try:
                        self.request(client, kind)
                    except httpx.TransportError:
                        return

        with ThreadPoolExecutor(7) as pool:
            writers = [pool.submit(write, kind) for kind in ["score"] * 3 + ["events"] * 3 + ["both"]]
            try:
                yield
            finally:
                done.set()
        for writer in writers:
            writer.result()

    def check(self, database, *, complete=True):
        """Nothing is half-written or wrong and, if `complete`, nothing acknowledged is lost."""
        names = [*self.sent, *(f"{name}+" for name in self.sent)]
        with reading(database.ledger) as connection:
            stored = ledger.read_stored(connection, events("").keys(), names)
            holders = [{name.rstrip("+") for name in rows["borrower_id"]} for rows in stored.values()]
            packed = set(ledger.read_versions(connection, names))
        assert len(holders) == 3
        assert holders[0] == holders[1] == holders[2]
        assert packed == set(itertools.chain.from_iterable((name, f"{name}+") for name in holders[0]))
        with reading(database.service) as connection:
            kept = {row.score_id: scores.stored_from(row).answer for row in connection.execute(sa.select(score_table))}
        assert all(self.answers[score_id] == kept[score_id] for score_id in kept.keys() & self.answers.keys())
        if complete:
            assert self.acknowledged <= holders[0]
            assert self.answers.keys() <= kept.keys()
        replayed = list(replay(database, 0, now()))
        assert [difference for page in replayed for difference in page.differences] == []
        assert sum(page.scores for page in replayed) == len(kept) > 0
