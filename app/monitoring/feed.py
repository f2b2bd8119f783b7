"""How far the ledger reaches."""

from app.history.calendar import DAY, calendar_of, day_number, now
from app.store.ledger import State


def latest_news(state: State) -> int | None:
    """The instant of the latest payment or, where there are none, status."""
    if state.latest_payment is None and state.latest_status is not None:
        return int(calendar_of(state.policy.timezone).start_of(state.latest_status))
    return state.latest_payment


def lag_days(state: State, instant: int) -> float | None:
    news = latest_news(state)
    return None if news is None else round(max(instant - news, 0) / DAY, 1)


def covered_until(state: State) -> int:
    """The last day whose outcomes the ledger shows. Today is not over, so what is due today is not yet late."""
    calendar, policy = calendar_of(state.policy.timezone), state.policy
    latest = day_number(policy.data_until) if policy.data_until else state.latest_day
    return int(min(latest, calendar.day_of(now()) - 1))
