"""The five tables, packed histories, the portfolio's state, and erased borrowers."""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_TEXT, _LONG, _INTEGER, _FLAG = sa.Text, sa.BigInteger, sa.Integer, sa.Boolean


def _rows(name: str, **columns: Any) -> None:
    op.create_table(
        name,
        sa.Column("borrower_id", _ID, primary_key=True),
        sa.Column("position", _LONG, primary_key=True, autoincrement=False),
        sa.Column("line", _INTEGER, primary_key=True, autoincrement=False),
        sa.Column("version", _INTEGER, nullable=False),
        *(sa.Column(column, kind) for column, kind in {**columns, "recorded_at": _LONG, "void": _FLAG}.items()),
        sqlite_with_rowid=False,
    )


def upgrade() -> None:
    terms = {"due_date": _INTEGER, "product": _TEXT, "lender": _TEXT, "principal": _LONG, "due_amount": _LONG}
    _rows("borrowers", extras=_TEXT)
    _rows(
        "repayments",
        loan_id=_TEXT,
        instalment=_TEXT,
        start_date=_LONG,
        **terms,
        paid_date=_LONG,
        paid_amount=_LONG,
        days_overdue=_INTEGER,
        cancelled_date=_LONG,
        ledger_version=_INTEGER,
        ledger_arrival=_LONG,
        extras=_TEXT,
    )
    _rows(
        "payments",
        payment_id=_TEXT,
        loan_id=_TEXT,
        instalment=_TEXT,
        paid_date=_LONG,
        amount=_LONG,
        kind=_TEXT,
        reversed_date=_LONG,
    )
    _rows(
        "inquiries",
        inquiry_id=_TEXT,
        date=_LONG,
        institution_type=_TEXT,
        institution_id=_TEXT,
        count=_INTEGER,
        institutions=_INTEGER,
        ledger_twin=_INTEGER,
    )
    _rows("outcomes", as_of=_LONG, loan_id=_TEXT, **terms, overdue=_FLAG, defaulted=_FLAG)

    sections = "instalments cells payments inquiries loan_ids loan_words inquiry_words background"
    op.create_table(
        "histories",
        sa.Column("borrower_id", _ID, primary_key=True),
        sa.Column("position", _LONG, nullable=False),
        *(sa.Column(section, sa.LargeBinary, nullable=False) for section in sections.split()),
    )
    portfolio = op.create_table(
        "portfolio",
        sa.Column("id", _INTEGER, primary_key=True, autoincrement=False),
        sa.Column("position", _LONG, nullable=False),
        sa.Column("policy", _TEXT, nullable=False),
        sa.Column("latest_payment", _LONG),
        sa.Column("latest_status", _INTEGER),
        sa.Column("salt", _TEXT, nullable=False),
    )
    op.bulk_insert(portfolio, [{"id": 1, "position": 0, "policy": "{}", "salt": secrets.token_hex(16)}])
    op.create_table(
        "erased", sa.Column("digest", _TEXT, primary_key=True), sa.Column("erased_at", _LONG, nullable=False)
    )
