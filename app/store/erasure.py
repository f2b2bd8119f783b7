"""Erases a borrower. Every step can be repeated, so repeating an erasure finishes one that was cut short."""

import json
from contextlib import ExitStack
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Row, select

from app.errors import Unavailable, UnknownBorrower
from app.history.calendar import calendar_of
from app.store import erasure_fence, holds, ledger
from app.store.bulk import delete_rows
from app.store.cache import HistoryCache
from app.store.database import Database, writing
from app.store.ledger_state import next_position
from app.store.ledger_tables import ROWS, erased, histories, portfolio
from app.store.scrubbing import scrub
from app.store.service_tables import erasures, scores, shadow_scores

_STILL_HELD = (
    "A salted hash of the id, by which later rows for this borrower are skipped.",
    "Backups, exports and files of scores that were made before the erasure.",
    "Models and reports that were trained on the borrower's rows. They hold no id.",
)
_IN_POSTGRESQL = "PostgreSQL's write-ahead log, until its segments are overwritten, and any archive or standby of it."
_IN_REDIS = "Any snapshot or append-only file that Redis wrote before the erasure."


class ErasureReceipt(BaseModel):
    borrower_id: str
    digest: str = Field(description="The salted hash that is kept in place of the id.")
    erased_at: str
    erased_by: str
    removed: dict[str, int] = Field(description="Rows by table, counting every version, and scores.")
    complete: bool = Field(description="False while `unfinished` lists anything.")
    unfinished: list[str] = Field(description="Where bytes may remain that latecast can remove, and what to do.")
    still_held: list[str] = Field(description="What an erasure does not reach.")


def erase(database: Database, cache: HistoryCache | None, borrower_id: str, author: str) -> ErasureReceipt:
    erasure = _delete(database, borrower_id, author)
    unfinished = []
    try:
        scrub(database)
    except Unavailable as error:
        unfinished.append(str(error))
    # Last, because a score that read the history before the deletion may have cached it until the scrub outwaited it.
    if cache:
        try:
            cache.drop(borrower_id)
        except Unavailable as error:
            unfinished.append(f"{error} Repeat the erasure to remove it sooner.")
    return ErasureReceipt(
        borrower_id=borrower_id,
        digest=erasure.digest,
        erased_at=calendar_of("UTC").iso(erasure.position),
        erased_by=erasure.author,
        removed=json.loads(erasure.removed),
        complete=not unfinished,
        unfinished=unfinished,
        still_held=[
            *_STILL_HELD,
            *[_IN_POSTGRESQL] * (database.ledger.name == "postgresql"),
            *[_IN_REDIS] * (cache is not None),
        ],
    )


def delete_scores(connection: Connection, which: ColumnElement[bool]) -> dict[str, int]:
    """With their shadow scores, which SQLite would not cascade to. A score's row is also its idempotency record."""
    shadows = shadow_scores.delete().where(shadow_scores.c.score_id.in_(select(scores.c.score_id).where(which)))
    shadowed = connection.execute(shadows).rowcount
    return {"scores": connection.execute(scores.delete().where(which)).rowcount, "shadow_scores": shadowed}


def _delete(database: Database, borrower_id: str, author: str) -> Row[Any]:
    """Both transactions stay open until nothing can refuse. The ledger's commits first, so no new score can follow."""
    with ExitStack() as later, writing(database.ledger) as rows:
        position = next_position(ledger.take_turn(rows))
        salt = rows.execute(select(portfolio.c.salt)).scalar_one()
        digest = erasure_fence.digest_of(salt, borrower_id)
        removed = {name: delete_rows(rows, table, [borrower_id]) for name, table in ROWS.items()}
        delete_rows(rows, histories, [borrower_id])

        service = later.enter_context(writing(database.service))
        holds.take_turn(service)
        if hold := holds.find(service, borrower_id):
            raise holds.OnHold(
                f"Nothing was erased: {hold.placed_by} placed a legal hold on {hold.placed_at[:10]}. "
                "Release it first, with `latecast borrowers release` or `DELETE /holds/{id}`.",
                "borrower_id",
            )
        erasure_fence.close(service)
        removed |= delete_scores(service, scores.c.borrower_id == borrower_id)

        earlier = service.execute(select(erasures).where(erasures.c.digest == digest).order_by("position")).all()
        if not rows.scalar(select(erased.c.digest).where(erased.c.digest == digest)):
            if not (earlier or any(removed.values())):
                raise UnknownBorrower(borrower_id)
            rows.execute(erased.insert().values(digest=digest, erased_at=position))
        if earlier and not any(removed.values()):
            return earlier[-1]
        rows.execute(portfolio.update().values(position=position))
        erasure = {"position": position, "salt": salt, "digest": digest, "author": author}
        return service.execute(
            erasures.insert().values(removed=json.dumps(removed), **erasure).returning(erasures)
        ).one()
