import json
from datetime import date

import numpy as np
import pytest

from app.features.context import Context
from app.history.calendar import day_number
from app.history.policy import Policy
from tests.lending import instalment
from tests.reference.overdue import asked

NAMED = Policy(background=("income", "bank"))
REPAID = instalment(principal=80, paid_date="2026-03-12")


def day(text):
    return day_number(date.fromisoformat(text))


def values_of(moments, context=None):
    context = context or Context.learn(moments, Policy(), {})
    return dict(zip((column.name for column in context.columns), context.values(moments)[0], strict=True))


def borrower(number=0, **columns):
    return "borrowers", {"borrower_id": f"B{number}", **columns}


@pytest.fixture(scope="module")
def learnt():
    rows = [borrower(number, income=1000 + number, bank="First Bank", age=30) for number in range(25)]
    rows.append(borrower(25, income=5, bank="Tiny Bank", age=40))
    moments, words = asked(rows, "2026-01-01", NAMED, product="payday")
    return Context.from_dict(json.loads(json.dumps(Context.learn(moments, NAMED, words).to_dict())))


def test_terms_are_set_against_the_history():
    values = values_of(asked([REPAID], "2026-04-01", due_day=day("2026-04-28"), due_amount=250, principal=200)[0])
    assert values["terms.days_until_due"] == 27
    assert values["terms.amount_to_principal"] == 1.25
    assert values["terms.amount_to_last"] == values["terms.principal_to_largest"] == 2.5
    assert (values["now.repayments"], values["now.overdue_repayments"], values["now.days_since_last"]) == (1, 1, 22)


@pytest.mark.parametrize(
    ("due", "from_1st", "from_8th"), [("2026-04-01", 0, 7), ("2026-04-28", 3, 10), ("2028-02-29", 1, 8)]
)
def test_a_due_date_is_placed_in_its_month(due, from_1st, from_8th):
    values = values_of(asked([REPAID], "2026-03-20", due_day=day(due))[0])
    assert (values["terms.days_from_1st"], values["terms.days_from_8th"]) == (from_1st, from_8th)


def test_an_application_looks_like_the_same_loan_once_it_is_booked():
    terms = {"loan_id": "L2", "due_day": day("2026-05-01"), "due_amount": 100, "principal": 180}
    schedule = [
        instalment(loan_id="L2", start_date="2026-04-01", due_date=due, principal=180)
        for due in ("2026-05-01", "2026-06-01")
    ]
    applied, booked = (values_of(asked(rows, "2026-04-01", **terms)[0]) for rows in ([REPAID], [REPAID, *schedule]))
    np.testing.assert_equal(applied, booked)


def test_another_loan_in_arrears_shows_in_what_is_open():
    rows = [instalment(principal=300), instalment(due_date="2026-04-10", principal=300)]
    values = values_of(asked(rows, "2026-03-20", loan_id="new", due_day=day("2026-04-20"))[0])
    assert (values["now.days_behind"], values["now.overdue_owed"], values["terms.due_before"]) == (10, 100, 200)
    assert (values["now.other_loans"], values["now.other_principal"]) == (1, 300)


def test_without_terms_every_one_is_missing():
    values = values_of(asked([REPAID], "2026-04-01")[0])
    assert np.isnan([value for name, value in values.items() if name.startswith("terms.")]).all()


def test_only_named_columns_and_common_values_become_inputs(learnt):
    names = [column.name for column in learnt.columns if column.column]
    assert names == ["background.income", "background.bank=first bank"]


@pytest.mark.parametrize(
    ("columns", "income", "flag", "unseen"),
    [
        ({"income": "1200.5", "bank": " FIRST bank"}, 1200.5, 1, False),
        ({"income": "7", "bank": "Tiny Bank"}, 7, 0, False),
        ({"income": "7", "bank": "New Bank"}, 7, 0, True),
        ({"income": "plenty", "bank": "First Bank"}, np.nan, 1, True),
        ({"income": "1e99", "bank": "First Bank"}, np.nan, 1, True),
        ({"age": "30"}, np.nan, np.nan, False),
    ],
)
def test_background_values_are_read_and_new_ones_noticed(learnt, columns, income, flag, unseen):
    moments, _ = asked([borrower(**columns)], "2026-01-01", NAMED)
    values = values_of(moments, learnt)
    np.testing.assert_equal([values["background.income"], values["background.bank=first bank"]], [income, flag])
    assert learnt.unseen(moments).tolist() == [unseen]


@pytest.mark.parametrize(
    ("terms", "unseen"), [({"product": "payday"}, False), ({"product": "mortgage"}, True), ({"lender": "any"}, False)]
)
def test_a_new_word_in_the_terms_is_unseen_unless_training_had_none(learnt, terms, unseen):
    assert learnt.unseen(asked([borrower()], "2026-01-01", NAMED, **terms)[0]).tolist() == [unseen]


def test_one_borrowers_own_value_never_becomes_a_flag_and_free_text_is_never_unseen():
    moments, words = asked([borrower(number, bank=f"note {number}") for number in range(1100)], "2026-01-01", NAMED)
    context = Context.learn(moments.take(np.r_[np.arange(1100), np.zeros(50, int)]), NAMED, words)
    assert "note" not in json.dumps(context.to_dict())
    assert not context.unseen(asked([borrower(bank="a new note")], "2026-01-01", NAMED)[0]).any()
