"""A deployment to try things on: simulated borrowers up to today, trained models and a key."""

import json
import os
import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from app.history.book import Book
from app.history.calendar import now
from app.history.questions import open_questions
from app.history.recall import recall
from app.models.bundle import Bundle
from app.models.default import DefaultModel
from app.scoring.prediction import predict
from app.settings import Settings
from app.store import keys
from app.store.database import Database, writing
from app.store.ledger import append, read_book, save_policy
from training.evaluation import step_counts
from training.pipeline import Progress
from training.run import Run, train_and_publish
from training.simulation import simulate

BORROWERS = 2_000
EXAMPLE_REPAYMENTS = 8


class Demo(NamedTuple):
    home: Path
    run: Run
    key: str
    borrower_id: str

    def guide(self, url: str) -> str:
        request = json.dumps({"borrower_id": self.borrower_id, "explain": True})
        unset = "".join(f" {name}=" for name in ("LATECAST_DATABASE_URL", "LATECAST_REDIS_URL") if os.environ.get(name))
        return f"""
The demo is serving on {url}, with {BORROWERS:,} simulated borrowers.

Open a borrower's page:   {url}/explain/{self.borrower_id}
Sign in with this key:    {self.key}
The training report:      {self.run.report.as_uri()}
The API:                  {url}/docs

Score from another terminal:

  curl {url}/score -H 'Authorization: Bearer {self.key}' -H 'Content-Type: application/json' -d '{request}'

Other commands reach the demo with LATECAST_HOME={shlex.quote(str(self.home))}{unset}
Ctrl-C stops it and deletes that folder."""


def set_up(settings: Settings, progress: Progress) -> Demo:
    progress(f"simulating {BORROWERS:,} borrowers")
    rows, policy = simulate(BORROWERS, end=datetime.now(UTC).date())
    database = Database.open(settings)
    with writing(database.ledger) as connection:
        save_policy(connection, policy)
        append(connection, rows)
        book = read_book(connection)
    run = train_and_publish(database, settings.home, progress, simulated=True)
    with writing(database.service) as connection:
        key = keys.create(connection, "demo")
    database.close()
    return Demo(settings.home, run, key, _telling_borrower(book, run.trained.bundle))


def _telling_borrower(book: Book, bundle: Bundle) -> str:
    """One who is up to date and has a repayment coming, but whose history gives the models something to say."""
    moments = recall(book.histories, open_questions(np.arange(len(book.borrower_ids)), now()), book.policy)
    up_to_date = (moments.asked["instalment"] >= 0) & (moments.asked["days_behind"] == 0)
    moments = moments.take(np.flatnonzero(up_to_date & (step_counts(moments) >= EXAMPLE_REPAYMENTS)))
    predicted, default = predict(bundle, moments), cast(DefaultModel, bundle.models["default"])
    riskiest = np.argsort(predicted.log_odds["overdue"])[len(moments) * 3 // 4 :]
    most_patterns = max(riskiest, key=lambda row: len(default.matched(predicted.inputs["default"][row])))
    return book.borrower_ids[int(moments.asked["borrower"][most_patterns])]
