"""Repeats, corrections and voids."""

from itertools import permutations

import pytest

from app import limits
from app.errors import AmbiguousResend, BadRows, TooLarge
from app.history.merge import Counts
from tests.lending import inquiry, instalment, payment, status

PART = instalment(paid_date="2026-03-08", paid_amount=40)
REST = instalment(paid_date="2026-03-15", paid_amount=60)


def inquiries(lender, as_of="2026-12-01"):
    return [(each["date"], each["count"], each["institutions"]) for each in lender.history(as_of)["inquiries"]]


def test_a_row_sent_again_unchanged_is_ignored(lender):
    assert lender.send(PART, REST).counts == {"repayments": Counts(new=2)}
    assert lender.send(REST, PART).counts == {"repayments": Counts(unchanged=2)}
    assert lender.standing() == [(100, 5, True)]


def test_a_correction_without_recorded_at_corrects_the_past_too(lender):
    lender.send(instalment(), payment("2026-03-20", payment_id="P", recorded_at="2026-03-25"))
    assert lender.send(payment("2026-03-09", payment_id="P")).counts == {"payments": Counts(changed=1)}
    assert lender.standing("2026-03-12") == lender.standing() == [(100, 0, False)]


def test_a_correction_can_be_corrected_back(lender):
    for paid_date in ("2026-03-09", "2026-03-20", "2026-03-09"):
        lender.send(instalment(paid_date=paid_date))
    assert lender.standing() == [(100, 0, False)]


def test_a_dated_correction_holds_from_then_on_and_a_repeat_of_the_original_does_not_undo_it(lender):
    original = instalment(instalment="1")
    lender.send(original)
    lender.send(instalment(instalment="1", due_date="2026-04-10", recorded_at="2026-03-15"))
    lender.send(original)
    assert lender.standing("2026-03-14") == [(0, 4, True)]
    assert lender.standing("2026-03-15") == [(0, 0, None)]


def test_a_moved_due_date_keeps_the_instalments_in_order(lender):
    lender.send(instalment(instalment="1"), instalment(instalment="2", due_date="2026-04-10"), payment("2026-04-05"))
    lender.send(instalment(instalment="1", due_date="2026-05-10", recorded_at="2026-03-01"))
    assert lender.standing("2026-05-12") == [(100, 0, False), (0, 2, True)]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_dated_rows_give_one_history_in_any_order(lender, order):
    events = [
        payment("2026-03-10", recorded_at="2026-03-10"),
        payment("2026-03-10", reversed_date="2026-03-13", recorded_at="2026-03-13"),
        payment("2026-03-20", recorded_at="2026-03-20"),
    ]
    lender.send(instalment())
    for index in (*order, order[0]):
        lender.send(events[index])
    assert [lender.standing(day) for day in ("2026-03-11", "2026-03-14", "2026-04-01")] == [
        [(100, 0, False)],
        [(0, 4, True)],
        [(100, 10, True)],
    ]


def test_a_void_withdraws_a_row(lender):
    lender.send(instalment(), payment("2026-03-10"), inquiry("2026-01-05"))
    lender.send(("payments", {"payment_id": "P2026-03-10", "void": True, "recorded_at": "2026-03-15"}))
    assert lender.standing("2026-03-14") == [(100, 0, False)]
    assert lender.standing("2026-03-15") == [(0, 5, True)]
    lender.send(instalment(void=True), inquiry("2026-01-05", void=True))
    assert lender.standing("2026-03-14") == inquiries(lender) == []


def test_a_row_sent_with_its_void_stays_withdrawn_when_both_come_again(lender):
    for _ in range(2):
        lender.send(instalment(void=True), instalment())
        assert lender.standing() == []


def voided(row, **columns):
    return row[0], row[1] | {"void": True} | columns


@pytest.mark.parametrize(
    ("rows", "standing"),
    [
        ([PART, voided(REST)], [(40, 10, True)]),
        ([PART, voided(REST, recorded_at="2026-03-16")], [(40, 10, True)]),
        ([PART, REST, voided(REST)], [(40, 10, True)]),
        ([PART, REST, voided(PART), voided(REST)], []),
        ([PART, REST, instalment(void=True)], []),
    ],
)
def test_a_void_part_payment_leaves_the_others_standing(lender, rows, standing):
    lender.send(*rows)
    assert lender.send(*rows).counts == {"repayments": Counts(unchanged=len(rows))}
    assert lender.standing("2026-03-20") == standing


def test_one_part_payment_cannot_be_withdrawn_from_a_date(lender):
    with pytest.raises(BadRows, match="payments table"):
        lender.send(PART, REST, voided(REST, recorded_at="2026-03-18"))


def test_twin_inquiries_count_twice_and_a_repeated_pull_adds_nothing(lender):
    twin = inquiry("2026-01-05")
    lender.send(twin, twin)
    assert lender.send(twin, twin).counts == {"inquiries": Counts(unchanged=2)}
    lender.send(*[inquiry("2026-01-05", recorded_at="2026-06-01")] * 2)
    assert inquiries(lender, "2026-02-01") == inquiries(lender) == [("2026-01-05", 1, 1)] * 2


def test_a_monthly_total_that_comes_again_replaces_the_last(lender):
    lender.send(inquiry("2026-01-31", count=3, institutions=2), inquiry("2026-02-28", count=0))
    lender.send(inquiry("2026-01-31", count=4, institutions=2))
    assert inquiries(lender) == [("2026-01-31", 4, 2)]


def test_background_is_as_recorded_at_the_time(lender):
    lender.send(("borrowers", {"income": 10}), ("borrowers", {"income": 20, "recorded_at": "2026-06-01"}))
    assert lender.moment("2026-05-31").background == [{"income": "10"}]
    assert lender.moment("2026-06-01").background == [{"income": "20"}]


@pytest.mark.parametrize(
    "rows",
    [
        [instalment(), instalment(due_amount=50)],
        [instalment(loan_id=None, product="card"), instalment(loan_id=None, product="car")],
        [status("2026-03-31", 0), status("2026-03-31", 30)],
    ],
)
def test_one_instalment_with_two_sets_of_terms_asks_for_its_name(lender, rows):
    with pytest.raises(BadRows, match=r"row 2, column .*differs from row 1.*loan_id or an instalment"):
        lender.send(*rows)


def test_one_payment_with_two_amounts_is_refused(lender):
    with pytest.raises(BadRows, match="row 2, column amount: differs from row 1"):
        lender.send(payment("2026-03-10", 40), payment("2026-03-10", 60))


def test_a_resend_that_might_be_an_increment_is_refused(lender):
    lender.send(PART)
    with pytest.raises(AmbiguousResend, match="payments table") as refusal:
        lender.send(inquiry("2026-01-05"), REST)
    assert refusal.value.status == 409
    assert (lender.standing("2026-03-20"), inquiries(lender)) == ([(40, 10, True)], [])


@pytest.mark.parametrize(
    ("rows", "replace", "standing"),
    [
        ([PART, REST], False, (100, 5, True)),
        ([instalment(paid_date="2026-03-15", paid_amount=100)], False, (100, 5, True)),
        ([REST], True, (60, 10, True)),
        ([("repayments", REST[1] | {"recorded_at": "2026-03-16"})], False, (60, 10, True)),
    ],
)
def test_a_resend_that_is_no_increment_is_a_correction(lender, rows, replace, standing):
    lender.send(PART)
    lender.send(*rows, replace=replace)
    assert lender.standing("2026-03-20") == [standing]


@pytest.mark.parametrize("batches", [[[PART, payment("2026-03-15")]], *permutations([[PART], [payment("2026-03-15")]])])
def test_a_loan_paid_in_both_tables_is_refused(lender, batches):
    for batch in batches[:-1]:
        lender.send(*batch)
    with pytest.raises(BadRows, match=r"column loan_id: 'L1'.*one table"):
        lender.send(*batches[-1])


def test_a_borrower_cannot_grow_past_the_limit(lender, monkeypatch):
    monkeypatch.setattr(limits, "ROWS_A_BORROWER", 3)
    lender.send(*[inquiry("2026-01-05")] * 3)
    with pytest.raises(TooLarge, match="'B1' would have 4 rows in inquiries"):
        lender.send(inquiry("2026-01-06"))
