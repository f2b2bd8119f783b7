"""A portfolio with a live model, on either database, and a server on it."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from app.history.policy import Policy
from app.history.rows import Rows
from app.models.bundle import Bundle
from app.settings import Settings
from app.store import keys, ledger, registry
from app.store.database import Database, writing
from benchmarks.load import Target, lines, serving
from tests.servers import Postgres, free_port

DATABASES = ("sqlite", "postgresql")


def empty_store(stack: ExitStack, home: Path, kind: str) -> Settings:
    url = stack.enter_context(Postgres()).new_database() if kind == "postgresql" else None
    return Settings(home=home, database_url=url, redis_url=None)


def fill(settings: Settings, rows: Rows, policy: Policy, bundle: Bundle) -> str:
    """Gives a key."""
    with closing(Database.open(settings)) as database:
        with writing(database.ledger) as connection:
            ledger.save_policy(connection, policy)
            ledger.append(connection, rows)
            connection.exec_driver_sql("ANALYZE")
        registry.publish(database, settings.home, bundle.files)
        with writing(database.service) as connection:
            return keys.create(connection, "benchmark")


def cache_ledger(home: Path, *, held: bool) -> None:
    """Put SQLite's ledger, if there is one, into the system's cache or out of it."""
    for path in home.glob("latecast.db"):
        with path.open("rb") as file:
            if not held:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            while held and file.read(2**20):
                pass


def variables(settings: Settings) -> dict[str, str]:
    return {f"LATECAST_{name.upper()}": str(value or "") for name, value in settings}


@contextmanager
def scoring(settings: Settings, key: str, requests: list[object], workers: int = 1) -> Iterator[Target]:
    """POST /score of a server that has answered once."""
    port = free_port()
    command = [sys.executable, "-m", "latecast", "serve", "--port", port, "--workers", workers]
    route = f"http://127.0.0.1:{port}/score", lines(settings.home / f"requests-{port}", requests)
    with serving(command, variables(settings), *route, Authorization=f"Bearer {key}") as target:
        target.answers(1)
        yield target
