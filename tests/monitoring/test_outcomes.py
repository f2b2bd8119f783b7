"""Unless stated: one instalment of 100, due 2026-03-10, scored on 2026-03-01."""

import pytest

from app.monitoring.outcomes import look_back
from app.monitoring.stored import read_scores
from tests.lending import instalment, payment, status
from tests.monitoring.portfolios import score, send, stocked
from tests.trained import trained


def fate(database, model="overdue", **request):
    (row,) = score(database, [{"borrower_id": "B1", "as_of": "2026-03-01"} | request])

    def now():
        made = list(read_scores(database, [row.score_id]).values())
        (label,), (pending,), _ = look_back(database, trained().bundle, made).outcomes[model]
        return "pending" if pending else {0: "good", 1: "bad", -1: "none"}[label]

    return now


def feed_runs_until(database, day):
    send(database, payment(day, borrower_id="another"))


def outcome(**columns):
    return "outcomes", {"as_of": "2026-03-01"} | columns


@pytest.fixture
def quick(sqlite_settings):
    with stocked(sqlite_settings) as database:
        yield database


def test_an_early_payer_is_pending_until_the_deadline_lies_within_the_data(database):
    send(database, instalment())
    now = fate(database)
    send(database, payment("2026-03-05"))
    assert now() == "pending"
    feed_runs_until(database, "2026-03-10")
    assert now() == "good"


def test_an_unpaid_instalment_is_not_bad_just_because_the_feed_stopped(database):
    send(database, instalment())
    now = fate(database)
    feed_runs_until(database, "2026-03-09")
    assert now() == "pending"
    feed_runs_until(database, "2026-03-11")
    assert now() == "bad"


@pytest.mark.parametrize(
    ("rows", "asked", "expected"),
    [
        ([instalment(cancelled_date="2026-03-05")], {}, "none"),
        ([instalment(paid_date="2026-02-20")], {"loan_id": "L1", "due_date": "2026-03-10"}, "none"),
        ([instalment()], {"as_of": "2026-03-20", "loan_id": "L1", "due_date": "2026-03-10"}, "none"),
        ([instalment(), instalment(loan_id="L2", paid_date="2026-03-09")], {"loan_id": "L2"}, "good"),
        ([instalment(loan_id=None)], {}, "bad"),
        # An application: declined while an older loan is due that day, and booked.
        ([instalment()], {"due_date": "2026-03-10", "due_amount": 50}, "none"),
        ([instalment(start_date="2026-03-02")], {"due_date": "2026-03-10", "due_amount": 100}, "bad"),
        ([instalment(start_date="2026-03-02")], {"loan_id": "L1"}, "bad"),
        ([status("2026-02-20"), status("2026-03-23", 30)], {}, "bad"),
        ([status("2026-02-20", 30), status("2026-03-20")], {}, "good"),
        ([status("2026-02-20")], {}, "none"),
        # The lender's own word goes first, if it is about the same question.
        ([instalment(), outcome(overdue=False)], {"as_of": "2026-03-01T15:30:00"}, "good"),
        ([instalment(), outcome(overdue=False, loan_id="L2")], {}, "bad"),
        ([instalment(), outcome(overdue=False, as_of="2026-02-15")], {}, "bad"),
        ([instalment(), outcome(overdue=False, as_of="2026-02-15", loan_id="L1", due_date="2026-03-10")], {}, "good"),
    ],
)
def test_a_score_gets_the_outcome_of_the_repayment_that_it_was_about(quick, rows, asked, expected):
    send(quick, *rows)
    feed_runs_until(quick, "2026-06-01")
    assert fate(quick, **asked)() == expected


def test_a_default_waits_for_its_whole_horizon(quick):
    send(quick, instalment(start_date="2025-02-10", due_date="2025-03-10"))
    feed_runs_until(quick, "2026-02-28")
    now = fate(quick, "default", as_of="2025-03-01")
    assert now() == "pending"
    feed_runs_until(quick, "2026-03-01")
    assert now() == "bad"


@pytest.mark.parametrize(
    ("paid_date", "as_of", "expected"),
    [("2024-03-10", "2024-03-01", "good"), ("2024-03-10", "2024-04-01", "none"), (None, "2024-09-01", "none")],
)
def test_one_who_owed_nothing_or_was_in_default_has_no_default_outcome(quick, paid_date, as_of, expected):
    send(quick, instalment(start_date="2024-02-10", due_date="2024-03-10", paid_date=paid_date))
    feed_runs_until(quick, "2026-03-01")
    assert fate(quick, "default", as_of=as_of)() == expected
