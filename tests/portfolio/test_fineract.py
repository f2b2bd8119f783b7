"""The manual's queries and mapping, on made-up tables with Fineract's columns."""

import csv
import io
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from app.errors import BadRows
from app.portfolio.transfer import import_portfolio

PAGE = (Path(__file__).parents[2] / "docs" / "fineract.md").read_text()
TENANT = """
CREATE TABLE m_loan (id, client_id, product_id, loan_status_id, disbursedon_date, rescheduledon_date,
                     principal_disbursed_derived);
CREATE TABLE m_loan_repayment_schedule (loan_id, installment, duedate, principal_amount, interest_amount,
                                        fee_charges_amount, penalty_charges_amount, obligations_met_on_date);
CREATE TABLE m_loan_transaction (id, loan_id, transaction_type_enum, transaction_date, amount,
                                 penalty_charges_portion_derived, is_reversed);
INSERT INTO m_loan VALUES (1, 7, 3, 601, '2026-02-10', NULL, 270), (2, 7, 3, 100, NULL, NULL, NULL),
                          (3, 8, 3, 602, '2026-02-10', '2026-04-24', 100), (4, NULL, 3, 300, '2026-02-10', NULL, 100);
INSERT INTO m_loan_repayment_schedule VALUES
    (1, 1, '2026-03-10', 90, 10, NULL, 5, '2026-03-15'), (1, 2, '2026-04-10', 90, 10, NULL, NULL, '2026-07-01'),
    (1, 3, '2026-08-10', 90, NULL, 10, NULL, '2026-07-01'), (2, 1, '2026-03-10', 100, NULL, NULL, NULL, NULL),
    (3, 1, '2026-03-10', 100, NULL, NULL, NULL, NULL), (4, 1, '2026-03-10', 100, NULL, NULL, NULL, NULL);
INSERT INTO m_loan_transaction VALUES
    (1, 1, 1, '2026-02-10', 270, NULL, 0), (2, 1, 2, '2026-03-09', 100, NULL, 1), (3, 1, 10, '2026-03-10', 10, NULL, 0),
    (4, 1, 2, '2026-03-15', 105, 5, 0), (5, 1, 6, '2026-07-01', 200, NULL, 0), (6, 1, 8, '2026-09-01', 50, NULL, 0);
"""


def exported(folder, more=""):
    files = {}
    with closing(sqlite3.connect(":memory:")) as tenant:
        tenant.executescript(TENANT + more)
        for name, query in zip(("schedule", "transactions"), re.findall(r"```sql\n(.*?)```", PAGE, re.S), strict=True):
            rows, text = tenant.execute(query), io.StringIO()
            csv.writer(text).writerows([[column[0] for column in rows.description], *rows])
            files[name] = text.getvalue()
    return folder(settings=re.search(r"```toml\n(.*?)```", PAGE, re.S)[1], **files)


def test_a_written_off_instalment_is_not_paid(folder, lender):
    import_portfolio(lender.database.ledger, exported(folder))
    lender.set(timezone="Africa/Nairobi")
    lender.borrower_id = "7"
    instalments = lender.history("2026-12-01")["instalments"]
    assert [(it["due_amount"], it["paid_amount"], it["days_overdue"], it["state"]) for it in instalments] == [
        (100, 100, 5, "paid"),
        (100, 0, 82, "written_off"),
        (100, 0, 0, "written_off"),
    ]
    lender.borrower_id = "8"
    assert lender.standing() == [(0, 45, True)]


def test_a_chargeback_stops_the_import(folder, database):
    path = exported(folder, "INSERT INTO m_loan_transaction VALUES (7, 1, 25, '2026-03-20', 100, NULL, 0);")
    with pytest.raises(BadRows, match=r"transactions\.csv, row 8, column transaction_type_enum: '25'"):
        import_portfolio(database.ledger, path)
