"""Copies SQLite's log of scores into the database on a thread, which a commit would otherwise stop to do."""

import sqlite3
import threading
from contextlib import closing, suppress
from queue import SimpleQueue

import sqlalchemy as sa

from app.errors import Unavailable
from app.store.database import pinned

SCORES = 384  # between checkpoints: fewer cost throughput, and more make a commit wait longer behind one


class Checkpoints:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._scores = 0
        self._wanted: SimpleQueue[bool] = SimpleQueue()
        self._thread = threading.Thread(target=self._follow, name="checkpoints", daemon=True)
        self._thread.start()

    def count(self, scores: int) -> None:
        self._scores += scores
        if self._scores >= SCORES and self._engine.name == "sqlite" and self._wanted.empty():
            self._scores = 0
            self._wanted.put(True)

    def close(self) -> None:
        self._wanted.put(False)
        self._thread.join(timeout=5)

    def _follow(self) -> None:
        while self._wanted.get():
            # A fault here loses nothing, and the commits that meet it report it.
            with suppress(sqlite3.Error, sa.exc.SQLAlchemyError, Unavailable):
                # The log starts over only if no commit comes during a checkpoint, which the short second makes likely.
                for _ in range(2):
                    self._checkpoint()

    def _checkpoint(self) -> None:
        """Before SQLite 3.51.3, a commit that starts the log over just as a checkpoint begins can lose later commits.

        An open snapshot rules that out. Either it reads the log, which then cannot start over, or it reads only the
        database file, which then cannot be written to.
        """
        with pinned(self._engine), closing(self._engine.raw_connection()) as connection:
            connection.cursor().execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
