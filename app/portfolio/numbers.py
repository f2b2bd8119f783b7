"""Numbers as people write them."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property

import polars as pl

from app import limits
from app.history.records import MONEY_SCALE
from app.portfolio.sheet import NO_VALUE, Cells, Unreadable, is_few

LARGEST_COUNT = 1_000_000
TWO_WAYS = r"[1-9]\d{0,2}[.,]\d{3}"  # a decimal mark or a thousands mark?

_PLAIN = r"^-?(?:[0-9]{1,14}(?:\.(?:[0-9]{1,2}|[0-9]{4,20}))?|(?:0|[0-9]{4,14})\.[0-9]{3})$"
_CURRENCY = r"[A-Z]{0,2}[$\u00a2-\u00a5\u0e3f\u20a0-\u20c0]|[A-Z]{3}"
_DRESSED = re.compile(
    rf"([-+]?) ?({_CURRENCY})? ?([-+]?)([\d.,](?:[\d.,' ]*\d)?\.?)(?:[eE]([-+]?\d{{1,3}}))? ?({_CURRENCY})?(-?)"
)
_PROOF = {
    mark: rf"\d\{mark}(?:\d{{1,2}}|\d{{4,}})(?:[^\d.,]|$)|(?:\d{{4}}|^-?0)\{mark}\d|\d[{other}'\s]\d{{3}}\{mark}\d"
    rf"|\d\{other}\d{{2,3}}\{other}\d{{3}}(?:\D|$)"
    for mark, other in (".,", ",.")
}
_FORMS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{2,3}})*[{other}' ]\d{{3}})(?:\{mark}(\d*))?", re.ASCII)
    for mark, other in (".,", ",.")
}
_NOT_A_NUMBER = "this is not a number. Write one such as 1234.50, or leave the cell empty."


class TwoWays(Unreadable):
    """A number, but it is not clear which."""


class DecimalMarks:
    """Tells what 1.234 and 1,234 mean in one file: by the column's other numbers, then by the other amounts."""

    def __init__(self, amounts: Sequence[pl.Series], setting: str | None, points: bool) -> None:
        self.amounts = amounts
        self.setting = setting
        self.points = points

    @cached_property
    def of_amounts(self) -> set[str]:
        return set().union(*map(proven_marks, self.amounts))


def proven_marks(text: pl.Series) -> set[str]:
    return {mark for mark, proof in _PROOF.items() if text.str.contains(proof).any()}


class NumberReader:
    """Reads the cells of one column."""

    def __init__(self, text: pl.Series, marks: DecimalMarks) -> None:
        self.text = text
        self.marks = marks
        self.currencies: set[str] = set()

    @cached_property
    def proven(self) -> set[str]:
        return proven_marks(self.text) or self.marks.of_amounts

    def plain(self, cell: str) -> str | None:
        """The number with a decimal point, and with no grouping, exponent or needless zero."""
        if cell.lower() in NO_VALUE:
            return None
        if cell.startswith("#"):
            raise Unreadable("this is a spreadsheet's error. Mend the formula, or leave the cell empty.")
        cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'")
        if cell.startswith("(") and cell.endswith(")"):
            cell = "-" + cell[1:-1]
        found = _DRESSED.fullmatch(cell)
        if not found or len(cell) > 60 or len(sign := found[1] + found[3] + found[7]) > 1:
            raise Unreadable(_NOT_A_NUMBER)
        readings = {mark: form for mark, pattern in _FORMS.items() if (form := pattern.fullmatch(found[4]))}
        if not readings or not found[4].strip(".,"):
            raise Unreadable(_NOT_A_NUMBER)
        two_ways = found[5] is None and re.fullmatch(TWO_WAYS, found[4])
        whole, fraction = readings[self._mark(found[4]) if two_ways else _likelier(readings, found[4])].groups()
        self.currencies.update(filter(None, (found[2], found[6])))
        number = Decimal(f"{sign}0{re.sub('[^0-9]', '', whole)}.{fraction or ''}e{found[5] or 0}")
        return trimmed(f"{number:f}")

    def _mark(self, digits: str) -> str:
        if len(self.proven) == 1:
            return next(iter(self.proven))
        if self.marks.setting:
            return "." if self.marks.setting == "point" else ","
        if self.marks.points and "." in digits and not self.proven:
            return "."
        raise TwoWays(
            "the mark could start decimals or group thousands, and the other numbers do not settle it. "
            'Set decimal = "point" (1,234.5) or decimal = "comma" (1.234,5) in latecast.toml.'
        )


def _likelier(readings: dict[str, re.Match[str]], digits: str) -> str:
    """Both marks fit only a number that has neither, or a mantissa such as the 1.234 of 1.234E+5."""
    return "," if "," in readings and ("." not in readings or "," in digits) else "."


def trimmed(number: str) -> str:
    if "." in number:
        number = number.rstrip("0").removesuffix(".")
    return "0" if number == "-0" else number


def read_money(cells: Cells, marks: DecimalMarks) -> pl.Series:
    return _scaled(cells, marks, limits.AMOUNT)


def read_counts(cells: Cells, marks: DecimalMarks) -> pl.Series:
    scaled = _scaled(cells, marks, LARGEST_COUNT)
    cells.refuse(scaled % MONEY_SCALE != 0, "this must be a whole number.")
    return (scaled // MONEY_SCALE).cast(pl.Int32)


def _scaled(cells: Cells, marks: DecimalMarks, largest: int) -> pl.Series:
    """Whole numbers of 1 / MONEY_SCALE. Further decimals are rounded, half to even."""
    reader = NumberReader(cells.text, marks)

    def scale(cell: str) -> int | None:
        if (plain := reader.plain(cell)) is None:
            return None
        if abs(Decimal(plain)) > largest:
            raise Unreadable(f"this is past the limit of {largest:,}. Check that the column is the right one.")
        return round(Decimal(plain) * MONEY_SCALE)

    if is_few(cells.text):
        scaled = cells.read(scale, pl.Int64)
    else:
        exact = cells.text.cast(pl.Decimal(18, 4), strict=False).to_physical().cast(pl.Int64)
        done = cells.text.str.contains(_PLAIN) & (exact.abs() <= largest * MONEY_SCALE)
        scaled = exact if done.all() else exact.zip_with(done, cells.read(scale, pl.Int64, cells.text.set(done, None)))
    if len(reader.currencies) > 1:
        cause = f"the column mixes currencies ({', '.join(sorted(reader.currencies))}). Convert it to one."
        cells.refuse(cells.text.str.contains(max(reader.currencies), literal=True), cause)
    return scaled
