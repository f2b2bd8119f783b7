"""Keys, models and scores."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "keys",
        sa.Column("key_id", sa.Text, primary_key=True),
        sa.Column("caller", sa.Text, nullable=False),
        sa.Column("secret_hash", sa.Text, nullable=False, unique=True),
        sa.Column("scopes", sa.Text, nullable=False),
        sa.Column("rate_limit", sa.Integer),
        sa.Column("rested_at", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("revoked_at", sa.BigInteger),
    )
    op.create_table(
        "sign_ins",
        sa.Column("token_hash", sa.String(64), primary_key=True),
        sa.Column("key_id", sa.Text, sa.ForeignKey("keys.key_id"), nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "bundles",
        sa.Column("version", sa.Text, primary_key=True),
        sa.Column("published_at", sa.BigInteger, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
    )
    op.create_table(
        "bundle_files",
        sa.Column("version", sa.Text, sa.ForeignKey("bundles.version"), primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "model_changes",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("changed_at", sa.BigInteger, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("champion", sa.Text, sa.ForeignKey("bundles.version"), nullable=False),
        sa.Column("challenger", sa.Text, sa.ForeignKey("bundles.version")),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("note", sa.Text),
    )
    op.create_table(
        "scores",
        sa.Column("score_id", sa.Text, primary_key=True),
        sa.Column("borrower_id", sa.Text, nullable=False),
        sa.Column("as_of", sa.BigInteger, nullable=False),
        sa.Column("caller", sa.Text, nullable=False),
        sa.Column("model_version", sa.Text, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("overdue_probability", sa.Double),
        sa.Column("default_probability", sa.Double),
        sa.Column("notices", sa.Text, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("request_hash", sa.LargeBinary),
        sa.Column("record", sa.LargeBinary, nullable=False),
    )
    op.create_index("scores_by_borrower", "scores", ["borrower_id", "score_id"])
    keyed = sa.text("idempotency_key IS NOT NULL")
    op.create_index(
        "scores_by_key",
        "scores",
        ["caller", "idempotency_key"],
        unique=True,
        sqlite_where=keyed,
        postgresql_where=keyed,
    )
    op.create_table(
        "shadow_scores",
        sa.Column("score_id", sa.Text, sa.ForeignKey("scores.score_id", ondelete="CASCADE"), primary_key=True),
        sa.Column("model_version", sa.Text, nullable=False),
        sa.Column("overdue_probability", sa.Double),
        sa.Column("default_probability", sa.Double),
    )
