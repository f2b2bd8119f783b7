"""Connections, transactions and migrations, for SQLite and PostgreSQL alike."""

import sqlite3
import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from app.errors import BadSettings, Unavailable
from app.settings import Settings

CONNECT_SECONDS = 5
LOCK_SECONDS = {"ledger": 300, "service": 10}  # a writer to the ledger may have to wait for a whole import
# A commit that finds SQLite's log this long makes a checkpoint. For scores, `Checkpoints` has mostly done that.
_LOG_PAGES = {"ledger": 1000, "service": 8000}
_MIGRATION_LOCK = 0x6C617465  # any number: it names the PostgreSQL advisory lock that migrations take
_SNAPSHOT = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"


@dataclass(frozen=True)
class Database:
    """The ledger holds what the lender sent; `service` holds keys, models and scores.

    On PostgreSQL both are in one database. SQLite allows one writer a file, so there they are two files, and
    scores are still stored while an import writes.
    """

    ledger: sa.Engine
    service: sa.Engine

    @classmethod
    def open(cls, settings: Settings) -> Self:
        """Connect, and bring the schema up to date."""
        ledger = service = _url(settings)
        if ledger.get_backend_name() == "sqlite":
            path = Path(str(ledger.database))
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            service = ledger.set(database=str(path.with_stem(f"{path.stem}-service")))
        database = cls(_engine(ledger, "ledger"), _engine(service, "service"))
        _migrate(database.ledger, "ledger")
        _migrate(database.service, "service")
        return database

    def close(self) -> None:
        for engine in (self.ledger, self.service):
            while _spare(engine):
                _connect(engine).close()
            engine.dispose()


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.home.absolute() / "latecast.db"))
    try:
        url = sa.make_url(settings.database_url)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise BadSettings("LATECAST_DATABASE_URL must be like postgresql://user:password@host/name or sqlite:///file.db.")


def _engine(url: sa.URL, part: str) -> sa.Engine:
    # Parameters are borrowers' data, which must stay out of error texts and so out of logs.
    options: dict[str, Any] = {"hide_parameters": True, "pool_timeout": CONNECT_SECONDS, "max_overflow": 20}
    options["pool_use_lifo"] = True  # the connection used last has the warmest caches
    options["execution_options"] = {"spare": deque()}
    if url.get_backend_name() == "sqlite":
        engine = sa.create_engine(url, connect_args={"timeout": LOCK_SECONDS[part], "isolation_level": None}, **options)
        sa.event.listen(engine, "connect", partial(_prepare_sqlite, _LOG_PAGES[part]))
        return engine
    network = {
        "connect_timeout": CONNECT_SECONDS,
        "tcp_user_timeout": 30_000,
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "application_name": "latecast",
        "client_encoding": "utf8",
    }
    engine = sa.create_engine(url, connect_args={k: v for k, v in network.items() if k not in url.query}, **options)

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        connection.execute(f"SET lock_timeout = '{LOCK_SECONDS[part]}s'")
        # Writers take turns on a row lock, and must then see what the one before them committed.
        connection.execute("SET default_transaction_isolation = 'read committed'")
        connection.execute(
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
        )
        connection.commit()

    return engine


def _prepare_sqlite(log_pages: int, connection: sqlite3.Connection, _: object) -> None:
    # Changing the journal mode does not wait for other connections, so processes that create the file together retry.
    for attempts_left in reversed(range(100)):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempts_left:
                raise
            time.sleep(0.05)
    connection.execute("PRAGMA synchronous = FULL")  # a commit survives a power cut
    connection.execute("PRAGMA secure_delete = ON")  # erased rows leave nothing in free pages
    connection.execute("PRAGMA journal_size_limit = 67108864")  # the log shrinks again after an import
    connection.execute("PRAGMA cache_size = -32768")
    connection.execute(f"PRAGMA wal_autocheckpoint = {log_pages}")


def writing(engine: sa.Engine) -> AbstractContextManager[sa.Connection]:
    """A transaction that is durable once the block ends. `connection.rollback()` inside it stores nothing."""
    # On SQLite, a reader that began writing later could not wait its turn.
    return _transaction(engine, "BEGIN IMMEDIATE" if engine.dialect.name == "sqlite" else None)


def reading(engine: sa.Engine) -> AbstractContextManager[sa.Connection]:
    """Every read in the block sees the database as it stood at the first."""
    return _transaction(engine, "BEGIN" if engine.dialect.name == "sqlite" else _SNAPSHOT)


@contextmanager
def pinned(engine: sa.Engine) -> Iterator[sa.Connection]:
    """`reading` on SQLite, with the snapshot taken at once and not at the block's first read."""
    with reading(engine) as connection:
        connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").all()
        yield connection


def _spare(engine: sa.Engine) -> deque[sa.Connection]:
    """The connection used last. It stays out of the pool, whose bookkeeping costs more than a score's queries."""
    spare: deque[sa.Connection] = engine.get_execution_options()["spare"]
    return spare


def _connect(engine: sa.Engine) -> sa.Connection:
    try:
        return _spare(engine).pop()
    except IndexError:
        pass
    return engine.connect()


@contextmanager
def _transaction(engine: sa.Engine, opening: str | None) -> Iterator[sa.Connection]:
    driver = engine.dialect.loaded_dbapi
    try:
        connection, kept = _connect(engine), False
        try:
            transaction = connection.begin()
            if opening:
                connection.connection.cursor().execute(opening)
            yield connection
            plain = transaction.is_active  # after a rollback in the block, the pool clears whatever was begun since
            connection.commit()  # also after reading: a rollback would make psycopg drop its prepared statements
            if kept := plain and not _spare(engine):
                _spare(engine).append(connection)
        except driver.OperationalError as error:  # from the driver's own cursor, which SQLAlchemy does not see
            if engine.dialect.is_disconnect(error, connection.connection, None):
                engine.dispose()  # the pool's other connections are from before the restart too
            connection.invalidate()
            raise
        finally:
            if not kept:
                connection.close()
    except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError, driver.OperationalError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise Unavailable(f"The database is not available: {cause}") from error


def _migrate(engine: sa.Engine, part: str) -> None:
    folder = Path(str(files("migrations")))
    # Revisions are numbered files. Comparing numbers spares most runs the loading of Alembic, and the write lock.
    known = sorted(script.name.partition("_")[0] for script in (folder / part / "versions").glob("[0-9]*.py"))
    table = sa.table(f"{part}_revision", sa.column("version_num"))
    with reading(engine) as connection:
        stored = connection.scalar(sa.select(table)) if sa.inspect(connection).has_table(table.name) else None
    if stored == known[-1]:
        return
    if stored is not None and stored not in known:
        raise BadSettings("The database was written by a newer release of latecast. Upgrade latecast to open it.")

    from alembic import command
    from alembic.config import Config

    with writing(engine) as connection:
        if engine.name == "postgresql":  # replicas that start together take turns, and the later find nothing to do
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config = Config(attributes={"connection": connection, "version_table": table.name})
        config.set_main_option("path_separator", "newline")
        config.set_main_option("script_location", str(folder).replace("%", "%%"))
        config.set_main_option("version_locations", str(folder / part / "versions").replace("%", "%%"))
        command.upgrade(config, "head")
