"""When the portfolio's feed ran, so that whether it had stopped at a moment depends on nothing that came later."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np
import polars as pl

from app.history.calendar import DAY, Calendar
from app.history.records import STATUS_OPEN_DAYS
from app.history.rows import IS_STATUS, Rows

# Spells of news without a pause, oldest first: from when each was known, and the time of its latest news.
Spells = tuple[list[int], list[int]]

_STATUS_PAUSE = (STATUS_OPEN_DAYS + 1) * DAY


class Feed(NamedTuple):
    payments: Spells = ([], [])
    statuses: Spells = ([], [])

    def is_stale(self, as_of: int, stale_days: int) -> bool:
        """Statuses count only until a payment is known."""
        for (known, latest), pause in ((self.payments, stale_days * DAY), (self.statuses, _STATUS_PAUSE)):
            if spell := bisect_right(known, as_of):
                return as_of - latest[spell - 1] >= pause
        return False

    def including(self, fresh: Rows, calendar: Calendar) -> "Feed":
        payments, statuses = self
        for name in fresh.keys() & {"repayments", "payments"}:
            rows = fresh[name].select("paid_date", "recorded_at", "void")
            paid = rows.filter(pl.col("paid_date").is_not_null(), ~pl.col("void"))
            # No setting makes a pause of a day or less a stop.
            payments = _extended(payments, paid["paid_date"], paid["recorded_at"], DAY, calendar)
        if "repayments" in fresh and fresh["repayments"]["days_overdue"].count():
            reported = fresh["repayments"].filter(IS_STATUS, ~pl.col("void"))
            days = pl.Series(calendar.start_of(reported["due_date"].to_numpy()))
            statuses = _extended(statuses, days, reported["recorded_at"], _STATUS_PAUSE, calendar)
        return Feed(payments, statuses)


def _extended(spells: Spells, times: pl.Series, recorded: pl.Series, pause: int, calendar: Calendar) -> Spells:
    if times.is_empty():
        return spells
    known = at = times.to_numpy()
    if recorded.count():
        known = np.maximum(at, recorded.fill_null(times).to_numpy())
        # News that comes late counts by its day, or a lagging feed would have a spell for every payment.
        at = np.where(known - at > DAY // 2, calendar.start_of(calendar.day_of(at)), at)
    known, at = (np.concatenate((np.array(old, np.int64), new)) for old, new in zip(spells, (known, at), strict=True))
    order = np.argsort(known)
    known, latest = known[order], np.maximum.accumulate(at[order])
    begins = np.flatnonzero((known[1:] > latest[:-1] + pause) & (latest[1:] > latest[:-1])) + 1
    return known[np.append(0, begins)].tolist(), latest[np.append(begins - 1, -1)].tolist()
