"""The tables of keys, models, scores, erasures and monitoring. Times are microseconds since 1970, UTC."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    text,
)

metadata = MetaData()

keys = Table(
    "keys",
    metadata,
    Column("key_id", Text, primary_key=True),
    Column("caller", Text, nullable=False),
    Column("secret_hash", Text, nullable=False, unique=True),
    Column("scopes", Text, nullable=False),  # separated by spaces
    Column("rate_limit", Integer),  # requests a minute
    Column("rested_at", BigInteger, nullable=False),  # when the key has its whole allowance back
    Column("created_at", BigInteger, nullable=False),
    Column("revoked_at", BigInteger),
)

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("token_hash", String(64), primary_key=True),
    Column("key_id", Text, ForeignKey("keys.key_id"), nullable=False),
    Column("expires_at", BigInteger, nullable=False),
)

bundles = Table(
    "bundles",
    metadata,
    Column("version", Text, primary_key=True),
    Column("published_at", BigInteger, nullable=False),
    Column("summary", Text, nullable=False),  # JSON
)

bundle_files = Table(
    "bundle_files",
    metadata,
    Column("version", Text, ForeignKey("bundles.version"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# Each row holds the roles after its change, so the last one says which bundles serve.
model_changes = Table(
    "model_changes",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("changed_at", BigInteger, nullable=False),
    Column("action", Text, nullable=False),
    Column("champion", Text, ForeignKey("bundles.version"), nullable=False),
    Column("challenger", Text, ForeignKey("bundles.version")),
    Column("author", Text, nullable=False),
    Column("note", Text),
)

_KEYED = text("idempotency_key IS NOT NULL")

# An id begins with the score's time, so the primary key also finds a month's scores.
scores = Table(
    "scores",
    metadata,
    Column("score_id", Text, primary_key=True),
    Column("borrower_id", Text, nullable=False),
    Column("as_of", BigInteger, nullable=False),
    Column("caller", Text, nullable=False),
    Column("model_version", Text, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("overdue_probability", Double),
    Column("default_probability", Double),
    Column("notices", Text, nullable=False),  # separated by spaces
    Column("idempotency_key", Text),
    Column("request_hash", LargeBinary),
    Column("record", LargeBinary, nullable=False),  # the request, the answer and the model inputs, compressed
    Index("scores_by_borrower", "borrower_id", "score_id"),
    Index("scores_by_key", "caller", "idempotency_key", unique=True, sqlite_where=_KEYED, postgresql_where=_KEYED),
)

shadow_scores = Table(
    "shadow_scores",
    metadata,
    Column("score_id", Text, ForeignKey("scores.score_id", ondelete="CASCADE"), primary_key=True),
    Column("model_version", Text, nullable=False),
    Column("overdue_probability", Double),
    Column("default_probability", Double),
)

erasures = Table(
    "erasures",
    metadata,
    Column("position", BigInteger, primary_key=True, autoincrement=False),  # the ledger's, once the rows were gone
    Column("salt", Text, nullable=False),  # the ledger's too, so that a score's transaction need not open it
    Column("digest", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("removed", Text, nullable=False),  # JSON: rows by table
)

holds = Table(
    "holds",
    metadata,
    Column("borrower_id", Text, primary_key=True),
    Column("placed_at", BigInteger, nullable=False),
    Column("author", Text, nullable=False),
    Column("reason", Text),
)

# A running count of each month's scores, so that a check reads only those made since the last one.
cohorts = Table(
    "cohorts",
    metadata,
    Column("month", Text, primary_key=True),
    Column("model_version", Text, primary_key=True),
    Column("tally", Text, nullable=False),  # JSON
)

# One row.
monitoring = Table(
    "monitoring",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("counted_until", Text, nullable=False),  # `cohorts` counts the scores with an id before this
    Column("claimed_at", BigInteger, nullable=False),  # when a server last set out to check
    Column("checked_at", BigInteger, nullable=False),
    Column("headline", Text),  # JSON, small enough to read for every scrape
    Column("report", Text),  # JSON
)
