"""Which repayment a request is about."""

import math
from datetime import date

from app.history.calendar import day_number, iso_day
from app.history.records import NEW_LOAN, NO_DAY, NO_LOAN
from app.history.words import word_code
from tests.lending import instalment, status

LOANS = [
    instalment(product="car", principal=180),
    instalment(product="car", principal=180, due_date="2026-04-10", due_amount=110),
    instalment(loan_id="L2", due_date="2026-04-20", due_amount=70),
]


def terms(moments):
    [asked] = moments.asked
    due = None if asked["due_day"] == NO_DAY else iso_day(asked["due_day"])
    return asked["loan"], due, None if math.isnan(asked["due_amount"]) else asked["due_amount"]


def test_left_out_it_is_the_next_open_instalment_that_is_not_yet_overdue(lender):
    lender.send(*LOANS)
    assert terms(lender.moment("2026-03-10")) == (0, "2026-03-10", 100)
    assert terms(lender.moment("2026-03-11")) == (0, "2026-04-10", 110)
    assert terms(lender.moment("2026-05-01")) == (NO_LOAN, None, None)
    assert lender.moment("2026-03-15").asked["days_behind"] == 5


def test_a_loan_or_a_due_date_narrows_it_and_given_terms_win(lender):
    lender.send(*LOANS)
    april = day_number(date(2026, 4, 10))
    assert terms(lender.moment("2026-03-01", loan_id="L2")) == (1, "2026-04-20", 70)
    assert terms(lender.moment("2026-03-01", due_day=april)) == (0, "2026-04-10", 110)
    assert terms(lender.moment("2026-03-01", loan_id="L1", due_day=april, due_amount=5)) == (0, "2026-04-10", 5)


def test_an_application_borrows_no_terms_from_another_loan(lender):
    lender.send(*LOANS)
    assert terms(lender.moment("2026-03-01", principal=500)) == (NO_LOAN, None, None)
    assert terms(lender.moment("2026-03-01", loan_id="L9")) == (NEW_LOAN, None, None)


def test_a_status_loan_is_asked_about_one_month_on_for_45_days(lender):
    lender.send(status("2026-04-30", 30, product="card", principal=900, due_amount=40))
    moment = lender.moment("2026-05-02")
    assert terms(moment) == (0, "2026-05-31", None)
    assert moment.asked[["product", "principal", "days_behind"]].tolist() == [(word_code("card"), 900, 30)]
    assert terms(lender.moment("2026-06-14"))[0] == 0
    assert terms(lender.moment("2026-06-15"))[0] == NO_LOAN


def test_an_instalment_without_a_loan_id_is_named_by_its_due_date_and_amount(lender):
    lender.send(instalment(loan_id=None, product="payday"))
    (by_default,) = lender.moment("2026-03-01").asked
    (by_terms,) = lender.moment("2026-03-01", due_day=by_default["due_day"], due_amount=100).asked
    (another,) = lender.moment("2026-03-01", due_day=by_default["due_day"], due_amount=90).asked
    assert by_terms.tobytes() == by_default.tobytes()
    assert (by_terms["instalment"], another["instalment"], another["loan"]) == (0, -1, NO_LOAN)
