"""Rewrites the database's files, so that what was deleted is gone from their bytes too.

Deleting is not enough on either database. PostgreSQL never blanks a dead row. SQLite's `secure_delete` blanks the row,
but not the copies that it left behind when it moved between pages.
"""

import math
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from app.errors import Unavailable
from app.store.database import Database, reading
from app.store.ledger_tables import ROWS, histories
from app.store.service_tables import holds, scores, shadow_scores

PATIENCE_SECONDS = 10.0  # for readers that began before the deletion
# The most that is rewritten without being asked. Scores wait for it, and give up after 5 seconds ...
MOST_BYTES = 256 * 2**20
MOST_LEDGER_FILE_BYTES = 2 * 2**30  # ... but for SQLite's ledger only events wait, and those may for minutes.

_PERSONAL = {table.name: table for table in (*ROWS.values(), histories, scores, shadow_scores, holds)}
_SIZE = sa.text("SELECT sum(pg_total_relation_size(name::regclass)) FROM unnest(CAST(:names AS text[])) AS name")
# This query's own snapshot counts too: it is as old as the oldest writer in any database of the server.
_OLDER_READERS = sa.text("""
    SELECT count(*) FROM (
        SELECT backend_xmin FROM pg_stat_activity
        WHERE usesysid IS NOT NULL AND (datname = current_database() OR datname IS NULL)
        UNION ALL SELECT xmin FROM pg_replication_slots
    ) AS readers WHERE age(backend_xmin) > age(CAST(:mark AS xid))
""")
_NEXT_TRANSACTION = "SELECT pg_snapshot_xmax(pg_current_snapshot())::xid::text"


class Unscrubbed(Unavailable):
    """The rows are deleted, but their bytes may still be in the files."""


def scrub(database: Database, *, any_size: bool = False) -> None:
    """Unless readers outlast its patience, none that can still see the deleted rows is left when this ends."""
    if database.ledger.name == "postgresql":
        _scrub_postgresql(database.ledger, math.inf if any_size else MOST_BYTES)
        return
    refusals = []
    for engine, most in ((database.ledger, MOST_LEDGER_FILE_BYTES), (database.service, MOST_BYTES)):
        try:
            _scrub_sqlite(engine, math.inf if any_size else most)
        except Unscrubbed as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]


def _scrub_sqlite(engine: sa.Engine, most_bytes: float) -> None:
    with _own_connection(engine) as connection:

        def log_emptied() -> bool:
            return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

        # Writers wait while a checkpoint waits for readers, so it is tried often and never for long.
        connection.execute("PRAGMA busy_timeout = 100")
        _wait_until(log_emptied)
        _check_size(Path(str(engine.url.database)).stat().st_size, most_bytes)
        connection.execute(f"PRAGMA busy_timeout = {int(PATIENCE_SECONDS * 1000)}")
        connection.execute("VACUUM")
        connection.execute("PRAGMA busy_timeout = 100")
        _wait_until(log_emptied)


def _scrub_postgresql(engine: sa.Engine, most_bytes: float) -> None:
    with reading(engine) as connection:
        mark = connection.scalar(sa.text(_NEXT_TRANSACTION))
        size = connection.execute(_SIZE, {"names": list(_PERSONAL)}).scalar_one()

    def readers_gone() -> bool:  # a rewrite copies every row that one of them might still read
        with reading(engine) as connection:
            return not connection.scalar(_OLDER_READERS, {"mark": mark})

    _wait_until(readers_gone)
    _check_size(size, most_bytes)
    with _own_connection(engine) as connection:
        connection.autocommit = True
        # A table that the role may not rewrite is skipped with only a warning.
        skipped: list[str] = []
        connection.add_notice_handler(lambda notice: skipped.append(notice.message_primary))
        connection.execute("SET client_min_messages = warning")
        connection.execute("SET lock_timeout = '2s'")  # readers queue behind a lock that is waited for
        for name, table in _PERSONAL.items():
            connection.execute(f"VACUUM (FULL, ANALYZE) {name}")
            if not connection.execute(f"SELECT 1 FROM {name} LIMIT 1").fetchone() and not skipped:
                # ANALYZE keeps an empty table's old statistics. Restating a column's type drops them.
                types = (f'ALTER "{column.name}" TYPE {column.type.compile(engine.dialect)}' for column in table.c)
                connection.execute(f"ALTER TABLE {name} {', '.join(types)}")
        # The planner's statistics quote sample values. ANALYZE has replaced them, which leaves dead rows there too.
        mark = connection.execute(_NEXT_TRANSACTION).fetchone()[0]
        _wait_until(readers_gone)
        connection.execute("VACUUM FULL pg_statistic")
    if skipped:
        raise Unscrubbed(f"PostgreSQL said: {skipped[0]}. Run `latecast purge` as the database's owner.")


@contextmanager
def _own_connection(engine: sa.Engine) -> Iterator[Any]:
    """The driver's own, outside any transaction. It never goes back to the pool, because its settings change."""
    try:
        with closing(engine.raw_connection()) as pooled:
            connection = pooled.driver_connection
            pooled.detach()
            yield connection
    except (sa.exc.OperationalError, sqlite3.OperationalError, engine.dialect.loaded_dbapi.OperationalError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise Unscrubbed(f"The database's files could not be rewritten: {cause}. Run `latecast purge`.") from error


def _check_size(size: int, most_bytes: float) -> None:
    if size > most_bytes:
        raise Unscrubbed(
            f"Rewriting {size / 2**20:,.0f} MB of the database's files would hold up callers. "
            "Run `latecast purge` at a quiet time."
        )


def _wait_until(done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not done():
        if time.monotonic() > deadline:
            raise Unscrubbed(
                "A long transaction, such as a backup, an import or training, can still see the deleted rows. "
                "Repeat this when it has ended."
            )
        time.sleep(0.05)
