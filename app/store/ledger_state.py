"""What the ledger knows of the portfolio as a whole: its position, its policy, and whether its feed still runs."""

from functools import lru_cache
from typing import NamedTuple

import sqlalchemy as sa

from app.errors import BadSettings
from app.history.calendar import DAY, now
from app.history.policy import Policy
from app.history.records import STATUS_OPEN_DAYS
from app.store.ledger_tables import ROWS, portfolio


class State(NamedTuple):
    position: int
    policy: Policy
    latest_payment: int | None  # an instant
    latest_status: int | None  # a day

    def is_stale(self, as_of: int, policy: Policy) -> bool:
        """Whether the feed had stopped by `as_of`. Open instalments then age though they may have been paid."""
        if self.latest_payment is not None:
            return as_of - self.latest_payment >= policy.stale_days * DAY
        return self.latest_status is not None and as_of // DAY - self.latest_status > STATUS_OPEN_DAYS


_STATE = sa.select(portfolio.c.position, portfolio.c.policy, portfolio.c.latest_payment, portfolio.c.latest_status)
_policy = lru_cache(maxsize=4)(Policy.model_validate_json)


def read_state(connection: sa.Connection) -> State:
    position, policy, latest_payment, latest_status = connection.execute(_STATE).one()
    return State(position, _policy(policy), latest_payment, latest_status)


def take_turn(connection: sa.Connection) -> State:
    """Wait for earlier writers, and hold later ones off until this transaction ends."""
    connection.execute(portfolio.update().values(id=portfolio.c.id))
    return read_state(connection)


def next_position(state: State) -> int:
    """Positions are times of arrival, made to rise. So none comes twice, even after a backup is restored."""
    return max(state.position + 1, now())


def save_policy(connection: sa.Connection, policy: Policy) -> None:
    stored = take_turn(connection).policy.timezone
    if policy.timezone != stored and _holds_times(connection):
        raise BadSettings(
            f"timezone: the stored rows were read as {stored} time, so it cannot become {policy.timezone}. "
            "Import your files with the new timezone into an empty LATECAST_HOME or database.",
            "timezone",
        )
    connection.execute(portfolio.update().values(policy=policy.model_dump_json(exclude_defaults=True)))


def _holds_times(connection: sa.Connection) -> bool:
    return any(
        connection.scalar(
            sa.select(table.c.line)
            .where(table.c.recorded_at.is_not(None) if name == "borrowers" else sa.true())
            .limit(1)
        )
        is not None
        for name, table in ROWS.items()
    )
