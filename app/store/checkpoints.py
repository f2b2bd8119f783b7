"""Copies SQLite's log of scores into the database on a thread, which a commit would otherwise stop to do."""

import sqlite3
import threading
from contextlib import closing, suppress

import sqlalchemy as sa

PAUSE_SECONDS = 0.05


class Checkpoints:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._written, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._follow, name="checkpoints", daemon=True)
        self._thread.start()

    def written(self) -> None:
        if not self._written.is_set():
            self._written.set()

    def close(self) -> None:
        self._closing.set()
        self._written.set()
        self._thread.join(timeout=5)

    def _follow(self) -> None:
        while self._engine.name == "sqlite" and not self._closing.is_set():
            self._written.wait()
            self._closing.wait(PAUSE_SECONDS)
            self._written.clear()
            # A fault here loses nothing, and the commits that meet it report it.
            with suppress(sqlite3.Error, sa.exc.SQLAlchemyError), closing(self._engine.raw_connection()) as connection:
                # The log starts over only if no commit comes during a checkpoint, which the short second makes likely.
                for _ in range(2):
                    connection.cursor().execute("PRAGMA wal_checkpoint(PASSIVE)")
