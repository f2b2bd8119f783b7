"""Deletes stored scores once they are older than the lender's retention period."""

import time

from sqlalchemy import select

from app.history.calendar import DAY, now
from app.store import holds, ledger, service_tables
from app.store.database import Database, reading, writing
from app.store.erasure import delete_scores
from app.store.scores import id_at
from app.store.service_tables import scores

BATCH = 1000
_REST_SECONDS = 0.1  # SQLite's waiting writers poll, and would never find the lock free between two batches


def expire_scores(database: Database) -> int:
    """How many were deleted. Age counts from when a score was made, whatever its `as_of`."""
    with reading(database.ledger) as connection:
        days = ledger.read_state(connection).policy.score_retention_days
    if days is None:
        return 0
    held = select(service_tables.holds.c.borrower_id)
    expired = (scores.c.score_id < id_at(max(now() - days * DAY, 0))) & scores.c.borrower_id.not_in(held)
    deleted, after = 0, ""
    while True:
        with writing(database.service) as connection:
            holds.take_turn(connection)
            batch = select(scores.c.score_id).where(expired, scores.c.score_id > after).order_by(scores.c.score_id)
            ids = connection.scalars(batch.limit(BATCH)).all()
            deleted += delete_scores(connection, scores.c.score_id.in_(ids))["scores"]
        if len(ids) < BATCH:
            return deleted
        after = ids[-1]
        time.sleep(_REST_SECONDS)
