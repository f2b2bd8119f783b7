from contextlib import closing
from decimal import Decimal

import pytest

from app.portfolio import summary as summary_module
from app.portfolio.report import describe
from app.portfolio.transfer import import_portfolio
from app.store.database import Database

REPAYMENTS = """borrower_id,loan_id,start_date,due_date,due_amount,paid_date,paid_amount,days_overdue,channel
B1,L1,2026-02-10,2026-03-10,100,2026-03-08,40,0,app
B1,L1,2026-02-10,2026-03-10,100,2026-03-15,60,5,app
B1,L1,2026-02-10,2026-04-10,100.10,2026-04-12,,3,app
B2,L2,2026-02-10,2026-03-10,0.30,,,,
B3,L3,2026-02-10,2026-04-10,50,,,,
B3,L3,2026-02-10,2026-09-10,50,,,,
"""
PAYMENTS = """borrower_id,payment_id,loan_id,paid_date,amount,kind,reversed_date,teller
B2,P1,L2,2026-03-01,0.10,,,
B2,P2,L2,2026-03-02,0.20,,,
B3,P3,L3,2026-04-09,50,,2026-04-11,
B3,P4,L3,2026-04-09,5,waiver,,
"""
OPEN = "borrower_id,loan_id,start_date,due_date,due_amount\nB1,L1,2026-02-10,2026-03-10,100\n"
PAYING = "borrower_id,payment_id,loan_id,instalment,paid_date,amount\n"


@pytest.fixture
def load(sqlite_settings, folder):
    with closing(Database.open(sqlite_settings)) as database:
        yield lambda **files: import_portfolio(database.ledger, folder(**files))


@pytest.mark.parametrize("borrowers_a_chunk", [1, 1000])
def test_the_summary_ties_out(load, monkeypatch, borrowers_a_chunk):
    monkeypatch.setattr(summary_module, "_CHUNK_BORROWERS", borrowers_a_chunk)
    summary = load(repayments=REPAYMENTS, payments=PAYMENTS)
    assert summary.sums == {
        "repayments.csv, due_amount": Decimal("400.4"),
        "repayments.csv, paid_amount": 100,
        "payments.csv, amount (payment)": Decimal("0.3"),
        "payments.csv, amount (waiver)": 5,
        "payments.csv, amount (reversed payment)": 50,
    }
    assert (summary.borrowers, summary.instalments) == (3, 5)
    assert (summary.due, summary.paid, summary.owed) == (Decimal("300.4"), Decimal("200.4"), 95)
    assert (summary.known, summary.overdue) == ({"2026-03": 2, "2026-04": 2}, {"2026-03": 1, "2026-04": 2})
    assert (summary.compared, summary.differing, summary.differences) == (2, 1, [(4, 3, 2)])
    assert summary.unused == {"repayments": ["channel"], "payments": ["teller"]}
    assert [sign[:18] for sign in summary.trouble] == ["The latest payment"]

    text = " ".join(describe(summary).split())
    assert "read new changed unchanged repayments 6 6 0 0 payments 4 4 0 0" in text
    assert "due 300.40 paid 200.40 still owed 95.00" in text
    assert "2026-03 2 1 50.0% 2026-04 2 2 100.0% all 4 3 75.0%" in text
    assert "repayments.csv, row 4 3 2" in text
    assert 'indicators = [..., "channel"]' in text


def test_a_second_import_counts_what_changed(load):
    load(repayments=REPAYMENTS)
    again = load(repayments=REPAYMENTS.replace("0.30", "0.40") + "B4,L4,2026-02-10,2026-03-10,1,,,,\n")
    assert again.counts["repayments"] == (1, 1, 5, 0)


@pytest.mark.parametrize(
    ("files", "sign"),
    [
        (
            {"payments": PAYING + "B1,P,L1,,2026-02-09,5"},
            "before their loan's start: 1, such as for borrower 'B1', loan 'L1'",
        ),
        ({"payments": PAYING + "B1,P,L1,,2126-02-09,5"}, "Payments dated in the future: 1"),
        (
            {"payments": PAYING + "B1,P,L9,,2026-03-09,5"},
            "without instalments: 1, such as for borrower 'B1', loan 'L9'",
        ),
        ({"payments": PAYING + "B1,P,L1,7,2026-03-09,5"}, "name an instalment which their loan lacks: 1"),
        (
            {"repayments": "borrower_id,start_date,due_date,paid_date\nB1,2026-02-10,2026-03-10,1900-01-01"},
            "before their loan",
        ),
        ({"repayments": OPEN.replace("2026-02-10", "2026-10-02")}, "Instalments due before their loan's start"),
        (
            {"repayments": "borrower_id,due_date,paid_date,days_overdue\nB,2026-03-10,2026-03-10,0\nB,2026-04-10,,9"},
            "Status rows in",
        ),
        (
            {
                "repayments": "borrower_id,due_date,paid_date\n"
                + "".join(f"B{n},2026-03-10,2026-03-11\n" for n in range(20))
            },
            "no unpaid loan",
        ),
        (
            {"repayments": "borrower_id,due_date\n" + "".join(f"B{n},2026-03-10\n" for n in range(20))},
            "No instalment was paid",
        ),
        ({"borrowers": "borrower_id\n007\n7\nB1"}, "such as '007' and '7'"),
        ({"outcomes": "borrower_id,as_of\nC1,2026-03-10"}, "No borrower in outcomes.csv has a repayment"),
        ({"repayments": OPEN.replace("L1", "NULL")}, "has 'NULL' as loan_id"),
        ({"settings": 'indicators = ["usage"]'}, "indicators names usage, which is not among"),
        (
            {"repayments": "borrower_id,due_date,paid_date,DaysLate\nB,2026-03-10,,"},
            "days_late looks like days_overdue",
        ),
        (
            {"borrowers": "borrower_id,income\nB1,5\nB2,6\nB3,#REF!"},
            "row 4, column income: '#REF!' is text among numbers",
        ),
    ],
)
def test_signs_of_trouble_are_named(load, files, sign):
    assert sign in describe(load(**{"repayments": OPEN} | files))


def test_a_sound_import_shows_no_sign_of_trouble(load):
    summary = load(
        repayments=OPEN,
        payments=PAYING + "B1,P,L1,10/3/2026,2026-02-10,5",
        settings='stale_days = 99999\ndates = "day-first"',
    )
    assert "To check" not in describe(summary)


@pytest.mark.parametrize(
    "files", [{"settings": "grace_days = 3"}, {"payments": PAYING}, {"borrowers": "borrower_id\nB1"}]
)
def test_an_import_without_instalments_is_summed_up_too(load, files):
    assert "Overdue rate" not in describe(load(**files))
