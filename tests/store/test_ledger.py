import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from app.errors import BadRows, BadSettings
from app.history.book import Book
from app.history.merge import Counts
from app.history.rows import TABLES
from app.store import ledger, ledger_writes
from app.store.database import reading, writing
from app.store.ledger_tables import ROWS
from tests.lending import Lender, checked, inquiry, instalment, instant, payment, status

IDS = ["007", "7", "NA", "9007199254740993", "a/b", "José", '"; DROP TABLE histories; --', "\\N", "a,b\n\\.\nc", "Z"]


def everyone():
    rows = [
        ("borrowers", {"note": 'said "no", twice\\'}),
        instalment(channel="cash"),
        payment("2026-03-12"),
        inquiry("2026-01-05"),
        ("outcomes", {"as_of": "2026-03-01", "overdue": True}),
    ]
    return [(table, row | {"borrower_id": borrower_id}) for borrower_id in IDS for table, row in rows]


def stored_rows(database):
    with reading(database.ledger) as connection:
        return sum(connection.scalar(sa.select(sa.func.count()).select_from(table)) for table in ROWS.values())


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(ledger_writes, "CHUNK_ROWS", 12)


def test_a_portfolio_stored_in_chunks_equals_one_built_in_memory(lender, small_chunks):
    assert lender.send(*everyone()).counts == dict.fromkeys(TABLES, Counts(new=len(IDS)))
    assert lender.send(*everyone()).counts == dict.fromkeys(TABLES, Counts(unchanged=len(IDS)))
    with reading(lender.database.ledger) as connection:
        stored = ledger.read_book(connection)
    built = Book.from_rows(checked(everyone()), lender.policy)
    assert stored.borrower_ids == built.borrower_ids == sorted(IDS)
    assert stored.outcomes.equals(built.outcomes)
    assert stored.histories.background == built.histories.background
    assert stored.histories.payments.records.tolist() == built.histories.payments.records.tolist()
    for borrower_id in IDS:
        assert Lender(lender.database, borrower_id).standing() == [(100, 2, True)]


def test_borrowers_from_different_chunks_keep_their_own_versions(lender, monkeypatch):
    rows = [
        instalment(borrower_id=f"B{day}", paid_date="2026-03-10", recorded_at=f"2026-03-{day}") for day in (12, 14, 16)
    ]
    monkeypatch.setattr(ledger_writes, "CHUNK_ROWS", 1)
    lender.send(*rows)
    monkeypatch.undo()
    assert lender.send(*rows).counts == {"repayments": Counts(unchanged=3)}
    lender.send(*((table, row | {"due_date": "2026-04-10"}) for table, row in rows))
    paid = [Lender(lender.database, f"B{day}").standing("2026-03-14")[0][0] for day in (12, 14, 16)]
    assert paid == [100, 100, 0]


def test_faults_in_several_chunks_are_counted_together_and_nothing_is_stored(lender, small_chunks):
    clashes = [instalment(borrower_id=borrower_id, due_amount=5) for borrower_id in ("NA", "a/b")]
    with pytest.raises(BadRows) as refusal:
        lender.send(*everyone(), *clashes)
    assert [(fault.column, fault.total) for fault in refusal.value.faults] == [("due_amount", 2)]
    assert stored_rows(lender.database) == 0


def test_a_correction_is_appended(lender):
    lender.send(instalment())
    lender.send(instalment(due_amount=90))
    assert stored_rows(lender.database) == 2


def test_a_preview_stores_nothing(lender):
    lender.send(instalment())
    with reading(lender.database.ledger) as connection:
        _, previewed = ledger.preview(connection, "B1", checked([payment("2026-03-09")]))
        assert ledger.preview(connection, "B2", checked([payment("2026-03-09")]))[1] is None
    assert stored_rows(lender.database) == 1
    lender.send(payment("2026-03-09"))
    assert previewed == lender.packed()


def test_writers_to_one_borrower_lose_nothing(lender):
    lender.send(instalment())
    together = threading.Barrier(8)

    def pay(number):
        together.wait()
        return lender.send(payment("2026-03-09", 10, payment_id=str(number))).position

    with ThreadPoolExecutor(8) as pool:
        positions = set(pool.map(pay, range(8)))
    assert len(positions) == 8
    assert lender.standing("2026-03-10") == [(80, 0, None)]


def test_a_reader_sees_none_of_a_write_that_began_after_it(lender):
    lender.send(instalment())
    with reading(lender.database.ledger) as connection:
        before = ledger.read_packed(connection, ["B1"])
        lender.send(payment("2026-03-09"))
        assert ledger.read_packed(connection, ["B1"]) == before


def test_more_ids_than_a_statement_has_parameters_can_be_read(lender):
    lender.send(instalment())
    with reading(lender.database.ledger) as connection:
        assert list(ledger.read_versions(connection, [f"B{number}" for number in range(70_000)])) == ["B1"]


@pytest.mark.parametrize(
    ("rows", "fresh_on", "stale_on"),
    [
        ([instalment(paid_date="2026-03-10")], "2026-03-16", "2026-03-17"),
        ([payment("2026-03-10"), payment("2190-01-01")], "2026-03-16", "2026-03-17"),
        ([status("2026-03-31")], "2026-05-15", "2026-05-16"),
    ],
)
def test_a_feed_that_stops_is_stale(lender, rows, fresh_on, stale_on):
    lender.send(*rows)
    with reading(lender.database.ledger) as connection:
        state = ledger.read_state(connection)
    assert [state.is_stale(instant(day), lender.policy) for day in (fresh_on, stale_on)] == [False, True]


def stale_days_of_march(lender):
    with reading(lender.database.ledger) as connection:
        state = ledger.read_state(connection)
    return [day for day in range(1, 32) if state.is_stale(instant(f"2026-03-{day:02}"), lender.policy)]


def test_a_feed_that_resumes_was_still_stale_in_its_pause(lender):
    lender.send(payment("2026-03-02"), payment("2026-03-03"))
    assert stale_days_of_march(lender) == list(range(10, 32))
    lender.send(payment("2026-03-22"))
    assert stale_days_of_march(lender) == [*range(10, 22), 29, 30, 31]
    lender.send(payment("2026-03-08"))
    assert stale_days_of_march(lender) == [*range(15, 22), 29, 30, 31]


def test_a_payment_shows_a_running_feed_only_from_when_it_was_recorded(lender):
    lender.send(payment("2026-03-01"), payment("2026-03-09", recorded_at="2026-03-13"))
    lender.send(payment("2026-03-02", recorded_at="2026-03-25"))
    assert stale_days_of_march(lender) == [*range(8, 13), *range(16, 32)]


def test_a_later_payment_does_not_hide_that_statuses_had_stopped(lender):
    lender.send(status("2026-01-31"), payment("2026-03-30"))
    assert stale_days_of_march(lender) == list(range(18, 30))


def test_the_time_zone_is_fixed_once_times_are_stored(lender):
    lender.send(("borrowers", {"age": 30}))
    lender.set(timezone="africa/lagos", tolerance=0.5)
    lender.send(instalment())
    with pytest.raises(BadSettings, match="read as Africa/Lagos time"):
        lender.set(timezone="UTC")
    with writing(lender.database.ledger) as connection:
        assert ledger.read_state(connection).policy.exact_tolerance == 5000
