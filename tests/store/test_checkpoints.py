from contextlib import closing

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
