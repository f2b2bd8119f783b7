from datetime import date, timedelta

import numpy as np
import pytest

from app.history.book import Book
from app.history.calendar import iso_day
from app.history.policy import Policy
from app.history.words import word_code
from tests.lending import checked, instalment, payment, status
from training.samples import samples_for

SCHEDULE = [instalment(due_date=f"2026-{month:02}-10") for month in (3, 4, 5)]


def book_of(*rows, copies=60, **settings):
    """Many borrowers with the same rows, so that their seeded days cover the range."""
    copied = [(table, row | {"borrower_id": f"B{number}"}) for number in range(copies) for table, row in rows]
    return Book.from_rows(checked(copied), Policy().updated({"data_until": "2026-12-31"} | settings))


def drawn(book, model="overdue"):
    """The (day asked, due date, label) of each distinct sample."""
    samples = samples_for(book, model, seed=1)[0]
    days = samples.moments.asked[["today", "due_day"]].tolist()
    return {(iso_day(today), iso_day(due), label) for (today, due), label in zip(days, samples.labels, strict=True)}


def test_an_instalment_is_asked_about_at_its_loans_start_or_while_it_is_next_and_open():
    samples = drawn(book_of(*SCHEDULE[:2], payment("2026-03-01"), payment("2026-04-15")))
    march = {day for day, due, label in samples if (due, label) == ("2026-03-10", 0)}
    april = {day for day, due, label in samples if (due, label) == ("2026-04-10", 1)}
    assert len(march) + len(april) == len(samples)
    assert min(march) == "2026-02-10" < max(march) < "2026-03-01" <= min(april) < max(april) < "2026-04-10"


def test_prepaid_instalments_are_no_targets_once_paid():
    samples = drawn(book_of(*SCHEDULE, payment("2026-03-05", 300)))
    assert {due for _, due, _ in samples} == {"2026-03-10"}
    assert max(day for day, _, _ in samples) < "2026-03-05"


@pytest.mark.parametrize(
    "rows",
    [
        [instalment(), instalment(due_date="2026-08-10"), payment("2026-07-01", 200, kind="write_off")],
        [instalment(cancelled_date="2026-04-24"), instalment(due_date="2026-05-10", cancelled_date="2026-04-24")],
    ],
)
def test_an_instalment_withdrawn_before_its_deadline_is_no_sample(rows):
    assert {(due, label) for _, due, label in drawn(book_of(*rows))} == {("2026-03-10", 1)}


@pytest.mark.parametrize("paid_date", [None, "2026-03-01"])
def test_a_deadline_after_the_data_gives_no_label_even_if_paid_early(paid_date):
    assert drawn(book_of(instalment(paid_date=paid_date), data_until="2026-03-05")) == set()


def test_the_data_ends_with_its_latest_payment():
    rows = [instalment(paid_date="2026-03-12"), instalment(due_date="2026-04-10")]
    assert {due for _, due, _ in drawn(book_of(*rows, data_until=None))} == {"2026-03-10"}


def test_without_start_dates_those_who_pay_on_the_day_are_sampled_as_often_as_the_late():
    rows = [
        instalment(borrower_id=f"B{number}", start_date=None, paid_date=f"2026-03-{10 + number % 2}")
        for number in range(200)
    ]
    samples = samples_for(Book.from_rows(checked(rows), Policy()), "overdue", seed=1)[0]
    assert (len(samples), samples.labels.mean()) == (200, 0.5)
    assert (samples.moments.asked["due_amount"] == 100).all()


def test_the_day_asked_says_nothing_about_the_outcome_beyond_the_instalment_being_open():
    rows = [
        instalment(borrower_id=f"B{number}", paid_date="2026-03-20" if number % 2 else "2026-02-20")
        for number in range(4000)
    ]
    samples = samples_for(Book.from_rows(checked(rows), Policy()), "overdue", seed=1)[0]
    days = samples.moments.asked["due_day"] - samples.moments.asked["today"]
    assert samples.labels[(days > 18) & (days < 28)].mean() == pytest.approx(0.5, abs=0.05)


def test_a_status_rows_sample_knows_only_its_due_date_and_the_row_before():
    book = book_of(
        status("2026-02-28", 0, product="card", principal=500, due_amount=10, balance=1),
        status("2026-03-31", 30, product="gold", principal=900, due_amount=20, balance=2),
        indicators=["balance"],
    )
    samples = samples_for(book, "overdue", seed=1)[0]
    asked = samples.moments.asked
    assert (len(samples), samples.labels.all()) == (60, True)
    assert set(asked[["product", "principal"]].tolist()) == {(word_code("card"), 500)}
    assert np.isnan(asked["due_amount"]).all()
    assert set(samples.moments.indicator_numbers.ravel()) == {1}


@pytest.mark.parametrize(
    ("rows", "label"),
    [
        ([instalment(paid_date="2026-06-07")], 0),
        ([instalment(paid_date="2026-06-08")], 1),
        ([instalment(), payment("2026-04-01", kind="write_off")], 1),
        ([instalment(), payment("2026-03-10", 99.99), payment("2026-04-01", 0.01, kind="write_off")], 0),
        ([instalment(paid_date="2026-03-10"), status("2026-07-31", 90)], 1),
    ],
)
def test_a_default_is_90_days_overdue_or_a_write_off_above_tolerance(rows, label):
    book = book_of(*rows, default_horizon_days=200, tolerance=1)
    assert {label for _, _, label in drawn(book, "default")} == {label}


def test_a_default_label_looks_exactly_as_far_as_the_horizon_and_needs_all_of_it():
    samples = drawn(book_of(instalment(), copies=300, default_horizon_days=100), "default")
    assert {(day >= str(date(2026, 6, 8) - timedelta(100)), label) for day, _, label in samples} == {
        (False, 0),
        (True, 1),
    }
    assert drawn(book_of(instalment(), default_horizon_days=365), "default") == set()


def test_a_borrower_in_default_gives_no_default_sample():
    later = instalment(loan_id="L2", start_date="2026-07-01", due_date="2026-08-01", paid_date="2026-08-01")
    book = book_of(instalment(), later, default_horizon_days=30)
    assert {due for _, due, _ in drawn(book, "default")} == {"2026-03-10"}


def test_outcomes_are_learnt_where_they_have_labels_and_derived_samples_only_help():
    book = book_of(instalment(), ("outcomes", {"as_of": "2026-06-01", "overdue": False}), default_horizon_days=30)
    stated, derived = samples_for(book, "overdue", seed=1)
    assert (set(stated.labels), set(derived.labels)) == ({0}, {1})
    samples, helping = samples_for(book, "default", seed=1)
    assert (len(samples), helping) == (60, None)


def test_an_empty_portfolio_has_no_samples():
    for book in (Book.from_rows({}, Policy()), book_of(("borrowers", {"age": 30}))):
        assert len(samples_for(book, "overdue", seed=1)[0]) == len(samples_for(book, "default", seed=1)[0]) == 0


def test_where_samples_are_capped_the_helping_ones_keep_the_rare_bad_outcomes(monkeypatch):
    monkeypatch.setattr("training.samples.MOST_DERIVED", 50)
    monkeypatch.setattr("training.samples._MOST_ENRICHED", {0: 30, 1: 30})
    rows = [instalment(borrower_id=f"B{n}", paid_date="2026-03-10" if n % 20 else "2026-03-20") for n in range(400)]
    drawn_evenly, helping = samples_for(Book.from_rows(checked(rows), Policy()), "overdue", seed=1)
    assert len(drawn_evenly) == 50
    assert np.bincount(helping.labels).tolist() == [30, 20]


@pytest.mark.parametrize(("most", "helped"), [(19, False), (20, True)])
def test_helping_samples_are_drawn_only_if_they_could_have_twice_the_stated_bad_outcomes(monkeypatch, most, helped):
    monkeypatch.setattr("training.samples._MOST_ENRICHED", {0: 100, 1: most})
    rows = [instalment(borrower_id=f"B{n}", paid_date="2026-03-20") for n in range(60)]
    rows += [("outcomes", {"borrower_id": f"B{n}", "as_of": "2026-06-01", "overdue": n < 10}) for n in range(60)]
    assert (samples_for(Book.from_rows(checked(rows), Policy()), "overdue", seed=1)[1] is not None) == helped


def test_stated_defaults_are_learnt_alone():
    book = book_of(instalment(), ("outcomes", {"as_of": "2026-02-10", "defaulted": True}), default_horizon_days=30)
    stated, helping = samples_for(book, "default", seed=1)
    assert (stated.labels.tolist(), helping) == ([1] * 60, None)
