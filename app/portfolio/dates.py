"""Dates and times as people write them."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from app.history.calendar import DAY, FIRST_DAY, LAST_DAY, Calendar, day_number
from app.history.columns import filled, integers, present
from app.kernels import Flags, Ints
from app.portfolio.sheet import NO_VALUE, SLICE_ROWS, SPACE, Cells, Unreadable, cut, is_few, matches

EPOCH = datetime.fromisoformat("1970-01-01")

MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.\u5e74] ?(\d\d?)[-/.\u6708] ?(\d\d?)[.\u65e5]?|(\d\d)(\d\d))", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)\.?", re.ASCII)
_NAMED = [
    re.compile(pattern.format(day=r"(?P<day>\d\d?)(?:st|nd|rd|th)?", month="(?P<month>[a-z]+)", _="[-/., ]"), re.ASCII)
    for pattern in (
        r"{day}{_}*{month}{_}*(?P<year>\d\d\d\d|\d\d)",
        r"{month}{_}*{day}{_}+(?P<year>\d\d\d\d|\d\d)",
        r"(?P<year>\d\d\d\d){_}*{month}{_}*{day}",
    )
]
_CLOCK_PART = rf"(?:[Tt]|,?{SPACE}+)\d\d?:\d\d.*$"
_CLOCK = re.compile(
    r"(?:t|,? +)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)? ?"
    r"(z|utc|gmt)?(?:([-+])(\d\d?)(?::?(\d\d))?)?",
    re.ASCII,
)
_OVER_12 = "(?:1[3-9]|2[0-9]|3[01])"
_PROOF = {  # 31/01/24 proves nothing, as it could also be 24 January 2031
    "day-first": rf"^{_OVER_12}[-/.] ?\d\d?[-/.] ?\d{{4}}",
    "month-first": rf"^\d\d?[-/.] ?{_OVER_12}[-/.] ?\d\d",
}
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d(?::?\d\d)?)?", re.ASCII)
_OUT_OF_RANGE = "dates run from 1900 to 2199. Leave the cell empty if it means no date."


class DateOrders:
    """Tells what 03/04/2026 means in one file: by the setting, the column's other dates, or the other columns'."""

    def __init__(self, dates: Sequence[pl.Series], setting: str | None) -> None:
        self.dates = dates
        self.setting = setting

    @cached_property
    def of_file(self) -> set[str]:
        return set().union(*map(proven_orders, self.dates))


def proven_orders(text: pl.Series) -> set[str]:
    return {order for order, proof in _PROOF.items() if text.str.contains(proof).any()}


class DateReader:
    """Reads the cells of one column."""

    def __init__(self, text: pl.Series, orders: DateOrders) -> None:
        self.text = text
        self.orders = orders

    @cached_property
    def proven(self) -> set[str]:
        return proven_orders(self.text)

    def day(self, cell: str) -> int | None:
        cell = unicodedata.normalize("NFKC", cell).lower()
        if cell in NO_VALUE:
            return None
        year, month, day = self._parts(_WEEKDAY.sub("", cell))
        full_year = int(year) if len(year) == 4 else int(year) + (2000 if int(year) < 69 else 1900)
        try:
            number = day_number(date(full_year, month, day))
        except ValueError:
            raise Unreadable("the calendar has no such date. Mend the day or the month.") from None
        if not FIRST_DAY <= number <= LAST_DAY:
            raise Unreadable(_OUT_OF_RANGE)
        return number

    def _parts(self, cell: str) -> tuple[str, int, int]:
        if found := _YEAR_FIRST.fullmatch(cell):
            return found[1], int(found[2] or found[4]), int(found[3] or found[5])
        if found := _YEAR_LAST.fullmatch(cell):
            first, second = int(found[1]), int(found[2])
            if (first == second or min(first, second) > 12) and len(found[3]) == 4:
                return found[3], first, second
            return (found[3], second, first) if self._day_first(first, second) else (found[3], first, second)
        for pattern in _NAMED:
            if (found := pattern.fullmatch(cell)) and found["month"] in _MONTHS:
                return found["year"], _MONTHS[found["month"]], int(found["day"])
        if re.fullmatch(r"\d{5}(?:[.,]\d+)?", cell):
            raise Unreadable(
                "this looks like a spreadsheet's serial number. Format the column as dates and save again."
            )
        if re.fullmatch(r"\d{4}[-/.]?\d\d|\d\d?[-/.]\d{4}|[a-z]{3,9}[- ]\d{2,4}", cell):
            raise Unreadable("a month needs a day. For a monthly figure, give the day from which it was known.")
        raise Unreadable("this is not a date. Write one such as 2026-03-10 or 2026-03-10 14:30.")

    def _day_first(self, first: int, second: int) -> bool:
        if setting := self.orders.setting:
            if (second if setting == "day-first" else first) > 12:
                raise Unreadable(f'this is no date with dates = "{setting}". Mend it, or change the setting.')
            return setting == "day-first"
        proven = self.proven or self.orders.of_file
        if len(proven) == 1:
            return "day-first" in proven
        fix = 'dates = "day-first" or dates = "month-first" in latecast.toml'
        if self.proven:
            raise Unreadable(f"the column mixes day-first and month-first dates. Set {fix} to see which rows to mend.")
        raise Unreadable(f"the day or the month could come first, and no other date settles it. Set {fix}.")


def clock(part: str) -> int:
    """Twice the microseconds since midnight; or, if an offset is given, since midnight in UTC, plus one."""
    found = _CLOCK.fullmatch(unicodedata.normalize("NFKC", part).lower())
    if found:
        hour, minute, second, offset_hours, offset_minutes = (int(found[group] or 0) for group in (1, 2, 3, 8, 9))
        if hour < (13 if found[5] else 24) and max(minute, second, offset_minutes) < 60 and offset_hours < 24:
            if found[5]:
                hour = hour % 12 + (12 if found[5] == "p" else 0)
            offset = (offset_hours * 60 + offset_minutes) * (-1 if found[7] == "-" else 1)
            microseconds = ((hour * 60 + minute - offset) * 60 + second) * 10**6 + int(f"{found[4] or '':0<6}"[:6])
            return 2 * microseconds + bool(found[6] or found[7])
    raise Unreadable("the time is not clear. Write one such as 14:30, 2:30 PM or 14:30:00+01:00.")


def read_times(cells: Cells, orders: DateOrders, calendar: Calendar) -> pl.Series:
    moments, in_utc, absent = _read(cells, orders, calendar)
    for start in range(0, len(moments), SLICE_ROWS):
        part, local = moments[start : start + SLICE_ROWS], ~in_utc[start : start + SLICE_ROWS]
        part[local] = instants_of(part[local], calendar)
    return _with_nulls(pl.Series(moments, dtype=pl.Int64), absent)


def read_days(cells: Cells, orders: DateOrders, calendar: Calendar) -> pl.Series:
    moments, in_utc, absent = _read(cells, orders, calendar)
    days = moments // DAY
    if in_utc.any():
        days[in_utc] = calendar.day_of(moments[in_utc])
    return _with_nulls(pl.Series(days.astype(np.int32)), absent)


def instants_of(local: Ints, calendar: Calendar) -> Ints:
    """Clock readings as instants. At a clock change, a repeated or skipped time takes the offset from before it."""
    days, since_midnight = np.divmod(local, DAY)
    starts = calendar.start_of(days)
    instants: Ints = starts + since_midnight
    changes = (since_midnight > 0) & (calendar.start_of(days + 1) - starts != DAY)
    instants[changes] = [calendar.instant(EPOCH + timedelta(microseconds=at)) for at in local[changes].tolist()]
    return instants


def _read(cells: Cells, orders: DateOrders, calendar: Calendar) -> tuple[Ints, Flags, Flags]:
    """Each cell's clock reading in microseconds, whether that clock is UTC's, and whether there is none."""
    rest = cells.text
    coded = None if is_few(rest) else _read_iso(rest)
    if coded is None or coded.null_count() > rest.null_count():
        if coded is not None:
            rest = rest.set(coded.is_not_null(), None)
        dates, clocks = cut(rest, _CLOCK_PART) if matches(rest, ":").any() else (rest, None)
        parsed = cells.read(DateReader(cells.text, orders).day, pl.Int64, dates) * (2 * DAY)
        if clocks is not None:
            parsed += filled(cells.read(clock, pl.Int64, clocks), 0)
        coded = parsed if coded is None else coded.fill_null(parsed)
    codes = integers(coded, 0)
    moments, in_utc = codes >> 1, (codes & 1).astype(bool)
    if in_utc.any():
        outside = in_utc & ((moments < calendar.start_of(FIRST_DAY)) | (moments >= calendar.start_of(LAST_DAY + 1)))
        cells.refuse(pl.Series(outside), _OUT_OF_RANGE)
        moments[outside] = 0
    return moments, in_utc, ~present(coded)


def _read_iso(text: pl.Series) -> pl.Series:
    """ISO dates, and the times that are in the ISO form of the longest one, coded as `clock` does. Others are null."""
    lengths = text.str.len_bytes()
    forms = [(lengths == 10, "%Y-%m-%d")]
    if found := _ISO_TIME.fullmatch(text[lengths.arg_max() or 0] or ""):
        fraction = "%.f" if found[2] or found[3] else ""
        forms.append((lengths >= 19, f"%Y-%m-%d{found[1]}%H:%M:%S{fraction}{'%#z' if found[3] else ''}"))
    coded = pl.Series([], dtype=pl.Int64).extend_constant(None, len(text))
    for alike, form in forms:
        if alike.any():
            part = text if alike.all() else text.set(~alike, None)
            read = part.str.to_datetime(form, time_unit="us", strict=False, cache=False).to_physical()
            read = read.set(~read.is_between(FIRST_DAY * DAY, (LAST_DAY + 1) * DAY - 1), None)
            coded = coded.fill_null(read * 2 + int(form.endswith("z")))
    return coded


def _with_nulls(values: pl.Series, absent: Flags) -> pl.Series:
    return values.set(pl.Series(absent), None) if absent.any() else values
