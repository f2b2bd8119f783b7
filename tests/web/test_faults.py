"""Dependencies that stop, hang or go back in time."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from app import metrics
from app.scoring import scorer
from app.settings import Settings
from app.store import cache
from tests.servers import Postgres, Redis, wait_until
from tests.serving import BORROWERS, Deployment, authorized, loan, together

B = BORROWERS[0]


@pytest.fixture
def redis(monkeypatch):
    monkeypatch.setattr(cache, "REST_SECONDS", 0)
    with Redis() as server:
        yield server


def seen(client, borrower_id):
    return client.scored(borrower_id, dry_run=True)


def reads(result):
    return metrics.CACHE.labels(result)._value.get()


def paid_on(day):
    return [loan("cached", paid_date=day, recorded_at=day)]


def test_scores_are_the_same_whatever_happens_to_redis(deployment, redis):
    with deployment.served() as plain, deployment.served(redis_url=redis.url) as cached:

        def assert_same():
            assert [seen(cached, "cached") for _ in range(2)] == [seen(plain, "cached")] * 2
            assert cached.get("/readyz").status_code == 200

        plain.events(repayments=paid_on("2025-03-10")).raise_for_status()
        hits, fallbacks = reads("hit"), reads("fallback")
        assert_same()
        wait_until(lambda: seen(cached, "cached") and reads("hit") > hits)
        (key,) = redis.client().keys()
        assert b"cached" not in key
        assert 0 < redis.client().ttl(key) <= cache.EXPIRY_SECONDS
        redis.client().save()

        plain.events(repayments=paid_on("2025-03-20")).raise_for_status()
        assert seen(cached, "cached")["attention"][0]["days_overdue"] == 10
        redis.stop()
        assert_same()
        redis.start()  # from the snapshot, which has the payment on time
        assert redis.client().exists(key)
        assert_same()
        redis.client().setrange(key, 60, b"damage")
        assert_same()
        redis.client().flushall()
        assert_same()
        redis.pause()
        assert_same()
        redis.resume()
        assert reads("fallback") >= fallbacks + 4

        wait_until(lambda: seen(cached, "cached") and redis.client().keys())
        cached.service.cache.drop("cached")
        assert redis.client().keys() == []


def test_redis_gives_nothing_of_another_deployment_or_of_a_database_before_its_restore(tmp_path, redis):
    def days_overdue_after(home, day):
        with Deployment(Settings(home=home, redis_url=redis.url)) as deployment, deployment.served() as client:
            client.events(repayments=paid_on(day)).raise_for_status()
            return [seen(client, "cached")["attention"][0]["days_overdue"] for _ in range(2)]

    with Deployment(Settings(home=tmp_path / "live")):
        pass
    shutil.copytree(tmp_path / "live", tmp_path / "restored")
    assert days_overdue_after(tmp_path / "live", "2025-03-11") == [1, 1]
    assert days_overdue_after(tmp_path / "restored", "2025-03-12") == [2, 2]
    assert days_overdue_after(tmp_path / "other", "2025-03-13") == [3, 3]


def test_overload_gets_a_quick_503_and_what_was_queued_is_answered(deployment, monkeypatch):
    monkeypatch.setattr(scorer, "QUEUE", 2)
    with deployment.served() as client, ThreadPoolExecutor(3) as pool:
        client.scored(B)
        batcher, release, real = client.service.scorer._batcher, threading.Event(), scorer.draft
        monkeypatch.setattr(scorer, "draft", lambda *arguments: release.wait() and real(*arguments))
        queued = [pool.submit(client.score, B)]
        wait_until(lambda: batcher._running and not batcher._waiting)
        queued += [pool.submit(client.score, B) for _ in range(2)]
        wait_until(lambda: len(batcher._waiting) == 2)
        refused = client.score(B)
        release.set()
        assert (refused.json()["code"], refused.headers["retry-after"]) == ("overloaded", "1")
        assert [future.result().status_code for future in queued] == [200] * 3
    assert deployment.stored_scores() == 4


def test_a_database_that_stops_or_hangs_gives_503_and_the_server_recovers(tmp_path, monkeypatch):
    monkeypatch.setattr(scorer, "TIMEOUT_SECONDS", 1.5)
    with (
        Postgres() as postgres,
        Deployment(Settings(home=tmp_path, database_url=postgres.new_database())) as deployment,
        deployment.served() as client,
    ):
        expected = wait_until(lambda: client.score(B, dry_run=True).json().get("overdue_probability"))
        postgres.stop()
        for response in (client.score(B), client.events(repayments=[loan("lost")]), client.get("/readyz")):
            assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        assert [client.get(path).status_code for path in ("/livez", "/metrics")] == [200, 200]
        assert client.get("/metrics", headers=authorized("lc_unknown")).status_code == 503
        postgres.start()
        assert wait_until(lambda: client.score(B, dry_run=True).json().get("overdue_probability")) == expected

        postgres.pause()
        assert {response.json()["code"] for response in together(lambda _: client.score(B), 8)} == {"timed_out"}
        postgres.resume()
        assert wait_until(lambda: client.score(B, dry_run=True).json().get("overdue_probability")) == expected
        wait_until(lambda: not client.service.scorer._lane._unfinished)
        deployment.database.close()  # its connections are from before the stop
        assert (deployment.stored_scores(), client.history("lost").status_code) == (0, 404)
