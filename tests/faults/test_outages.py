import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from app.settings import Settings
from tests.faults.traffic import Traffic
from tests.servers import Postgres, wait_until
from tests.serving import Deployment


@pytest.fixture
def small_disk():
    """A file system of its own, in a place that PostgreSQL's user can reach too."""
    with ExitStack() as stack:
        disk = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disk], capture_output=True).returncode:
            pytest.skip("filling a disk needs the right to mount a small one")
        stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        yield disk


def refused_clearly_then_recovers(deployment, begin_fault, end_fault):
    traffic = Traffic(deployment.key)

    def kinds_refused():
        return {response.request.url.path for response in traffic.refusals}

    with deployment.served() as client, traffic.running(str(client.base_url)):
        wait_until(lambda: traffic.acknowledged and traffic.answers)
        begin_fault()
        wait_until(lambda: kinds_refused() == {"/score", "/events"})
        end_fault()
        events, answers = len(traffic.acknowledged), len(traffic.answers)
        wait_until(lambda: len(traffic.acknowledged) > events + 8 and len(traffic.answers) > answers + 8)
    for response in traffic.refusals:
        assert (response.status_code, "retry-after" in response.headers) == (503, True), response.text
        assert "database" in response.json()["detail"]
    deployment.database.close()  # its connections may be from before the fault
    traffic.check(deployment.database)


def test_a_crash_of_postgresql_under_writes(tmp_path):
    with (
        Postgres() as postgres,
        Deployment(Settings(home=tmp_path, database_url=postgres.new_database())) as deployment,
    ):
        refused_clearly_then_recovers(deployment, postgres.stop, postgres.start)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_full_disk_under_writes(small_disk, kind):
    ballast = small_disk / "ballast"

    def fill():
        with suppress(OSError), ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(2**16))

    with ExitStack() as stack:
        url = stack.enter_context(Postgres(small_disk)).new_database() if kind == "postgresql" else None
        deployment = stack.enter_context(Deployment(Settings(home=small_disk / "home", database_url=url)))
        deployment.database.close()  # so that SQLite's log starts empty, and has to grow
        refused_clearly_then_recovers(deployment, fill, ballast.unlink)
