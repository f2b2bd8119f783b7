from calendar import monthrange
from datetime import UTC, date, datetime, timedelta

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.history.calendar import (
    FIRST_DAY,
    LAST_DAY,
    calendar_of,
    day_number,
    local_day,
    month_of,
    month_on,
    months_before,
)

DATES = st.dates(date(1910, 1, 1), date(2190, 1, 1))


@given(
    st.sampled_from(["UTC", "America/Sao_Paulo", "Pacific/Kiritimati", "Pacific/Pago_Pago", "Asia/Kathmandu"]),
    st.dates(date(2014, 1, 1), date(2020, 1, 1)) | DATES,
    st.integers(0, 86_399),
)
def test_local_days_are_those_of_the_standard_library(timezone, day, seconds):
    calendar = calendar_of(timezone)
    moment = datetime(day.year, day.month, day.day, tzinfo=UTC) + timedelta(seconds=seconds)
    expected = day_number(moment.astimezone(calendar.zone).date())
    assert calendar.day_of(calendar.instant(moment)) == expected
    assert local_day(calendar.day_starts, calendar.instant(moment)) == expected


def test_a_day_whose_midnight_is_skipped_starts_at_the_change():
    calendar = calendar_of("America/Sao_Paulo")
    assert calendar.iso(int(calendar.start_of(day_number(date(2017, 10, 15))))) == "2017-10-15T01:00:00-02:00"


def test_every_day_of_the_calendar_is_in_its_month():
    days = np.arange(FIRST_DAY - 400, LAST_DAY + 400)
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(int)
    assert [month_of(day) for day in days.tolist()] == (months + month_of(0)).tolist()


@given(DATES, st.integers(-64, 64))
def test_months_are_calendar_months(day, months):
    year, month = divmod(day.year * 12 + day.month - 1 - months, 12)
    expected = date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))
    assert months_before(day_number(day), months) == day_number(expected)


def test_a_month_end_goes_on_to_the_next_month_end():
    for day, later in [((2026, 2, 28), (2026, 3, 31)), ((2026, 1, 30), (2026, 2, 28)), ((2026, 4, 17), (2026, 5, 17))]:
        assert month_on(day_number(date(*day))) == day_number(date(*later))
