"""Months of inquiries, counted back from the day of a score.

Month 0 ends today, and month 1 ends on the same day of the month before. A month's last day stands for the last day
of every month, so that a bureau's month-end totals fall in one month each, whatever today is.
"""

import numpy as np

from app.history.calendar import FIRST_DAY, LAST_DAY
from app.kernels import Ints, inline

MOST_MONTHS = 64  # the bits of a mask
_PLACES_A_MONTH = 32


def _places() -> Ints:
    days = np.arange(FIRST_DAY, LAST_DAY + 2).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    within = np.where(months[1:] > months[:-1], 30, (days - months).astype(np.int64)[:-1])
    return (months[:-1].astype(np.int64) * _PLACES_A_MONTH + within).astype(np.int32)


# Each day's place on a calendar whose months are all equally long. Kernels take it as an argument.
PLACES = _places()


@inline
def month_of(places: Ints, day: int, today: int) -> int:
    return int(places[today - FIRST_DAY] - places[day - FIRST_DAY]) // _PLACES_A_MONTH


def months_back(days: Ints, today: Ints | int) -> Ints:
    """The month that each day falls in."""
    return (PLACES[today - FIRST_DAY] - PLACES[days - FIRST_DAY]) // _PLACES_A_MONTH
