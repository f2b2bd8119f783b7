"""The spells in which the portfolio's feed ran."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("portfolio", sa.Column("feed", sa.Text, nullable=False, server_default="[]"))
    paid, reported = op.get_bind().execute(sa.text("SELECT latest_payment, latest_status FROM portfolio")).one()
    latest = (paid, None if reported is None else reported * 86_400_000_000)
    feed = json.dumps([[[], []] if at is None else [[at], [at]] for at in latest])
    op.execute(sa.text("UPDATE portfolio SET feed = :feed").bindparams(feed=feed))
