"""A table as it arrived, before any check: the one form that files and JSON share."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import Any

import polars as pl
from python_calamine import CellError

from app import limits
from app.errors import Fault

Raw = pl.Series | Sequence[object]  # a column of text or of one type, or else cells that each have their own type
Ranking = Callable[[Sequence[str]], tuple[int, int]]  # how much a row looks like the header; (0, 0) if not at all

HEADER_ROWS = 100  # the header is looked for among this many rows
EXAMPLES = 5
SLICE_ROWS = 250_000  # work that needs much scratch memory goes this many rows at a time
EXACT = "ledger_exact"  # an export's mark on the rows that it had to guard or that must not be respelled
FORMULA = r"'*[=+\-@\t\r\uff1d\uff0b\uff0d\uff20]"  # how a cell starts that a spreadsheet might run, or its guard
SPACE = r"[^\S\x1c-\x1f]"  # Python's \s has these four more than Polars'
NEVER_A_VALUE = frozenset(
    {"n/a", "n.a.", "#n/a", "<na>", "nan", "null", "(null)", "\\n", "(blank)", "0000-00-00", "0000-00-00 00:00:00"}
    | {"-", "--", "\u2013", "\u2014", "?", "."}
)
NO_VALUE = NEVER_A_VALUE | {"na", "nat", "none", "nil", "missing", "unknown"}  # these may be words, among other words
_FEW = 64  # up to this many cells, a loop beats the fixed cost of a Polars call
_BRIEF_BYTES = 2000


@dataclass
class Sheet:
    headers: list[str]
    columns: list[Raw]
    rows: pl.Series  # the number of each row, as the user sees it
    points: bool  # is a decimal point the form's own convention, as in a comma-separated file?
    notes: list[str] = field(default_factory=list)


class Unreadable(ValueError):
    """A cell's cause of refusal, ending with the fix."""


def find_header(rows: Sequence[tuple[int, Sequence[str]]], rank: Ranking) -> int | None:
    """Which of these numbered rows is the header: the first that names most of our columns, or else the fullest."""

    def merit(place: int) -> tuple[tuple[int, int], int, int, int]:
        number, cells = rows[place]
        named = rank(cells[: limits.COLUMNS_A_TABLE + 1])
        return named, -number if any(named) else 0, sum(bool(cell.strip()) for cell in cells), -number

    return max((place for place, (_, cells) in enumerate(rows) if "".join(cells).strip()), key=merit, default=None)


def as_text(column: Raw, *, numbers: bool) -> pl.Series:
    """Any column as trimmed text, with empty cells null. `numbers` keeps a true 1.234 from reading as 1234."""
    if not isinstance(column, pl.Series):
        return pl.Series([_cell_text(cell, numbers) or None for cell in column], dtype=pl.String)
    if column.dtype.is_float() or column.dtype.is_decimal():
        text = column.fill_nan(None).cast(pl.String) if column.dtype.is_float() else column.cast(pl.String)
        text = text.str.replace(r"\.0+$", "")
        if column.dtype.is_float() and not numbers:
            exact_below = 2**24 if column.dtype == pl.Float32 else 1e15
            return (text + "E+0").zip_with(column.abs().is_between(exact_below, 1e16, closed="left"), text)
        return text.str.replace(r"(\.\d{3})$", "${1}0") if numbers else text
    if isinstance(column.dtype, pl.Datetime):
        if column.dtype.time_zone:
            return column.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    text = column.cast(pl.String)
    trimmed = text.str.strip_chars()
    lengths = trimmed.str.len_bytes()
    if (lengths != text.str.len_bytes()).any():
        text = trimmed
    return text.set(lengths == 0, None) if lengths.min() == 0 else text


def _cell_text(cell: object, numbers: bool) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell and cell.strip()
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float):
        if abs(cell) >= 1e15:  # digits may be lost by now, and this spelling lets the check of ids see that
            return f"{cell:.15E}"
        text = repr(cell).removesuffix(".0")
        return f"{text}0" if numbers and text[-4:-3] == "." and "e" not in text else text
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return cell.isoformat() if isinstance(cell, date) else str(cell)


class Faults:
    """Gathers what is wrong with one table's rows, a `Fault` for each cause."""

    def __init__(self, table: str, rows: pl.Series) -> None:
        self.table = table
        self.rows = rows
        self.found: list[Fault] = []
        self.doubts: list[str] = []  # what is taken as it is, but worth a look
        self.refused: dict[str, pl.Series] = {}  # by header: the cells that already have a fault

    def add(self, header: str, wrong: pl.Series, cause: str, text: pl.Series | None = None) -> None:
        if not wrong.any():
            return
        wrong = wrong.fill_null(False)
        if header in self.refused:
            wrong &= ~self.refused[header]
        places = wrong.arg_true()
        if len(places):
            self.refused[header] = wrong | self.refused.get(header, False)
            first = places.head(EXAMPLES)
            values = [None] * len(first) if text is None else text.gather(first).to_list()
            examples = list(zip(self.rows.gather(first).to_list(), values, strict=True))
            self.found.append(Fault(self.table, header, cause, len(places), examples))


@dataclass
class Cells:
    """One column's text, and the means to refuse some of it."""

    header: str
    text: pl.Series
    faults: Faults

    def refuse(self, wrong: pl.Series, cause: str) -> None:
        self.faults.add(self.header, wrong, cause, self.text)

    def doubt(self, odd: pl.Series, remark: str) -> None:
        places = odd.arg_true()
        row, cell = self.faults.rows[places[0]], self.text[places[0]]
        self.faults.doubts.append(f"row {row}, column {self.header}: {cell[:60]!r} {remark} ({len(places):,} in all).")

    def read(self, parse: Callable[[str], Any], dtype: Any, parts: pl.Series | None = None) -> pl.Series:
        """Parse each distinct cell, or part of a cell, once. Those that raise `Unreadable` are refused, and null."""
        parts = self.text if parts is None else parts
        few = parts.to_list() if len(parts) <= _FEW else None
        values: dict[str, Any] = {}
        causes: dict[str, list[str]] = {}
        for part in parts.unique().to_list() if few is None else set(few):
            if part is not None:
                try:
                    values[part] = parse(part)
                except Unreadable as error:
                    causes.setdefault(str(error), []).append(part)
        for cause in sorted(causes):
            self.refuse(parts.is_in(causes[cause]), cause)
        if few is not None:
            return pl.Series([values.get(part) for part in few], dtype=dtype)
        if not values:
            return pl.Series([], dtype=dtype).extend_constant(None, len(parts))
        if dtype == pl.String and all(part == value for part, value in values.items()) and not causes:
            return parts
        return parts.replace_strict(
            pl.Series(list(values)), pl.Series(list(values.values()), dtype=dtype), default=None, return_dtype=dtype
        )


def is_few(cells: pl.Series) -> bool:
    return len(cells) <= _FEW


def matches(text: pl.Series, pattern: str) -> pl.Series:
    """Whether the pattern is found in each trimmed cell. It must mean the same to Python as to Polars."""
    if _is_brief(text):
        return _flags(text, re.compile(pattern).search)
    return text.str.contains(pattern).fill_null(False)


def cut(text: pl.Series, ending: str) -> tuple[pl.Series, pl.Series]:
    """Each cell without the ending, a pattern as `matches` takes it; and that ending, or null."""
    if not _is_brief(text):
        return text.str.replace(ending, ""), text.str.extract(ending, 0)
    cells = text.to_list()
    found = [None if cell is None else re.search(ending, cell) for cell in cells]
    heads = [cell[: end.start()] if end else cell for cell, end in zip(cells, found, strict=True)]
    return pl.Series(heads, dtype=pl.String), pl.Series([end and end[0] for end in found], dtype=pl.String)


def is_one_of(text: pl.Series, words: Collection[str]) -> pl.Series:
    """Whether each cell, in lower case, is among the words."""
    if is_few(text):
        return _flags(text, lambda cell: cell.lower() in words)
    return text.str.to_lowercase().is_in(words).fill_null(False)


def longest(text: pl.Series) -> int:
    """No cell has more characters than this."""
    if is_few(text):
        return max(map(len, filter(None, text.to_list())), default=0)
    return text.str.len_bytes().to_frame().max().item() or 0


def _is_brief(text: pl.Series) -> bool:
    """Python's patterns are slow on long cells, and hold the GIL."""
    return is_few(text) and text.estimated_size() <= _BRIEF_BYTES


def _flags(text: pl.Series, holds: Callable[[str], object]) -> pl.Series:
    return pl.Series([cell is not None and bool(holds(cell)) for cell in text.to_list()], dtype=pl.Boolean)
