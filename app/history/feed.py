"""When the portfolio's feed ran, so that whether it had stopped at a moment depends on nothing that came later."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np
import polars as pl

from app.history.calendar import DAY, Calendar
from app.history.columns import integers, present
from app.history.packed import ALWAYS
from app.history.records import STATUS_OPEN_DAYS
from app.history.rows import Rows, is_status
from app.kernels import Flags, Ints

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
            # No setting makes a pause of a day or less a stop.
            payments = _extended(payments, *payment_times(fresh[name]), DAY, calendar)
        if "repayments" in fresh:
            days, recorded = status_days(fresh["repayments"])
            statuses = _extended(statuses, calendar.start_of(days), recorded, _STATUS_PAUSE, calendar)
        return Feed(payments, statuses)


def payment_times(rows: pl.DataFrame) -> tuple[Ints, Ints]:
    """Of repayments or payments: when each payment was made, and when it was recorded."""
    return _news(rows, "paid_date", present(rows["paid_date"]))


def status_days(repayments: pl.DataFrame) -> tuple[Ints, Ints]:
    """Each status row's day, and when it was recorded."""
    return _news(repayments, "due_date", is_status(repayments))


def _news(rows: pl.DataFrame, column: str, wanted: Flags) -> tuple[Ints, Ints]:
    standing = wanted & ~rows["void"].to_numpy()
    return integers(rows[column], ALWAYS)[standing], integers(rows["recorded_at"], ALWAYS)[standing]


def _extended(spells: Spells, at: Ints, recorded: Ints, pause: int, calendar: Calendar) -> Spells:
    if not len(at):
        return spells
    known = np.maximum(at, recorded)
    if (late := known - at > DAY // 2).any():
        # News that comes late counts by its day, or a lagging feed would have a spell for every payment.
        at = np.where(late, calendar.start_of(calendar.day_of(at)), at)
    known, at = (np.concatenate((np.array(old, np.int64), new)) for old, new in zip(spells, (known, at), strict=True))
    order = np.argsort(known)
    known, latest = known[order], np.maximum.accumulate(at[order])
    begins = np.flatnonzero((known[1:] > latest[:-1] + pause) & (latest[1:] > latest[:-1])) + 1
    return known[np.append(0, begins)].tolist(), latest[np.append(begins - 1, -1)].tolist()
