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
_ENCODINGS = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5", "cp932", "cp949")
_CODE_PAGES = ("cp1250", "cp1251", "cp1252", "cp1253", "cp1256")
# What Western European text does not have: NULs, whole words above ASCII, or signs such as £ and ³ inside a word.
_NOT_WESTERN = rb"\0.\0|\0\0|[\x80-\xff]{3}|[a-z][\xa3\xa5\xb3\xb9\xbf][a-z]|[\x81\x8d\x8f\x90\x9d]"


class _Header(NamedTuple):
    cells: list[str]
    separator: str
    end: int  # the number of its last line


def read_delimited(path: Path, rank: Ranking, encoding: str | None, advance: Callable[[float], None]) -> Sheet:
    """`advance` hears what share of the file has been read."""
    fix = 'Save it as UTF-8, or name its encoding in latecast.toml, as in encoding = "windows-1252" under [tables.*].'
    try:
        return _read(path, rank, encoding or "utf-8-sig", advance)
    except UnicodeError as error:
        guess = None if encoding else _likely_encoding(getattr(error, "object", b""))
    if guess is None:
        raise LatecastError(f"{path.name} is not all text in {encoding or 'one known encoding'}. {fix}")
    sheet = read_delimited(path, rank, guess, advance)
    if not guess.lower().startswith("utf"):
        sheet.notes.append(f"it is not UTF-8, and was read as {guess}. If its letters come out wrong: {fix}")
    return sheet


def _likely_encoding(sample: bytes) -> str | None:
    if b"\0" not in sample[:64]:  # rows of plain ASCII would drown the few that tell encodings apart
        sample = b"\n".join([line for line in sample.splitlines() if not line.isascii()][:2000])
        text = sample.decode(errors="replace")
        if len(re.findall(r"[^\0-\x7f]", text)) >= 2 * text.count("\ufffd"):
            return None  # mostly UTF-8, which any other encoding would garble
    if not re.search(_NOT_WESTERN, sample):
        return "Windows-1252"  # a few accents are too little for a detector, which would turn Muñoz into Muńoz
    return chardet.detect(sample, include_encodings=_ENCODINGS + _CODE_PAGES, no_match_encoding=None)["encoding"]


def _read(path: Path, rank: Ranking, encoding: str, advance: Callable[[float], None]) -> Sheet:
    size = path.stat().st_size
    try:
        with path.open("rb") as file:
            packed = path.suffix.lower() == ".gz"
            if not packed:
                check_size(path, size)
            stream = io.TextIOWrapper(gzip.GzipFile(fileobj=file) if packed else file, encoding)
            body = None
            for block in _blocks(stream, path):
                if body is None:
                    lines = block.split("\n", HEADER_ROWS)
                    body = _Body(path, _find_header(path, lines[:HEADER_ROWS], rank), stream)
                    block = "\n".join(lines[body.header.end :])
                body.add(block)
                advance(file.tell() / size)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise LatecastError(f"{path.name} is cut off, or is not a gzip file. Copy or export it again.") from None
    if body is None:
        raise LatecastError(f"{path.name} is empty, without even a header. Export it again, or remove it.")
    return body.sheet()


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
        check_size(path, stream.buffer.tell())  # type: ignore[attr-defined]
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
        if (quoted and f'{separator} "' in block) or block.startswith("\ufeff"):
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
        frame = pl.concat(self.frames, rechunk=False)
        self.frames.clear()
        rows = frame.drop_in_place("row")
        columns: list[Raw] = list(frame.get_columns())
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
