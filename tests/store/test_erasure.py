import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import psycopg
import pytest
import sqlalchemy as sa

from app.errors import UnknownBorrower
from app.history.calendar import DAY, now
from app.store import erasure, erasure_fence, holds, ledger, retention, scores, scrubbing
from app.store.cache import HistoryCache
from app.store.database import reading, writing
from app.store.erasure import erase
from tests.lending import inquiry, instalment, payment
from tests.monitoring.portfolios import command, drafts_of, score, send, stocked
from tests.servers import Redis, wait_until
from training.simulation import simulate

ID = "Zq-7731-José"
TRACES = ("Zq-7731", "loan-of-zq", "Zq Street", "zq-idempotency")


def holding(folder, texts):
    """Another process reads, because closing a file here would drop SQLite's locks on it."""
    patterns = [part for text in texts for part in ("-e", text)]
    return subprocess.run(["grep", "-rlaF", *patterns, folder], capture_output=True, text=True).stdout.split()


def count(engine, table):
    with reading(engine) as connection:
        return connection.scalar(sa.text(f"SELECT count(*) FROM {table}"))


def known(database, borrower_id=ID):
    with reading(database.ledger) as connection:
        return bool(ledger.read_stored(connection, ["repayments"], [borrower_id]))


def rows_of(borrower_id):
    rows = [
        ("borrowers", {"address": "1 Zq Street"}),
        instalment(loan_id="loan-of-zq"),
        payment("2026-03-12", loan_id="loan-of-zq"),
        inquiry("2026-02-01"),
        ("outcomes", {"as_of": "2026-03-01", "overdue": True}),
    ]
    return [(table, columns | {"borrower_id": borrower_id}) for table, columns in rows]


@pytest.fixture
def database(settings):
    with stocked(settings) as database:
        send(database, *rows_of(ID), instalment(borrower_id="B2"))
        send(database, ("borrowers", {"borrower_id": ID, "address": "2 Zq Street"}))
        mine, others = (one.row for one in drafts_of(database, [{"borrower_id": ID}, {"borrower_id": "B2"}]))
        with writing(database.service) as connection:
            scores.add(connection, [mine._replace(idempotency_key="zq-idempotency"), others])
            scores.add_shadows(connection, [{"score_id": row.score_id, "model_version": "v"} for row in (mine, others)])
        yield database


def files_of(settings, database, request):
    """SQLite's files with their logs, or this database's own among PostgreSQL's: all but its log."""
    if settings.database_url is None:
        return settings.home
    postgres = request.getfixturevalue("postgres")
    with psycopg.connect(postgres.url(database.ledger.url.database)) as connection:
        connection.execute("CHECKPOINT")
        (oid,) = connection.execute("SELECT oid FROM pg_database WHERE datname = current_database()").fetchone()
    return postgres.folder / "data" / "base" / str(oid)


def test_an_erased_borrower_is_in_none_of_the_files_and_others_stay(settings, database, request):
    with writing(database.ledger) as connection:
        connection.execute(sa.text("ANALYZE"))
    assert all(holding(files_of(settings, database, request), [trace]) for trace in TRACES)
    receipt = erase(database, None, ID, "tester")
    assert not holding(files_of(settings, database, request), TRACES)
    if settings.database_url:  # as the receipt says
        assert holding(request.getfixturevalue("postgres").folder / "data" / "pg_wal", TRACES)
        assert any("write-ahead log" in place for place in receipt.still_held)
    removed = {"borrowers": 2, "repayments": 1, "payments": 1, "inquiries": 1, "outcomes": 1}
    assert receipt.complete and receipt.removed == removed | {"scores": 1, "shadow_scores": 1}
    assert known(database, "B2") and count(database.service, "scores") == count(database.service, "shadow_scores") == 1
    assert erase(database, None, ID, "someone else") == receipt


def test_copies_that_moving_rows_left_in_sqlites_pages_go_too(sqlite_settings):
    rows = simulate(300, 0)[0]
    with stocked(sqlite_settings) as database:
        for part in range(12):  # rows that arrive over time make pages split and rebalance
            with writing(database.ledger) as connection:
                ledger.append(connection, {"inquiries": rows["inquiries"].filter(pl.col("row") % 12 == part)})
        gone = rows["inquiries"]["borrower_id"].unique().sort()[::3].to_list()
        for borrower_id in gone[1:]:
            erasure._delete(database, borrower_id, "tester")
        with database.ledger.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        assert holding(sqlite_settings.home, gone[1:]), "deleting alone was enough, so this proves nothing"
        erase(database, None, gone[0], "tester")
        assert not holding(sqlite_settings.home, gone)


def test_an_old_event_that_is_delivered_again_does_not_bring_the_borrower_back(database):
    erase(database, None, ID, "tester")
    receipt = send(database, *rows_of(ID), payment("2026-03-10", borrower_id="B2"))
    assert (receipt.counts["payments"].skipped, receipt.counts["payments"].new) == (1, 1)
    assert not known(database)


def test_an_unknown_id_is_refused_and_not_barred(database):
    with pytest.raises(UnknownBorrower):
        erase(database, None, "B3", "tester")
    assert send(database, instalment(borrower_id="B3")).counts["repayments"].new == 1


def test_a_hold_keeps_everything_until_it_is_released(settings, database):
    assert command(settings, "borrowers", "hold", ID, "--reason", "case 12").exit_code == 0
    assert "case 12" in command(settings, "borrowers", "holds").stdout
    assert isinstance(command(settings, "borrowers", "erase", ID).exception, holds.OnHold)
    assert known(database) and count(database.service, "scores") == 2 and count(database.ledger, "erased") == 0
    assert command(settings, "borrowers", "release", ID).exit_code == 0
    erased = command(settings, "borrowers", "erase", ID)
    assert erased.exit_code == 0 and json.loads(erased.stdout)["removed"]["scores"] == 1
    assert isinstance(command(settings, "borrowers", "hold", ID).exception, UnknownBorrower)


def test_repeating_finishes_an_erasure_that_crashed_between_its_two_commits(settings, database, request):
    def crash(_):
        raise SystemExit

    sa.event.listen(database.service, "commit", crash, once=True)
    with pytest.raises(SystemExit):
        erase(database, None, ID, "tester")
    database.close()
    assert not known(database) and count(database.service, "scores") == 2
    assert erase(database, None, ID, "tester").removed["scores"] == 1
    assert not holding(files_of(settings, database, request), TRACES)


def test_a_score_that_passed_the_fence_is_waited_for_and_deleted(database):
    (late,) = drafts_of(database, [{"borrower_id": ID}])
    with ThreadPoolExecutor(1) as pool:
        with writing(database.service) as connection:
            assert not erasure_fence.erased_since(connection, late.row.position, [ID])
            erasing = pool.submit(erase, database, None, ID, "tester")
            with pytest.raises(TimeoutError):
                erasing.result(0.5)
            scores.add(connection, [late.row])
        assert erasing.result().removed["scores"] == 2
    with writing(database.service) as connection:
        assert erasure_fence.erased_since(connection, late.row.position, [ID, "B2"]) == {ID}


def test_a_long_reader_leaves_the_receipt_unfinished_until_the_erasure_is_repeated(
    settings, database, request, monkeypatch
):
    with monkeypatch.context() as patch, reading(database.ledger) as connection:
        patch.setattr(scrubbing, "PATIENCE_SECONDS", 0.2)
        ledger.read_state(connection)
        receipt = erase(database, None, ID, "tester")
    assert not receipt.complete and "long transaction" in receipt.unfinished[0] and not known(database)
    assert erase(database, None, ID, "tester").complete
    assert not holding(files_of(settings, database, request), TRACES)


def test_postgresql_needs_no_superuser_and_outwaits_a_writer_in_another_database(
    sqlite_settings, postgres, request, monkeypatch
):
    with psycopg.connect(postgres.url(), autocommit=True) as elsewhere:
        elsewhere.execute("CREATE ROLE lender LOGIN")
        elsewhere.execute("CREATE DATABASE owned OWNER lender")
        url = postgres.url("owned").replace("latecast@", "lender@")
        settings = sqlite_settings.model_copy(update={"database_url": url})
        with stocked(settings) as database:
            send(database, *rows_of(ID))
            with monkeypatch.context() as patch, elsewhere.transaction():
                patch.setattr(scrubbing, "PATIENCE_SECONDS", 0.2)
                elsewhere.execute("SELECT pg_current_xact_id()")
                assert not erase(database, None, ID, "tester").complete
            assert erase(database, None, ID, "tester").complete
            assert not holding(files_of(settings, database, request), TRACES)


def test_large_files_wait_for_a_purge(settings, database, request, monkeypatch):
    monkeypatch.setattr(scrubbing, "MOST_BYTES", 1)
    erased = command(settings, "borrowers", "erase", ID)
    assert erased.exit_code == 3 and "latecast purge" in json.loads(erased.stdout)["unfinished"][0]
    assert command(settings, "purge").exit_code == 0
    assert not holding(files_of(settings, database, request), TRACES)


def test_redis_is_emptied_though_a_score_caches_late_or_it_is_down_or_restored(database):
    with Redis() as redis, ThreadPoolExecutor(1) as pool:
        cache = HistoryCache(redis.url)
        with reading(database.ledger) as connection:
            ledger.read_state(connection)
            erasing = pool.submit(erase, database, cache, ID, "tester")
            wait_until(lambda: not known(database))
            assert ID in cache.read_packed(connection, [ID])
            assert redis.client().dbsize() == 1
            redis.client().save()
        assert erasing.result().complete and redis.client().dbsize() == 0

        redis.stop()
        assert "Redis did not answer" in erase(database, cache, ID, "tester").unfinished[0]
        redis.start()
        with reading(database.ledger) as connection:
            assert redis.client().dbsize() == 1 and not cache.read_packed(connection, [ID])
        assert erase(database, cache, ID, "tester").complete and redis.client().dbsize() == 0


def test_scores_expire_only_if_a_period_is_set_and_no_hold_is(settings, database, lender, monkeypatch):
    score(database, [{"borrower_id": "B2"}] * 4)
    holds.place(database, ID, "tester", None)
    monkeypatch.setattr(retention, "BATCH", 2)
    monkeypatch.setattr(retention, "now", lambda: now() + 31 * DAY)
    assert retention.expire_scores(database) == 0
    lender.set(score_retention_days=32)
    assert retention.expire_scores(database) == 0
    lender.set(score_retention_days=30)
    assert "retention period: 5." in command(settings, "purge").stdout
    with reading(database.service) as connection:
        assert [one.borrower_id for one in scores.recent(connection, 10)] == [ID]
    assert count(database.service, "shadow_scores") == 1 and known(database, "B2")


def test_an_export_holds_every_version_and_score_of_one_borrower_only(settings, database):
    text = command(settings, "borrowers", "export", ID).stdout
    held = json.loads(text)
    assert [row["other_columns"]["address"] for row in held["rows"]["borrowers"]] == ["1 Zq Street", "2 Zq Street"]
    assert held["rows"]["payments"][0].items() >= {"amount": "100", "paid_date": "2026-03-12T00:00:00+00:00"}.items()
    assert all(held["rows"].values()) and '"B2"' not in text
    (made,) = held["scores"]
    assert made["idempotency_key"] == "zq-idempotency" and made["shadow"]["model_version"] == "v"
    assert made["answer"]["borrower_id"] == ID and made["inputs"]["overdue"]["now.repayments"] == 1
