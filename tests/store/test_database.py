import subprocess
import sys
from contextlib import ExitStack, closing

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.errors import BadSettings, Unavailable
from app.settings import Settings
from app.store import ledger, ledger_tables, service_tables
from app.store.bulk import driver_cursor
from app.store.database import Database, reading, writing
from tests.servers import free_port


def test_the_migrations_build_the_schema_that_the_code_describes(database):
    parts = [(database.ledger, ledger_tables.metadata), (database.service, service_tables.metadata)]
    for engine, metadata in parts:
        elsewhere = {name for _, other in parts if other is not metadata for name in other.tables}

        def included(name, kind, _, elsewhere=elsewhere):
            return kind != "table" or not (name in elsewhere or name.endswith("_revision"))

        with reading(engine) as connection:
            context = MigrationContext.configure(connection, opts={"include_name": included})
            assert compare_metadata(context, metadata) == []


def test_replicas_that_start_together_migrate_once(settings):
    start = (
        "import sys, alembic.command\n"
        "from app.settings import Settings; from app.store.database import Database\n"
        "print(flush=True); Database.open(Settings.model_validate_json(sys.stdin.read()))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    replicas = [subprocess.Popen([sys.executable, "-c", start], **pipes) for _ in range(3)]
    for replica in replicas:
        replica.stdout.readline()
    for replica in replicas:
        replica.stdin.write(settings.model_dump_json())
        replica.stdin.close()
    assert [replica.wait() for replica in replicas] == [0] * 3


def test_a_database_from_a_newer_release_is_refused(settings, database):
    with writing(database.ledger) as connection:
        connection.execute(sa.text("UPDATE ledger_revision SET version_num = '9999'"))
    with pytest.raises(BadSettings, match="newer release"):
        Database.open(settings)


def test_a_server_that_is_down_is_reported_without_its_password():
    with pytest.raises(Unavailable, match="database is not available") as refusal:
        Database.open(Settings(database_url=f"postgres://lender:hunter2@127.0.0.1:{free_port()}/scores"))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("url", ["scores", "mysql://127.0.0.1/scores", "sqlite://"])
def test_other_databases_are_refused(url):
    with pytest.raises(BadSettings, match="LATECAST_DATABASE_URL"):
        Database.open(Settings(database_url=url))


def test_a_transaction_that_fails_or_is_rolled_back_leaves_nothing_for_the_next_to_commit(database):
    def add_hold(connection, borrower_id):  # past SQLAlchemy, as bulk loads go
        driver_cursor(connection).execute(f"INSERT INTO holds VALUES ('{borrower_id}', 0, 'tester', NULL)")

    with pytest.raises(ZeroDivisionError), writing(database.service) as connection:
        add_hold(connection, "failed")
        raise ZeroDivisionError
    with writing(database.service) as connection:
        add_hold(connection, "rolled back")
        connection.rollback()
    with writing(database.service) as connection:
        add_hold(connection, "kept")
    with reading(database.service) as connection:
        assert connection.exec_driver_sql("SELECT borrower_id FROM holds").scalars().all() == ["kept"]


def test_one_failure_after_a_restart_renews_every_connection(postgres, tmp_path):
    url = postgres.new_database()
    with closing(Database.open(Settings(home=tmp_path, database_url=url))) as database:

        def read_on_four_connections():
            with ExitStack() as stack:
                return {ledger.read_state(stack.enter_context(reading(database.ledger))).position for _ in range(4)}

        before = read_on_four_connections()
        with psycopg.connect(url) as other:
            other.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND application_name = 'latecast'"
            )
        with pytest.raises(Unavailable):
            read_on_four_connections()
        assert read_on_four_connections() == before
