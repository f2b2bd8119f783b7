"""What the ledger knows of the portfolio as a whole: its position, its policy, and whether its feed still runs."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import orjson
import sqlalchemy as sa

from app.errors import BadSettings
from app.history.calendar import calendar_of, now
from app.history.feed import Feed
from app.history.policy import Policy
from app.history.records import NO_DAY
from app.store.bulk import fetch
from app.store.ledger_tables import ROWS, portfolio


class State(NamedTuple):
    position: int
    policy: Policy
    latest_payment: int | None  # an instant
    latest_status: int | None  # a day
    feed: Feed = Feed()

    @property
    def latest_day(self) -> int:
        """The local day of the latest payment or status, or NO_DAY."""
        calendar = calendar_of(self.policy.timezone)
        paid = NO_DAY if self.latest_payment is None else int(calendar.day_of(self.latest_payment))
        return max(paid, NO_DAY if self.latest_status is None else self.latest_status)

    def is_stale(self, as_of: int, policy: Policy) -> bool:
        """Whether the feed had stopped by `as_of`. Open instalments then age though they may have been paid."""
        return self.feed.is_stale(as_of, policy.stale_days)

    def stale_at(self, instants: Sequence[int], policy: Policy) -> list[bool]:
        stale = {as_of: self.is_stale(as_of, policy) for as_of in set(instants)}
        return [stale[as_of] for as_of in instants]


_STATE = sa.select(*(portfolio.c[field] for field in State._fields))
_TURN = portfolio.update().values(id=portfolio.c.id).returning(*_STATE.selected_columns)
_PROGRESS = (
    portfolio.update()
    .values({field: sa.bindparam(field) for field in State._fields if field != "policy"})
    .returning(portfolio.c.id)
)
_policy = lru_cache(maxsize=4)(Policy.model_validate_json)


@lru_cache(maxsize=4)
def _feed(text: str) -> Feed:
    return Feed(*map(tuple, orjson.loads(text)))


def _state(position: int, policy: str, latest_payment: int | None, latest_status: int | None, feed: str) -> State:
    return State(position, _policy(policy), latest_payment, latest_status, _feed(feed))


def read_state(connection: sa.Connection) -> State:
    return _state(*fetch(connection, _STATE)[0])


def save_progress(connection: sa.Connection, state: State) -> None:
    """Everything but the policy."""
    values = state._asdict() | {"feed": orjson.dumps(list(state.feed)).decode()}
    del values["policy"]
    fetch(connection, _PROGRESS, **values)


def take_turn(connection: sa.Connection) -> State:
    """Wait for earlier writers, and hold later ones off until this transaction ends."""
    return _state(*fetch(connection, _TURN)[0])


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
