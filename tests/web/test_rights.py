import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from app.scoring import scorer
from app.store import erasure, registry
from tests.servers import Redis, wait_until
from tests.serving import BORROWERS, authorized, challenger, loan
from tests.store.test_erasure import count, holding


@pytest.mark.parametrize("name", ["rights/José/export", "rights <b>x</b>"])
def test_an_admin_exports_holds_and_erases_a_borrower_who_then_stays_erased(shared, client, replica, name):
    address, hold = (f"/{folder}/{quote(name, safe='')}" for folder in ("borrowers", "holds"))
    client.events(repayments=[loan(name)]).raise_for_status()
    once = {"Idempotency-Key": quote(name)}
    made = client.scored(name, headers=once)
    assert [one["answer"] for one in client.get(f"{address}/export").json()["scores"]] == [made]

    assert client.put(hold, params={"reason": "case 12"}).json()["placed_by"] == "tester"
    assert [one["reason"] for one in replica.get("/holds").json()] == ["case 12"]
    assert replica.delete(address).json()["code"] == "legal_hold"
    assert [client.delete(hold).status_code for _ in range(2)] == [200, 404]

    receipt = replica.delete(address).raise_for_status().json()
    assert (receipt["borrower_id"], receipt["removed"]["repayments"], receipt["removed"]["scores"]) == (name, 1, 1)
    assert client.events(repayments=[loan(name)]).json()["skipped"] == 1
    answers = [
        client.score(name, headers=once),
        client.score(name, events={"repayments": [loan(name)]}),
        client.history(name),
        client.get("/explain", params={"borrower_id": name}),
        client.get(f"{address}/export"),
    ]
    assert [answer.status_code for answer in answers] == [404] * 5
    assert client.delete(address).json()["erased_at"] == receipt["erased_at"]


def test_only_an_admin_may(shared, client):
    ordinary, one = authorized(shared.new_key("no admin")), BORROWERS[0]
    routes = [("DELETE", f"/borrowers/{one}"), ("GET", f"/borrowers/{one}/export"), ("GET", "/holds")]
    for method, path in [*routes, ("PUT", f"/holds/{one}"), ("DELETE", f"/holds/{one}")]:
        assert client.request(method, path, headers=ordinary).status_code == 403
    assert client.delete("/borrowers/never-heard-of").status_code == 404
    assert client.put(f"/holds/{one}", params={"reason": "a\0b"}).json()["field"] == "reason"


def test_a_score_that_read_the_history_before_the_erasure_is_not_stored_after_it(deployment, monkeypatch):
    computed, erased, draft = threading.Event(), threading.Event(), scorer.draft

    def slow(*arguments):
        drafts = draft(*arguments)
        computed.set()
        erased.wait()
        return drafts

    with deployment.served() as client, ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(scorer, "draft", slow)
        scoring = pool.submit(client.score, BORROWERS[0], explain=True)
        computed.wait()
        erasure._delete(deployment.database, BORROWERS[0], "another replica")
        erased.set()
        assert scoring.result().json()["code"] == "unknown_borrower"
    assert deployment.stored_scores() == 0


def test_under_load_nothing_of_an_erased_borrower_is_left_in_files_redis_or_logs(deployment):
    name, settings, stop = "Zq-7731", deployment.settings, threading.Event()
    deployment.publish(challenger())
    registry.shadow(deployment.database, settings.home, challenger().version)
    with Redis() as redis, ThreadPoolExecutor(4) as pool:
        deployment.settings = settings.model_copy(update={"redis_url": redis.url})
        with deployment.spawned() as client:

            def repeat(call):
                statuses = set()
                while not stop.is_set():
                    statuses.add(call().status_code)
                return statuses | {call().status_code}

            events = {"repayments": [loan(name, loan_id="loan-of-zq")]}
            client.scored(BORROWERS[0], events=events)  # another's request, which carries this borrower's rows
            calls = [
                lambda: client.score(name),
                lambda: client.score(name, dry_run=True),
                lambda: client.score(BORROWERS[0]),
                lambda: client.events(**events),
            ]
            running = [pool.submit(repeat, call) for call in calls]
            try:
                wait_until(
                    lambda: deployment.stored_scores(name) and count(deployment.database.service, "shadow_scores")
                )
                assert redis.client().dbsize() == 2
                receipt = client.delete(f"/borrowers/{name}").json()
            finally:
                stop.set()
            assert [done.result() for done in running] == [{200, 404}, {200, 404}, {200}, {200}]
            assert receipt["complete"] and receipt["removed"]["shadow_scores"]
            assert not holding(settings.home, [name, "loan-of-zq"])  # the server's log is there too
            assert redis.client().dbsize() == 1 and deployment.stored_scores(name) == 0
            assert name not in client.get(f"/borrowers/{BORROWERS[0]}/export").text
