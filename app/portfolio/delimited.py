"""CSV and TSV files."""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import chardet
import polars as pl

from app import limits
from app.errors import LatecastError, TooLarge
from app.portfolio.sheet import EXAMPLES, HEADER_ROWS, Ranking, Raw, Sheet, find_header

SEPARATORS = ",;\t|"
_BLOCK = 2**24  # characters read at a time
_LONGEST_LINE = limits.COLUMNS_A_TABLE * limits.TEXT_CHARACTERS
# A table has too few letters to tell code pages apart: given more to choose from, a detector makes Muńoz of Muñoz.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NAME_IT = 'Save it as UTF-8, or name its encoding in latecast.toml, as in encoding = "gbk" under [tables.*].'


class _Header(NamedTuple):
    cells: list[str]
    separator: str
    end: int  # the number of its last line


def read_delimited(path: Path, rank: Ranking, encoding: str | None, advance: Callable[[float], None]) -> Sheet:
    """`advance` hears what share of the file has been read."""
    size = path.stat().st_size
    packed = path.suffix.lower() == ".gz"
    body = None
    try:
        with path.open("rb") as file:
            source = gzip.GzipFile(fileobj=file) if packed else file
            # A packed file is measured before any of it is kept, by unpacking it up to the limit.
            check_size(path, source.seek(limits.UNPACKED_FILE_BYTES + 1) if packed else size)
            source.seek(0)
            start = source.read(_BLOCK)
            source.seek(0)
            detected = chardet.detect(start, include_encodings=_ENCODINGS, max_bytes=_BLOCK, no_match_encoding="utf-8")
            chosen = encoding or (detected["encoding"] or "utf-8").replace("ascii", "utf-8")
            stream = io.TextIOWrapper(source, chosen)
            for block in _blocks(stream, path):
                if body is None:
                    lines = block.removeprefix("\ufeff").split("\n", HEADER_ROWS)
                    body = _Body(path, _find_header(path, lines[:HEADER_ROWS], rank), stream)
                    block = "\n".join(lines[body.header.end :])
                body.add(block)
                advance(file.tell() / size)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise LatecastError(f"{path.name} is cut off, or is not a gzip file. Copy or export it again.") from None
    except UnicodeError:
        raise LatecastError(f"{path.name} is not all text in {chosen}. {_NAME_IT}") from None
    if body is None:
        raise LatecastError(f"{path.name} is empty, without even a header. Export it again, or remove it.")
    sheet = body.sheet()
    if chosen == "Windows-1252":
        sheet.notes.append(_western_note(path, start))
    return sheet


def _western_note(path: Path, start: bytes) -> str:
    """Any bytes pass for Windows-1252, so show what came of them, and refuse what is plainly garbled."""
    garbled = re.search(rb"[\x80-\xff]{3}|\xc3[\x80-\xbf]", start)
    place = found.start() if (found := garbled or re.search(rb"[\x80-\xff]", start)) else 0
    example = start[max(place - 10, 0) : place + 15].decode("cp1252")
    if garbled:
        raise LatecastError(f"{path.name} is not UTF-8, and as Windows-1252 it reads {example!r}. {_NAME_IT}")
    return f"it was read as Windows-1252, which gives {example!r}. If that is wrong: {_NAME_IT}"


def check_size(path: Path, unpacked: int) -> None:
    if unpacked > limits.UNPACKED_FILE_BYTES:
        most = limits.UNPACKED_FILE_BYTES / 2**30
        raise TooLarge(
            f"{path.name} is past the limit of {most:g} GiB unpacked. Split it by borrower, and import each."
        )


def _blocks(stream: IO[str], path: Path) -> Iterator[str]:
    """Whole lines, many at a time."""
    while block := stream.read(_BLOCK):
        rest = stream.readline(_LONGEST_LINE)
        if len(rest) == _LONGEST_LINE:
            raise TooLarge(f"{path.name} has a line of over {_LONGEST_LINE:,} characters. Is it a table?")
        yield block + rest


def _find_header(path: Path, lines: list[str], rank: Ranking) -> _Header:
    candidates = []
    for separator in SEPARATORS:
        reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
        try:
            candidates += [_Header(cells, separator, reader.line_num) for cells in reader]
        except csv.Error:
            continue
    chosen = find_header([(row.end, row.cells) for row in candidates], rank)
    if chosen is None or "\0" in "".join((best := candidates[chosen]).cells):
        raise LatecastError(f"{path.name} has no header in its first {HEADER_ROWS} lines. Save it as CSV in UTF-8.")
    if len(best.cells) > limits.COLUMNS_A_TABLE:
        raise TooLarge(f"{path.name} has more than {limits.COLUMNS_A_TABLE:,} columns. Remove some.")
    return best


class _Body:
    """The rows below the header. Polars reads a block of regular lines, and the csv module any other."""

    def __init__(self, path: Path, header: _Header, stream: IO[str]) -> None:
        self.path = path
        self.header = header
        self.stream = stream
        self.line = header.end  # the last one read
        self.schema = {str(place): pl.String for place in range(len(header.cells))}
        self.frames = [pl.DataFrame(schema=self.schema | {"row": pl.Int32})]
        self.widths: Counter[int] = Counter()
        self.examples: dict[int, list[int]] = {}  # the first rows of each width
        self.overflows = False

    def add(self, block: str) -> None:
        if block:
            frame = self._regular(block)
            self.frames.append(self._irregular(block) if frame is None else frame)

    def _regular(self, block: str) -> pl.DataFrame | None:
        separator, width, quoted = self.header.separator, len(self.schema), '"' in block
        if (quoted and ' "' in block) or block.startswith("\ufeff"):
            return None
        try:
            # The line put first keeps Polars from taking the block's first bytes for a compressed file's.
            lines = (separator.join(self.schema) + "\n" + block).encode()
            frame = pl.read_csv(lines, separator=separator, schema=self.schema)
        except pl.exceptions.PolarsError:
            return None
        separators = block.count(separator)
        if quoted:
            separators -= sum(int(column.str.count_matches(separator, literal=True).sum()) for column in frame)
        if len(frame) != block.count("\n") + (not block.endswith("\n")) or separators != len(frame) * (width - 1):
            return None
        rows = pl.int_range(self.line + 1, self.line + 1 + len(frame), dtype=pl.Int32, eager=True)
        self.line += len(frame)
        self.widths[width] += len(frame)
        self.examples.setdefault(width, rows.head(EXAMPLES).to_list())
        return frame.with_columns(row=rows)

    def _irregular(self, block: str) -> pl.DataFrame:
        lines = io.StringIO(block).readlines()
        further = iter(lambda: self.stream.readline(_LONGEST_LINE), "")  # a quoted cell may run on past the block
        reader = csv.reader(
            itertools.chain(lines, further), delimiter=self.header.separator, skipinitialspace=True, strict=True
        )
        width, kept, rows = len(self.schema), [], []
        while reader.line_num < len(lines):
            row = self.line + reader.line_num + 1
            try:
                cells = next(reader)
            except csv.Error:
                raise LatecastError(
                    f"{self.path.name}, row {row}: a quotation mark is not closed at the end of its cell, or the cell "
                    f"is past the limit of {limits.TEXT_CHARACTERS:,} characters. Inside quotes, write a mark twice."
                ) from None
            if not "".join(cells).strip(" \t\x1a\ufeff"):
                continue
            count = len(cells)
            self.widths[count] += 1
            if len(examples := self.examples.setdefault(count, [])) < EXAMPLES:
                examples.append(row)
            if count != width:
                self.overflows |= bool("".join(cells[width:]).strip())
                cells = cells[:width] + [""] * (width - count)
            kept.append(cells)
            rows.append(row)
        self.line += reader.line_num
        frame = pl.DataFrame(kept, schema=self.schema, orient="row")
        return frame.with_columns(row=pl.Series(rows, dtype=pl.Int32))

    def sheet(self) -> Sheet:
        self._check_widths()
        # A column at a time, so that its blocks are freed before the next is copied.
        rows, *texts = (
            pl.concat([frame.drop_in_place(name) for frame in self.frames], rechunk=True)
            for name in ("row", *self.schema)
        )
        columns: list[Raw] = list(texts)
        return Sheet(self.header.cells, columns, rows, points=self.header.separator == ",")

    def _check_widths(self) -> None:
        """A row with a cell too many or too few has its values in the wrong columns, or was cut off."""
        cells = self.header.cells
        named = max(place for place, cell in enumerate(cells, 1) if cell.strip())
        usual = max(self.widths, key=self.widths.__getitem__, default=named)
        if usual < named or (usual > len(cells) and (self.overflows or len(cells) in self.widths)):
            usual = len(cells)
        odd = sorted((row, width) for width, rows in self.examples.items() if width != usual for row in rows)
        if odd:
            (row, width), total = odd[0], self.widths.total() - self.widths[usual]
            more = f" The same in {total - 1:,} more, from row {odd[1][0]}." if total > 1 else ""
            raise LatecastError(
                f"{self.path.name}, row {row}: {usual} cells are expected, and it has {width}. Give it one for "
                f"each column, put a value that holds {self.header.separator!r} in quotes, or remove the row.{more}"
            )
