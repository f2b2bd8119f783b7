"""Legal holds. A held borrower cannot be erased, and their scores outlast the retention period."""

from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, Row, select, text

from app import limits
from app.errors import LatecastError, UnknownBorrower
from app.history.calendar import calendar_of, now
from app.store import ledger
from app.store.database import Database, reading, writing
from app.store.service_tables import holds


class OnHold(LatecastError):
    status = 409
    code = "legal_hold"
    title = "The borrower is under a legal hold"


class NoHold(LatecastError):
    status = 404
    code = "no_hold"
    title = "The borrower is under no legal hold"


class Hold(BaseModel):
    borrower_id: str
    placed_at: str
    placed_by: str
    reason: str | None


def place(database: Database, borrower_id: str, author: str, reason: str | None) -> Hold:
    """A hold that is already there stays as it is."""
    if reason and (len(reason) > limits.TEXT_CHARACTERS or not reason.isprintable()):
        raise LatecastError(f"A reason is one line of at most {limits.TEXT_CHARACTERS:,} characters.", "reason")
    with writing(database.service) as connection:
        take_turn(connection)
        with reading(database.ledger) as rows:
            if not ledger.read_versions(rows, [borrower_id]):
                raise UnknownBorrower(borrower_id)
        if standing := find(connection, borrower_id):
            return standing
        placed = holds.insert().values(borrower_id=borrower_id, placed_at=now(), author=author, reason=reason)
        return _hold(connection.execute(placed.returning(holds)).one())


def release(database: Database, borrower_id: str) -> Hold:
    with writing(database.service) as connection:
        row = connection.execute(holds.delete().where(holds.c.borrower_id == borrower_id).returning(holds)).first()
    if row is None:
        raise NoHold(f"Borrower {borrower_id!r} is under no legal hold. Ids are exact text.", "borrower_id")
    return _hold(row)


def find(connection: Connection, borrower_id: str) -> Hold | None:
    row = connection.execute(select(holds).where(holds.c.borrower_id == borrower_id)).first()
    return None if row is None else _hold(row)


def listed(database: Database) -> list[Hold]:
    with reading(database.service) as connection:
        return list(map(_hold, connection.execute(select(holds).order_by(holds.c.placed_at))))


def take_turn(connection: Connection) -> None:
    """Whatever deletes, and whoever places a hold, take turns: nothing is deleted once its hold is acknowledged."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("LOCK TABLE holds IN EXCLUSIVE MODE"))


def _hold(row: Row[Any]) -> Hold:
    placed_at = calendar_of("UTC").iso(row.placed_at)
    return Hold(borrower_id=row.borrower_id, placed_at=placed_at, placed_by=row.author, reason=row.reason)
