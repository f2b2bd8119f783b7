"""`latecast serve`, as a process."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
from prometheus_client.parser import text_string_to_metric_families

from app.logs import log_error
from app.store import ledger
from app.store.database import writing
from tests.servers import wait_until
from tests.serving import BORROWERS, Deployment, loan

FRESH = {"Connection": "close"}  # each request may then reach either worker


def total(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics", headers=FRESH).text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def test_two_workers_add_up_their_metrics_log_no_secrets_and_finish_their_requests_when_stopped(deployment):
    secret = "Secret-Borrower"
    with deployment.spawned("--workers", "2") as client, ThreadPoolExecutor(1) as pool:
        workers = [one for one in psutil.Process(client.process.pid).children() if "spawn_main" in str(one.cmdline())]
        assert len(workers) == 2
        for month, resting in enumerate(workers, 3):
            resting.suspend()
            try:
                day = f"2025-0{month}-10"
                client.events(FRESH, repayments=[loan(secret, due_date=day, paid_date=day)]).raise_for_status()
                assert len(client.score(secret, FRESH).json()["attention"]) == month - 2
            finally:
                resting.resume()
        wait_until(lambda: total(client, "latecast_requests_total", route="/score", status="200") == 2)
        assert total(client, "latecast_scores_total") == 2

        for path in (f"/explain/{secret}", f"/borrowers/{secret}/history", f"/{secret}?key={deployment.key}"):
            client.get(path)
        request_id = client.score(f"{secret}?").json()["request_id"]
        assert client.score(BORROWERS[0], {"X-Request-ID": "mine-1"}).headers["x-request-id"] == "mine-1"
        assert secret not in client.get("/metrics").text

        with writing(deployment.database.ledger) as importing:
            ledger.take_turn(importing)
            under_way = pool.submit(client.events, repayments=[loan("last")])
            client.get("/livez", headers=FRESH)
            client.process.terminate()
            wait_until(lambda: sum(worker.status() != "zombie" for worker in workers if worker.is_running()) == 1)
        assert under_way.result().status_code == 200
        assert client.process.wait() == 0

    lines = client.logs()
    assert secret not in json.dumps(lines)
    assert deployment.key not in json.dumps(lines)
    (line,) = (line for line in lines if line.get("request_id") == request_id)
    assert (line["route"], line["status"], line["caller"]) == ("/score", 404, "tester")
    assert {"/explain/{borrower}", "/borrowers/{borrower_id}/history", "other"} < {line.get("route") for line in lines}


def test_a_server_loads_no_training_library_and_a_port_in_use_is_a_clear_error(sqlite_settings):
    with Deployment(sqlite_settings) as deployment, deployment.spawned() as client:
        client.scored(BORROWERS[0], explain=True)
        assert not [one for one in psutil.Process(client.process.pid).memory_maps() if "tensorflow" in one.path]
        command = [sys.executable, "-m", "latecast", "serve", "--port", str(client.base_url.port)]
        second = subprocess.run(command, env=deployment.environment, capture_output=True, text=True)
        assert (second.returncode, second.stderr.startswith("Error: Cannot serve on 127.0.0.1")) == (1, True)

        with socket.create_connection(("127.0.0.1", client.base_url.port)) as leaving:
            head = f"POST /score HTTP/1.1\r\nAuthorization: Bearer {deployment.key}\r\nContent-Length: 50\r\n\r\n{{"
            leaving.sendall(head.encode())
        wait_until(lambda: 499 in [line.get("status") for line in client.logs()])
        client.process.terminate()
        assert client.process.wait() == 0


def test_a_logged_error_has_its_place_but_not_its_text(monkeypatch):
    lines = []
    monkeypatch.setattr("app.logs.log", lambda level, event, **fields: lines.append(json.dumps(fields)))
    try:
        {}["Secret-Borrower"]
    except KeyError as error:
        log_error("request_failed", error)
    assert json.loads(lines[-1])["error"] == "KeyError"
    assert "test_server:" in lines[-1]
    assert "Secret" not in lines[-1]
