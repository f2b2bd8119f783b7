"""Plain tables for the terminal."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells are never cut or wrapped, so that ids can be copied and lines searched."""
    lines = [headers, *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def utc(instant: int | None) -> str | None:
    return None if instant is None else f"{datetime.fromtimestamp(instant // 1_000_000, UTC):%Y-%m-%dT%H:%M:%SZ}"
