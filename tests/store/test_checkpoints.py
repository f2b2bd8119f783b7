import sqlite3
from contextlib import closing

import sqlalchemy as sa

from app.store import keys
from app.store.checkpoints import SCORES, Checkpoints
from app.store.database import Database, writing
from tests.servers import wait_until


def test_what_was_written_reaches_the_database_file_without_another_commit(sqlite_settings):
    with closing(Database.open(sqlite_settings)) as database, closing(Checkpoints(database.service)) as checkpoints:
        with writing(database.service) as connection:
            keys.create(connection, "only in the log")
        path = sqlite_settings.home / "latecast-service.db"
        assert b"only in the log" not in path.read_bytes()
        checkpoints.count(SCORES)
        wait_until(lambda: b"only in the log" in path.read_bytes())
    assert not checkpoints._thread.is_alive()


def test_the_log_cannot_start_over_under_a_checkpoint(sqlite_settings):
    path, outcomes = sqlite_settings.home / "latecast-service.db", []

    def start_over(statement):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(path, timeout=0)) as other:
                outcomes.append("refused" if other.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] else "done")

    with closing(Database.open(sqlite_settings)) as database, closing(Checkpoints(database.service)) as checkpoints:
        with writing(database.service) as connection:
            keys.create(connection, "only in the log")
        sa.event.listen(database.service, "checkout", lambda driver, *_: driver.set_trace_callback(start_over))
        checkpoints._checkpoint()
    assert outcomes == ["refused"]
