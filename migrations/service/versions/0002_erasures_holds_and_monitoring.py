"""Erasures, holds and monitoring."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "erasures",
        sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("salt", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("removed", sa.Text, nullable=False),
    )
    op.create_table(
        "holds",
        sa.Column("borrower_id", sa.Text, primary_key=True),
        sa.Column("placed_at", sa.BigInteger, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
    )
    op.create_table(
        "cohorts",
        sa.Column("month", sa.Text, primary_key=True),
        sa.Column("model_version", sa.Text, primary_key=True),
        sa.Column("tally", sa.Text, nullable=False),
    )
    monitoring = op.create_table(
        "monitoring",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("counted_until", sa.Text, nullable=False),
        sa.Column("claimed_at", sa.BigInteger, nullable=False),
        sa.Column("checked_at", sa.BigInteger, nullable=False),
        sa.Column("headline", sa.Text),
        sa.Column("report", sa.Text),
    )
    op.bulk_insert(monitoring, [{"id": 1, "counted_until": "", "claimed_at": 0, "checked_at": 0}])
