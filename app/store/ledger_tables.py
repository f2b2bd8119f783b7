"""The ledger's schema: every row ever sent, and each borrower's live rows packed for scoring."""

from typing import Any

import sqlalchemy as sa

from app.history.packed import Packed
from app.history.rows import TABLES, Kind, Table

metadata = sa.MetaData()

# Ids sort by their bytes on both databases, as they do in memory.
Id = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_TYPES: dict[Kind, Any] = {
    Kind.ID: sa.Text,
    Kind.WORD: sa.Text,
    Kind.TIME: sa.BigInteger,
    Kind.DAY: sa.Integer,
    Kind.MONEY: sa.BigInteger,
    Kind.COUNT: sa.Integer,
    Kind.FLAG: sa.Boolean,
}


def _rows(table: Table) -> sa.Table:
    return sa.Table(
        table.name,
        metadata,
        sa.Column("borrower_id", Id, primary_key=True),
        sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("line", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("version", sa.Integer, nullable=False),
        *(sa.Column(name, _TYPES[kind]) for name, kind in table.columns.items() if name != "borrower_id"),
        *([sa.Column("extras", sa.Text)] if table.keeps_extras else []),
        sqlite_with_rowid=False,
    )


ROWS = {name: _rows(table) for name, table in TABLES.items()}

histories = sa.Table(
    "histories",
    metadata,
    sa.Column("borrower_id", Id, primary_key=True),
    sa.Column("position", sa.BigInteger, nullable=False),  # of the last batch that changed this borrower
    *(sa.Column(field, sa.LargeBinary, nullable=False) for field in Packed._fields),
)

# One row. Updating it is the lock that makes writers take turns, so positions rise in the order of their commits.
portfolio = sa.Table(
    "portfolio",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("position", sa.BigInteger, nullable=False),
    sa.Column("policy", sa.Text, nullable=False),
    sa.Column("latest_payment", sa.BigInteger),
    sa.Column("latest_status", sa.Integer),
    sa.Column("salt", sa.Text, nullable=False),
    sa.Column("feed", sa.Text, nullable=False, server_default="[]"),  # a `Feed`, as JSON
)

erased = sa.Table(
    "erased",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),  # of the portfolio's salt and the borrower's id
    sa.Column("erased_at", sa.BigInteger, nullable=False),
)
