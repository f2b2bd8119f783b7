"""Local days and instants. An instant is microseconds since 1970, UTC; a day is a local date, counted from 1970."""

import time
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from app.kernels import Ints, inline, kernel

DAY = 86_400_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def now() -> int:
    return time.time_ns() // 1000


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH.toordinal()


def iso_day(day: int) -> str:
    return date.fromordinal(day + _EPOCH.toordinal()).isoformat()


FIRST_DAY = day_number(date(1900, 1, 1))
LAST_DAY = day_number(date(2199, 12, 31))
_MARGIN = 4  # days on either side, so that no offset takes an accepted date outside the table
_ORIGIN = FIRST_DAY - _MARGIN


class Calendar:
    def __init__(self, timezone: str) -> None:
        self.zone = ZoneInfo(timezone)
        days = np.arange(_ORIGIN, LAST_DAY + _MARGIN + 1)
        # A midnight that a clock change skips gets the earlier offset, which puts it at the change itself.
        midnights = days.astype("datetime64[D]").astype("datetime64[s]").tolist()
        offsets = np.fromiter(map(timedelta.total_seconds, map(self.zone.utcoffset, midnights)), np.int64)  # type: ignore[arg-type]
        self.day_starts: Ints = days * DAY - offsets * 1_000_000

    def day_of(self, instants: Any) -> Any:
        return np.searchsorted(self.day_starts, instants, side="right") + (_ORIGIN - 1)

    def start_of(self, days: Any) -> Any:
        return self.day_starts[days - _ORIGIN]

    def instant(self, moment: datetime) -> int:
        """A time without an offset is local."""
        return ((moment if moment.tzinfo else moment.replace(tzinfo=self.zone)) - _EPOCH) // _MICROSECOND

    def iso(self, instant: int) -> str:
        return (_EPOCH + timedelta(microseconds=instant)).astimezone(self.zone).isoformat()

    def iso_each(self, instants: Sequence[int]) -> list[str]:
        texts = {instant: self.iso(instant) for instant in set(instants)}
        return [texts[instant] for instant in instants]


@cache
def calendar_of(timezone: str) -> Calendar:
    return Calendar(timezone)


@kernel
def local_day(day_starts: Ints, instant: int) -> int:
    """`Calendar.day_of` for kernels. An instant outside the calendar counts as its first or last day."""
    index = min(max(instant // DAY - _ORIGIN + 1, 0), len(day_starts) - 1)
    while index > 0 and day_starts[index] > instant:
        index -= 1
    return index + _ORIGIN


# Months are counted from March of the year 0, which puts the leap day last in its year.
_DAYS_TO_1970 = 719_468


@inline
def _first_day(month: int) -> int:
    year, within = divmod(max(month, 0), 12)  # what cannot be negative is divided twice as fast
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * within + 2) // 5 - _DAYS_TO_1970


@inline
def month_of(day: int) -> int:
    """A number that rises by one with each calendar month."""
    month = max(day + _DAYS_TO_1970 + 15, 0) * 4800 // 146_097  # by the mean month: this one or the next
    return month - (_first_day(month) > day)


@inline
def months_before(day: int, months: int) -> int:
    """The same day of the month that many months earlier, or that month's last day if it is shorter."""
    month = month_of(day)
    return min(_first_day(month - months) + day - _first_day(month), _first_day(month - months + 1) - 1)


@inline
def month_on(day: int) -> int:
    """A month later. A month's last day goes to the next month's last day, as statement dates do."""
    month = month_of(day)
    return _first_day(month + 2) - 1 if day + 1 == _first_day(month + 1) else months_before(day, -1)
