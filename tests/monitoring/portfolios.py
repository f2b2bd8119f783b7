"""Simulated portfolios that have been scored month after month, by the service's own steps but without HTTP."""

from contextlib import contextmanager

import polars as pl
from typer.testing import CliRunner

from app.history.calendar import DAY
from app.scoring.contract import ScoreRequest
from app.scoring.drafts import Ask, draft
from app.store import ledger, registry, scores
from app.store.database import Database, reading, writing
from app.store.keys import Caller
from latecast.cli import build
from tests.lending import checked, instant
from tests.trained import trained

CALLER = Caller("", "tester", frozenset(), None)
YEAR = [f"2025-{month:02}-05" for month in range(1, 13)]


@contextmanager
def stocked(settings, rows=None):
    """A database with these rows, and the trained bundle live."""
    database = Database.open(settings)
    with writing(database.ledger) as connection:
        ledger.save_policy(connection, trained().policy)
        ledger.append(connection, rows or {})
    registry.publish(database, settings.home, trained().bundle.files)
    yield database
    database.close()


def drafts_of(database, requests, bundle=None):
    asks = [Ask(CALLER, ScoreRequest(**request)) for request in requests]
    with reading(database.ledger) as connection:
        state = ledger.read_state(connection)
        found = ledger.read_packed(connection, [ask.request.borrower_id for ask in asks])
    return draft(bundle or trained().bundle, state, asks, [found[ask.request.borrower_id] for ask in asks])


def score(database, requests, bundle=None):
    """Their rows in the table of scores."""
    made = []
    with writing(database.service) as connection:
        for start in range(0, len(requests), 250):
            rows = [one.row for one in drafts_of(database, requests[start : start + 250], bundle)]
            scores.add(connection, rows)
            made += rows
    return made


def due_soon(rows, day):
    """A request for each borrower who has an instalment due within a month of the day."""
    at = instant(day)
    due = rows["repayments"].filter(pl.col("start_date") <= at, (pl.col("due_date") - at // DAY).is_between(1, 31))
    return [{"borrower_id": one, "as_of": day} for one in due["borrower_id"].unique().sort()]


def joined_between(rows, first_day, last_day):
    """A closed book: only those whose first loan began then. Their histories lengthen together."""
    began = rows["repayments"].group_by("borrower_id").agg(pl.min("start_date"))
    ids = began.filter(pl.col("start_date").is_between(instant(first_day), instant(last_day)))["borrower_id"].implode()
    return {name: sent.filter(pl.col("borrower_id").is_in(ids)) for name, sent in rows.items()}


def send(database, *rows):
    """Rows written by hand, of any borrowers."""
    with writing(database.ledger) as connection:
        return ledger.append(connection, checked(rows))


def command(settings, *arguments):
    """Runs in this process. A user's mistake is the result's `exception`."""
    environment = {f"LATECAST_{name.upper()}": str(value or "") for name, value in settings}
    return CliRunner().invoke(build(), list(map(str, arguments)), env=environment)
