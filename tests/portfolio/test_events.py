from decimal import Decimal

import pytest

from app import limits
from app.errors import LatecastError, TooLarge
from app.history.policy import Policy
from app.portfolio.events import check_events
from tests.portfolio.reading import column, plain, read

DUE = {"borrower_id": "B1", "due_date": "2026-03-10"}


def test_numbers_stay_exact_as_ids_and_as_money():
    row = DUE | {"borrower_id": 9007199254740993, "loan_id": 7.0, "due_amount": 0.1 + 0.2, "principal": 1.234}
    assert plain(check_events({"repayments": [row], "payments": []}, Policy(decimal="comma"))) == [
        DUE
        | {
            "borrower_id": "9007199254740993",
            "loan_id": "7",
            "due_amount": Decimal("0.3"),
            "principal": Decimal("1.234"),
        }
    ]


def test_a_word_such_as_unknown_is_the_same_alone_as_in_a_file(folder):
    words = ["graduate", "unknown", "None", "NULL"]
    path = folder(borrowers="borrower_id,education\n" + "".join(f"B1,{word}\n" for word in words))
    alone = [check_events({"borrowers": [{"borrower_id": "B1", "education": word}]}, Policy()) for word in words]
    assert [plain(rows, "borrowers")[0] for rows in alone] == read(path, "borrowers")
    assert column(path, "education", "borrowers") == ["graduate", "unknown", "None", None]


def test_rows_may_spell_a_field_in_different_ways():
    rows = [DUE, {"borrowerId": "B2", "dueDate": "2026-03-11"}]
    assert plain(check_events({"repayments": rows}, Policy())) == [DUE, {"borrower_id": "B2", "due_date": "2026-03-11"}]


@pytest.mark.parametrize(
    ("body", "field", "cause"),
    [
        ({"repayment": [DUE]}, "repayment", "no table 'repayment'"),
        ({"repayments": DUE}, "repayments", "must be a list"),
        ({"repayments": [DUE, "B1"]}, "repayments[1]", "must be an object"),
        ({"repayments": [DUE, {}]}, "repayments[1].borrower_id", "a value is required"),
        ({"repayments": [{}]}, "repayments[0].borrower_id", "a value is required"),
        ({"repayments": [{"borrower_id": "B1"}]}, "repayments[0].due_date", "a value is required"),
        ({"repayments": [DUE | {"due_amount": [5]}]}, "repayments[0].due_amount", "cannot be a list or an object"),
        ({"repayments": [DUE | {"due_amount": float("nan")}]}, "repayments[0].due_amount", "not JSON"),
        ({"repayments": [DUE | {"due_amount": True}]}, "repayments[0].due_amount", "not a number"),
        ({"repayments": [DUE | {"due_date": 20260}]}, "repayments[0].due_date", "serial number"),
        ({"repayments": [DUE | {"borrower_id": 2.0**70}]}, "repayments[0].borrower_id", "lost its last digits"),
        ({"repayments": [DUE | {"borrower_id": True}]}, "repayments[0].borrower_id", "true or false"),
        ({"repayments": [DUE | {"borrower_id": "\ud800"}]}, "repayments", "half of a character"),
        ({"repayments": [DUE | {"dueDate": "2026-03-11"}]}, "repayments[0].dueDate", "has this field twice"),
        ({"repayments": [DUE | {"a\0": 1}]}, "repayments.a\0", "A column's name"),
        (
            {"repayments": [DUE | {"paid_date": None}, DUE | {"paid_dat": "2026-03-10"}]},
            "repayments[1].paid_dat",
            "looks like paid_date",
        ),
    ],
)
def test_a_bad_request_names_its_field(body, field, cause):
    with pytest.raises(LatecastError, match=cause) as refused:
        check_events(body, Policy())
    assert refused.value.field == field


@pytest.mark.parametrize(
    "rows",
    [
        [DUE] * (limits.ROWS_A_REQUEST + 1),
        [DUE | {f"field{number}": 1 for number in range(limits.COLUMNS_A_TABLE)}],
        [DUE | {f"field{number % 900}": 1} for number in range(10_000)],
    ],
    ids=["rows", "fields", "sparse"],
)
def test_a_request_past_a_limit_is_refused(rows):
    with pytest.raises(TooLarge):
        check_events({"repayments": rows}, Policy())
