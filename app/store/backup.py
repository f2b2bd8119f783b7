"""Copies a live SQLite store into a folder that is itself a home."""

import sqlite3
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import sqlalchemy as sa

from app.errors import LatecastError
from app.settings import Settings
from app.store.database import Database, pinned


def back_up(database: Database, folder: Path) -> None:
    """All of it or none, as it stood when the backup began."""
    if database.ledger.name != "sqlite":
        raise LatecastError("Back up PostgreSQL with pg_dump: the database holds everything. See docs/deployment.md.")
    if folder.exists():
        raise LatecastError(f"{folder} exists already. Name a new folder for each backup.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        unfinished = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".backup-", dir=folder.parent)))
        copy = stack.enter_context(closing(Database.open(Settings(home=unfinished / "home", database_url=None))))
        # A score points into the ledger, so the ledger's snapshot must not be the older of the two.
        sources = [_snapshot(stack, engine) for engine in (database.service, database.ledger)]
        for source, engine in zip(sources, (copy.service, copy.ledger), strict=True):
            with closing(engine.raw_connection()) as target:
                try:
                    source.backup(target.driver_connection)  # type: ignore[arg-type]
                except sqlite3.Error as error:
                    raise LatecastError(f"The backup to {folder} failed: {error}.") from None
        copy.close()
        (unfinished / "home").rename(folder)


def _snapshot(stack: ExitStack, engine: sa.Engine) -> sqlite3.Connection:
    connection = stack.enter_context(pinned(engine))
    driver: sqlite3.Connection = connection.connection.driver_connection  # type: ignore[assignment]
    return driver
