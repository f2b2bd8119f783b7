import subprocess
from contextlib import closing

import pytest

from app.errors import LatecastError
from app.settings import Settings
from app.store.backup import back_up
from app.store.database import Database
from tests.faults.traffic import Traffic
from tests.servers import program, wait_until
from tests.serving import BORROWERS, Deployment


def test_a_backup_made_under_writes_restores_to_a_store_that_serves(settings, tmp_path, request):
    with Deployment(settings) as deployment, deployment.served() as client:
        traffic = Traffic(deployment.key)
        client.scored(BORROWERS[0])
        explained = client.get(f"/explain/{BORROWERS[0]}").json()
        with traffic.running(str(client.base_url)):
            wait_until(lambda: len(traffic.acknowledged) > 5)
            earlier = set(traffic.acknowledged)
            if settings.database_url:
                dump, url = tmp_path / "latecast.dump", request.getfixturevalue("postgres").new_database()
                subprocess.run(
                    [program("pg_dump"), "--format=custom", "--file", dump, settings.database_url], check=True
                )
                restore = [program("pg_restore"), "--single-transaction", "--no-owner", "--dbname", url, dump]
                subprocess.run(restore, check=True)
            else:
                url = None
                back_up(deployment.database, tmp_path / "restored")

    restored = {"home": tmp_path / "restored", "database_url": url}
    with closing(Database.open(Settings(**restored))) as database:
        traffic.check(database, complete=False)
    with deployment.served(**restored) as client:
        assert client.get(f"/explain/{BORROWERS[0]}", params={"score_id": explained["score_id"]}).json() == explained
        assert all(client.score(name).is_success for name in earlier)


def test_a_backup_overwrites_nothing(database, tmp_path):
    (tmp_path / "earlier").mkdir()
    with pytest.raises(LatecastError, match="exists already" if database.ledger.name == "sqlite" else "pg_dump"):
        back_up(database, tmp_path / "earlier")
