"""Ids, the lender's own words, and flags."""

import re

import polars as pl

from app import limits
from app.history.calendar import Calendar
from app.history.rows import PAYMENT_KINDS
from app.history.words import plain_word
from app.portfolio.dates import MONTH_NAMES, DateOrders, read_days
from app.portfolio.sheet import NO_VALUE, Cells, Unreadable, is_few, is_one_of, longest, matches

_ROUNDED = r"^-?\d+(?:[.,]\d+E\+\d+|\.\d+e\+\d+|\d{7}E\+0|e\+\d\d)$"
_CONTROL = r"[\x00-\x1f\x7f]"
_YEAR, _DAY = r"(?:19|20|21)\d\d", r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH = f"(?i:{'|'.join(name[:3] for name in MONTH_NAMES.split())})[a-z]*"
_NAMED_BY_DATE = (
    rf"^(?:{_YEAR}[-/.](?:0?[1-9]|1[0-2])[-/.]{_DAY}|{_DAY}[-/.]{_DAY}[-/.]{_YEAR}|{_DAY}/{_DAY}/\d\d"
    rf"|{_DAY}[- ]{_MONTH}[- ](?:{_YEAR}|\d\d)|{_MONTH} {_DAY}, {_YEAR})(?:[T ]\d\d?:.*)?$"
)
_WHOLE = r"^(\d+)[.,]0{1,2}$"
_FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y"), True) | dict.fromkeys(("0", "false", "f", "no", "n"), False)
_KINDS = {kind.replace("_", ""): kind for kind in PAYMENT_KINDS}


def check_length(cells: Cells, most: int) -> None:
    if longest(cells.text) > most:
        cells.refuse(cells.text.str.len_chars() > most, f"this is past the limit of {most:,} characters. Shorten it.")


def check_text(cells: Cells) -> None:
    check_length(cells, limits.TEXT_CHARACTERS)
    cells.refuse(matches(cells.text, r"\x00"), "text cannot hold a NUL character. Remove it.")


def read_ids(cells: Cells) -> pl.Series:
    check_length(cells, limits.ID_CHARACTERS)
    if matches(cells.text, f"{_CONTROL}|{_ROUNDED}").any():
        cells.refuse(matches(cells.text, _CONTROL), "an id cannot hold a NUL, tab, line break or the like. Remove it.")
        cells.refuse(
            matches(cells.text, _ROUNDED),
            "this id was kept as a number, and has lost its last digits. Export or send it again as text.",
        )
    return cells.text


def read_instalments(cells: Cells, orders: DateOrders, calendar: Calendar) -> pl.Series:
    """An instalment's name is often a number or a date, which a spreadsheet respells: 1.0 is 1, and a date is ISO."""
    names = read_ids(cells)
    distinct = names if is_few(names) else names.unique()
    if (empty := is_one_of(distinct, NO_VALUE)).any():
        names = names.set(names.is_in(distinct.filter(empty).implode()), None)
    if matches(distinct, _WHOLE).any():
        names = names.str.replace(_WHOLE, "${1}")
    if not matches(distinct, _NAMED_BY_DATE).any():
        return names
    dates = Cells(cells.header, names.set(~matches(names, _NAMED_BY_DATE), None), cells.faults)
    return read_days(dates, orders, calendar).cast(pl.Date).cast(pl.String).fill_null(names)


def read_words(cells: Cells) -> pl.Series:
    check_text(cells)
    return cells.read(lambda cell: plain_word(cell) or None, pl.String)


def payment_kind(cell: str) -> str | None:
    return _KINDS.get(re.sub(r"[\s_-]", "", cell.lower()))


def read_kinds(cells: Cells) -> pl.Series:
    def kind(cell: str) -> str:
        if found := payment_kind(cell):
            return found
        raise Unreadable(
            f"this is no kind of payment. Use {', '.join(PAYMENT_KINDS)}, or map a file's own types in latecast.toml, "
            'under [tables.payments.values.kind], as in Repayment = "payment" or Disbursal = "ignore".'
        )

    return cells.read(kind, pl.String)


def read_flags(cells: Cells) -> pl.Series:
    def flag(cell: str) -> bool | None:
        word = re.sub(r"(?<=^[01])[.,]0+$", "", cell.lower())
        if word in _FLAGS or word in NO_VALUE:
            return _FLAGS.get(word)
        raise Unreadable("this is neither true nor false. Write 1 or 0, true or false, or yes or no.")

    return cells.read(flag, pl.Boolean)
