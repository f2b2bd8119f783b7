"""How money settles instalments. `standing` gives (paid amount, days overdue, overdue) for each."""

import time

import numpy as np
import pytest

from app.history.packed import Histories
from app.history.records import NO_DAY
from tests.lending import instalment, payment, status

SCHEDULE = [instalment(due_date=f"2026-{month:02}-10") for month in (3, 4, 5)]


def test_an_unpaid_instalment_ages_with_no_new_event(lender):
    lender.send(instalment())
    assert lender.standing("2026-02-09") == []
    assert lender.standing("2026-03-10") == lender.standing("2026-03-10T23:59:59") == [(0, 0, None)]
    assert lender.standing("2026-03-11") == [(0, 1, True)]
    assert lender.standing("2026-03-20") == [(0, 10, True)]


@pytest.mark.parametrize(
    "rows",
    [
        [instalment(paid_date="2026-03-15", paid_amount=60), instalment(paid_date="2026-03-08", paid_amount=40)],
        [instalment(paid_date="2026-03-08", paid_amount=40), instalment(paid_date="2026-03-15")],
        [instalment(), payment("2026-03-08", 40), payment("2026-03-15", 60)],
    ],
)
def test_part_payments_make_one_step(lender, rows):
    lender.send(*rows)
    assert lender.standing("2026-03-12") == [(40, 2, True)]
    assert lender.standing() == [(100, 5, True)]
    [step] = lender.moment("2026-04-01").instalments
    assert (step["step"], step["overdue_amount"], step["owed"]) == (True, 60, 0)


def test_an_identical_row_counts_only_while_something_is_owed(lender):
    half = instalment(paid_date="2026-03-08", paid_amount=50)
    lender.send(half, half, half)
    assert lender.standing() == [(100, 0, False)]


def test_a_prepayment_settles_the_later_instalments(lender):
    lender.send(*SCHEDULE, payment("2026-03-05", 300))
    assert lender.standing("2026-03-05") == [(100, 0, False)] * 3
    assert lender.moment("2026-03-05").instalments["days_early"].tolist() == [5, 36, 66]


def test_a_payment_makes_known_an_instalment_without_a_start_date(lender):
    lender.send(*((table, row | {"start_date": None}) for table, row in SCHEDULE), payment("2026-03-05", 150))
    assert lender.standing("2026-03-04") == []
    assert lender.standing("2026-03-05") == [(100, 0, False), (50, 0, None)]


def test_an_instalment_without_a_start_date_is_known_once_it_arrives(lender):
    lender.send(instalment(start_date=None, due_date="2190-01-01"))
    lender.send(instalment(start_date=None, due_date="2190-01-01", due_amount=90))
    assert lender.standing("2026-01-01") == []
    assert lender.standing("2189-01-01") == [(0, 0, None)]


def test_a_payment_goes_to_the_instalment_it_names_and_the_rest_to_the_oldest(lender):
    lender.send(*SCHEDULE, payment("2026-03-05", 130, instalment="2026-05-10"))
    assert lender.standing("2026-03-12") == [(30, 2, True), (0, 0, None), (100, 0, False)]


def test_a_payment_stays_with_its_loan(lender):
    lender.send(instalment(), instalment(loan_id="L2"), payment("2026-03-05", 500, loan_id="L2"))
    assert lender.standing("2026-03-12") == [(0, 2, True), (100, 0, False)]


def test_a_reversed_payment_counts_as_never_made_from_then_on(lender):
    lender.send(instalment(), payment("2026-03-10", reversed_date="2026-03-13"), payment("2026-03-20"))
    assert lender.standing("2026-03-11") == [(100, 0, False)]
    assert lender.standing("2026-03-14") == [(0, 4, True)]
    assert lender.standing() == [(100, 10, True)]


@pytest.mark.parametrize(
    "rows",
    [
        [instalment(paid_date="2026-03-10", recorded_at="2026-03-16")],
        [instalment(), payment("2026-03-10", recorded_at="2026-03-16")],
    ],
)
def test_a_payment_is_unseen_until_it_is_recorded(lender, rows):
    lender.send(*rows)
    assert lender.standing("2026-03-12") == [(0, 2, True)]
    assert lender.standing("2026-03-16") == [(100, 0, False)]


def test_a_write_off_pays_nothing_and_stops_the_count(lender):
    lender.send(instalment(), instalment(due_date="2026-08-10"), payment("2026-07-01", 200, kind="write_off"))
    assert lender.standing() == [(0, 113, True), (0, 0, False)]
    moment = lender.moment("2026-12-01")
    assert moment.instalments["step"].tolist() == [True, False]
    assert moment.asked["in_default"].all()


def test_a_write_off_may_close_a_loan_that_is_paid_in_repayments(lender):
    lender.send(instalment(paid_date="2026-03-08", paid_amount=40), payment("2026-07-01", 60, kind="write_off"))
    assert lender.standing() == [(40, 113, True)]


def test_a_write_off_within_tolerance_is_no_default(lender):
    lender.set(tolerance=1)
    lender.send(instalment(), payment("2026-03-10", 99.99), payment("2026-04-01", 0.01, kind="write_off"))
    assert lender.standing() == [(99.99, 0, False)]
    [asked] = lender.moment("2026-12-01").asked
    assert (asked["in_default"], asked["written_off_day"]) == (False, NO_DAY)


def test_money_is_exact(lender):
    lender.send(instalment(due_amount=0.3), payment("2026-03-08", 0.1), payment("2026-03-09", 0.2))
    assert lender.standing() == [(0.3, 0, False)]


def test_a_cent_short_is_overdue(lender):
    lender.send(instalment(due_amount="9000000000000.01"), payment("2026-03-08", 9_000_000_000_000))
    assert lender.standing("2026-03-12") == [(9e12, 2, True)]


def test_a_waived_instalment_is_neither_overdue_nor_paid(lender):
    lender.send(instalment(), payment("2026-03-09", kind="waiver"))
    assert lender.standing() == [(0, 0, False)]


def test_a_reschedule_freezes_the_days_overdue(lender):
    cancelled = [(table, row | {"cancelled_date": "2026-04-24"}) for table, row in SCHEDULE]
    new = instalment(start_date="2026-04-24", due_date="2026-06-10", due_amount=300)
    lender.send(*cancelled, new, payment("2026-04-24", 300))
    assert lender.standing("2026-04-20") == [(0, 41, True), (0, 10, True), (0, 0, None)]
    assert lender.standing() == [(0, 45, True), (0, 14, True), (0, 0, False), (300, 0, False)]
    assert lender.moment("2026-12-01").instalments["step"].tolist() == [True, True, False, True]


@pytest.mark.parametrize(("paid_date", "days", "overdue"), [("2026-03-13T23:59", 3, False), ("2026-03-14", 4, True)])
def test_grace_days_are_counted_but_forgiven(lender, paid_date, days, overdue):
    lender.set(grace_days=3)
    lender.send(instalment(paid_date=paid_date))
    assert lender.standing("2026-03-12") == [(0, 2, None)]
    assert lender.standing() == [(100, days, overdue)]


@pytest.fixture(params=["UTC", "Pacific/Kiritimati"])
def server_zone(request, monkeypatch):
    monkeypatch.setenv("TZ", request.param)
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("timezone", "paid_date", "days"),
    [("America/Los_Angeles", "2026-03-11T03:30Z", 0), ("Africa/Nairobi", "2026-03-10T21:30Z", 1)],
)
def test_days_are_the_portfolios_own(lender, server_zone, timezone, paid_date, days):
    lender.set(timezone=timezone)
    lender.send(instalment(paid_date=paid_date))
    assert lender.standing() == [(100, days, days > 0)]


def test_an_instalment_without_amounts_is_settled_by_its_paid_date(lender):
    lender.send(instalment(due_amount=None, paid_date="2026-03-12"))
    assert lender.standing("2026-03-11") == [(0, 1, True)]
    assert lender.standing() == [(None, 2, True)]


def test_nothing_due_is_never_overdue(lender):
    lender.send(instalment(due_amount=0))
    assert lender.standing() == [(0, 0, False)]


def test_a_status_row_is_known_on_its_day_never_ages_and_takes_no_payments(lender):
    lender.set(grace_days=3)
    lender.send(
        status("2026-02-28", 3, due_amount=100, paid_amount=0),
        status("2026-03-31", 30, start_date="2026-01-01", due_amount=100, paid_amount=100),
        payment("2026-04-02", loan_id="card"),
    )
    assert lender.standing("2026-03-30T23:59") == [(0, 3, False)]
    assert lender.standing("2026-03-31") == lender.standing() == [(0, 3, False), (100, 30, True)]


def test_the_lenders_days_overdue_beside_a_paid_date_change_nothing(lender):
    lender.send(instalment(paid_date="2026-03-12", days_overdue=40))
    assert lender.standing() == [(100, 2, True)]


def test_other_columns_are_known_only_once_the_instalment_is_settled(lender):
    lender.set(indicators=["channel", "Days Late"])
    lender.send(
        instalment(paid_date="2026-03-08", paid_amount=40, channel="cash", days_late=0),
        instalment(paid_date="2026-03-15", paid_amount=60, channel=" Card", days_late=5),
    )
    open_, settled = lender.moment("2026-03-12"), lender.moment("2026-03-15")
    assert np.isnan(open_.indicator_numbers).all()
    assert not open_.indicator_words.any()
    assert settled.indicator_numbers[0, 1] == 5
    assert Histories.of([lender.packed()]).words()[settled.indicator_words[0, 0]] == "card"
