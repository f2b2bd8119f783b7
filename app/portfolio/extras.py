"""One spelling for the lender's other columns, so that the same row from another kind of file is no correction."""

import re
import unicodedata
from collections.abc import Callable
from datetime import timedelta

import polars as pl

from app.history.calendar import DAY, iso_day
from app.history.columns import present
from app.portfolio.dates import EPOCH, DateOrders, DateReader, clock
from app.portfolio.numbers import DecimalMarks, NumberReader, TwoWays, trimmed
from app.portfolio.sheet import NEVER_A_VALUE, NO_VALUE, SPACE, Cells, Unreadable, is_one_of, matches

PLAIN_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?"
# 007 and +234... are codes. So is a cell with letters, unless they are an exponent's.
_SIGN = (  # of a currency: Unicode's category Sc
    r"[$\u00a2-\u00a5\u058f\u060b\u07fe\u07ff\u09f2\u09f3\u09fb\u0af1\u0bf9\u0e3f\u17db\u20a0-\u20c0\ua838\ufdfc"
    r"\ufe69\uff04\uffe0\uffe1\uffe5\uffe6\U00011fdd-\U00011fe0\U0001e2ff\U0001ecb0]"
)
_NUMBER = (
    rf"^\(?[-\u2212]?{_SIGN}? ?-?(?:0?[.,]\d+|0|[^\D0](?:[\d.,'\u2019]|{SPACE})*)(?:[eE][-+]\d{{1,3}})?"
    rf"{SPACE}?{_SIGN}?\)?$"
)
_DATE = r"^(?:\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4})(?:[T ]\d.*)?$"
# Plain numbers that can be read one way only; and ISO dates and plain words, which stay as they are in any column.
_ONE_WAY = r"^(?:0|-?[1-9][0-9]*|(?:0|-?[1-9][0-9]*)\.(?:[0-9]{1,2}|[0-9]{4,})|(?:0|-?[1-9][0-9]{3,})\.[0-9]{3})$"
_ISO = r"^\d{4}-\d\d-\d\d(?: \d\d:\d\d:\d\d)?$"
_TRUTHS = ("true", "false")
_PLAIN_WORDS = r"^[!-~]+(?: [!-~]+)*$"


def read_extra(cells: Cells, marks: DecimalMarks, orders: DateOrders) -> pl.Series:
    """A column is one of numbers, or of dates, unless more of its cells are other text."""
    text = cells.text
    one_way = matches(text, _ONE_WAY)
    result = text
    if one_way.any() and (padded := one_way & matches(text, r"\.[0-9]*0$")).any():
        result = text.str.strip_chars_end("0").str.strip_suffix(".").zip_with(padded, text)
    if one_way.sum() + text.null_count() == len(text):
        return result

    distinct, counts = text.filter(~one_way & pl.Series(present(text))).alias("cell").value_counts()
    is_date = matches(distinct, _DATE)
    is_number = matches(distinct, _NUMBER) & ~is_date
    is_word = ~(is_number | is_date | is_one_of(distinct, NO_VALUE))
    numbers = int(counts.filter(is_number).sum()) + int(one_way.sum())
    dates, words = counts.filter(is_date).sum(), counts.filter(is_word).sum()
    loose = ~(is_word & matches(distinct, _PLAIN_WORDS)) | is_one_of(distinct, _TRUTHS)
    loose |= matches(distinct, f"^{PLAIN_NUMBER}$")
    loose &= ~_is_iso(distinct)

    parse: Callable[[str], str | None] = _word
    if numbers >= max(words, dates, 1):
        parse = _among(set(distinct.filter(is_number)), _number_of(NumberReader(text, marks)))
        if words:
            cells.doubt(text.is_in(distinct.filter(is_word).implode()), "is text among numbers, and is kept as text")
    elif dates >= max(words, 1):
        parse = _among(set(distinct.filter(is_date & loose)), _date_of(DateReader(text, orders)))
    if not loose.any():
        return result
    chosen = text.is_in(distinct.filter(loose).implode()).fill_null(False)
    return cells.read(parse, pl.String, text.set(~chosen, None)).zip_with(chosen, result)


def as_stored(text: pl.Series) -> pl.Series:
    """The cells of an exported row, without the zero that `writing` adds to 1.234."""
    return text.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})0$", "${1}")


def may_be_respelled(text: pl.Series) -> pl.Series:
    """Stored cells that `read_extra` could change, if it met them in other company."""
    plain = matches(text, f"^{PLAIN_NUMBER}$") | _is_iso(text)
    return (matches(text, f"{_NUMBER}|{_DATE}") | is_one_of(text, NO_VALUE)) & ~plain


def _is_iso(text: pl.Series) -> pl.Series:
    return matches(text, _ISO) & ~matches(text, " 00:00:00$")


def _word(cell: str) -> str | None:
    if cell.lower() in NEVER_A_VALUE:
        return None
    cell = " ".join(unicodedata.normalize("NFC", cell).split())
    if re.fullmatch(PLAIN_NUMBER, cell):
        return trimmed(cell)
    if cell.lower() in _TRUTHS:
        return cell.lower()
    return cell


def _among(chosen: set[str], parse: Callable[[str], str | None]) -> Callable[[str], str | None]:
    return lambda cell: parse(cell) if cell in chosen else None if cell.lower() in NO_VALUE else _word(cell)


def _number_of(reader: NumberReader) -> Callable[[str], str | None]:
    def parse(cell: str) -> str | None:
        try:
            return reader.plain(cell)
        except TwoWays:
            raise
        except Unreadable:
            return _word(cell)

    return parse


def _date_of(reader: DateReader) -> Callable[[str], str | None]:
    """Dates that are not clear stay as they were written: no model reads an extra column as a date."""

    def parse(cell: str) -> str | None:
        found = re.search(r"[T ]\d\d?:.*", cell)
        try:
            day = reader.day(cell[: found.start()] if found else cell) or 0
            since_midnight, in_utc = divmod(clock(found[0]), 2) if found else (0, 0)
        except Unreadable:
            return _word(cell)
        if not since_midnight and not in_utc:
            return iso_day(day)
        return f"{EPOCH + timedelta(microseconds=day * DAY + since_midnight)}{'Z' if in_utc else ''}"

    return parse
