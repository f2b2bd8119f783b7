"""Clean CSV files, in which no cell runs as a formula."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl
import tomli_w

from app.errors import LatecastError
from app.history.calendar import DAY, Calendar, calendar_of
from app.history.policy import Policy
from app.history.records import MONEY_SCALE
from app.history.rows import TABLES, Kind, Rows, Table, unpack_extras
from app.portfolio.extras import PLAIN_NUMBER, may_be_respelled
from app.portfolio.folder import SETTINGS_FILE
from app.portfolio.layout import lookalikes
from app.portfolio.sheet import EXACT, FORMULA

_SPELLING = {"tables", "dates", "decimal"}  # settings for the lender's own files, which clean ones do not need


def write_csv(frame: pl.DataFrame, file: Path | IO[bytes], *, header: bool = True) -> None:
    """Text that a spreadsheet would run gets an apostrophe before it. A path gets the whole file, or is untouched."""
    guarded = pl.DataFrame([_guard(column) for column in frame])
    if header:
        guarded.columns = _guard(pl.Series(frame.columns)).to_list()
    if isinstance(file, Path):
        with replacing(file) as stream:
            guarded.write_csv(stream, include_header=header)
    else:
        guarded.write_csv(file, include_header=header)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A stream whose bytes take the path's place once the block ends well."""
    if path.exists() and not path.is_file():  # a pipe or a terminal cannot be replaced
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise LatecastError(f"There is no folder {path.parent} to write {path.name} in. Create it first.")
    draft = _draft_in(path.parent)
    try:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _draft_in(folder: Path) -> Path:
    return folder / f".latecast-{secrets.token_hex(6)}.part"


def _runs(text: pl.Series) -> pl.Series:
    return text.str.contains(f"^{FORMULA}").fill_null(False)


def _guard(column: pl.Series, runs: pl.Series | None = None) -> pl.Series:
    if column.dtype != pl.String:
        return column
    runs = _runs(column) if runs is None else runs
    return ("'" + column).zip_with(runs, column).alias(column.name) if runs.any() else column


def write_chunks(folder: Path, chunks: Iterable[Rows], policy: Policy) -> dict[str, int]:
    """Write a portfolio that need not fit in memory, all of it or none. Returns the rows in each table."""
    calendar = calendar_of(policy.timezone)
    with _staged(folder) as stage:
        # The header depends on every chunk, so their cells wait on disk until it is known.
        spools: dict[str, list[Path]] = {name: [] for name in TABLES}
        used: dict[str, set[str]] = {name: set() for name in TABLES}
        counts = dict.fromkeys(TABLES, 0)

        def spool(chunk: Rows) -> None:
            for name, rows in chunk.items():
                if len(rows):
                    cells = _cells(TABLES[name], rows, calendar)
                    spools[name].append(stage / f"{name}-{len(spools[name])}.arrow")
                    cells.write_ipc(spools[name][-1], compression="lz4")
                    used[name].update(cells.columns)
                    counts[name] += len(rows)

        with ThreadPoolExecutor(1) as other:  # it spools one chunk while the next is read
            spooled = other.submit(spool, {})
            for chunk in chunks:
                spooled.result()
                spooled = other.submit(spool, chunk)
            spooled.result()
        for name, paths in spools.items():
            if paths:
                _join(paths, _header(TABLES[name], used[name]), stage / f"{name}.csv")
        with replacing(stage / SETTINGS_FILE) as stream:
            tomli_w.dump(policy.model_dump(exclude=_SPELLING, exclude_none=True), stream)
    return {name: count for name, count in counts.items() if count}


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    """A hidden folder, whose files become the given folder's once the block ends well."""

    def check_empty() -> None:
        if folder.exists() and not (folder.is_dir() and all(path.name[0] == "." for path in folder.iterdir())):
            raise LatecastError(f"{folder} is not an empty folder. Give a new one, so that no file is overwritten.")

    check_empty()
    # A folder that exists stays in place, as it may be a mount point or a shell's working folder.
    stage = _draft_in(folder if folder.exists() else folder.parent)
    stage.mkdir(mode=0o700, parents=True)
    try:
        yield stage
        check_empty()
        if folder.exists():
            for path in sorted(stage.iterdir()):
                path.rename(folder / path.name)
        else:
            stage.rename(folder)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _header(table: Table, used: set[str]) -> list[str]:
    others = sorted(used - set(table.columns) - {EXACT})
    ours = {*table.required, *(used & set(table.columns))}
    while meant := lookalikes(table, ours, others, Policy()):  # an empty column shows that another is not a slip
        ours.update(meant.values())
    return [name for name in table.columns if name in ours] + others + [EXACT] * (EXACT in used)


def _join(spools: list[Path], header: list[str], path: Path) -> None:
    with replacing(path) as stream:
        write_csv(pl.DataFrame(schema=dict.fromkeys(header, pl.String)), stream)
        for spool in spools:
            cells = pl.read_ipc(spool.read_bytes())
            empty = pl.repeat(None, len(cells), dtype=pl.String, eager=True)
            columns = (cells.get_column(name, default=empty).alias(str(place)) for place, name in enumerate(header))
            pl.DataFrame(list(columns)).write_csv(stream, include_header=False)
            spool.unlink()


def _cells(table: Table, rows: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """The columns that hold any value, as they are to be written."""
    cells: dict[str, pl.Series] = {}
    exact = pl.repeat(False, len(rows), eager=True)
    for name, kind in table.columns.items():
        values = rows[name]
        if values.null_count() == len(values):
            continue
        if kind in (Kind.ID, Kind.WORD):
            runs = _runs(values)
            exact |= runs
            cells[name] = _guard(values, runs)
        elif kind is Kind.TIME:
            cells[name] = _times(values, calendar)
        elif kind is Kind.MONEY:
            amounts = (values.cast(pl.Decimal(38, 4)) / MONEY_SCALE).cast(pl.String)
            cells[name] = _one_way(amounts.str.strip_chars_end("0").str.strip_suffix("."))
        else:
            cells[name] = values.cast(pl.Date if kind is Kind.DAY else pl.Int32)
    for values in unpack_extras(rows["extras"]) if table.keeps_extras else ():
        runs = _runs(values) & ~values.str.contains(f"^{PLAIN_NUMBER}$").fill_null(False)
        exact |= runs | may_be_respelled(values) | _runs(pl.Series([values.name])).item()
        cells[values.name] = _guard(_one_way(values), runs)
    if exact.any():
        cells[EXACT] = exact.cast(pl.Int8).set(~exact, None)
    return pl.DataFrame(cells)


def _one_way(numbers: pl.Series) -> pl.Series:
    """1.234 gets a fourth decimal, so that no setting can make 1234 of it."""
    return numbers.str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")


def _times(instants: pl.Series, calendar: Calendar) -> pl.Series:
    """A day's start is its date, and any other time is local. On the day of a clock change, it is in UTC."""
    at = instants.fill_null(0).to_numpy()
    days = calendar.day_of(at)
    starts = calendar.start_of(days)
    absent = instants.is_null()
    text = pl.Series(days).cast(pl.Date).cast(pl.String)
    if (timed := pl.Series(at != starts) & ~absent).any():
        changes = pl.Series(calendar.start_of(days + 1) - starts != DAY)
        clocks = instants.zip_with(changes, pl.Series(days * DAY + at - starts)).set(~timed, None)
        written = clocks.cast(pl.Datetime("us")).dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        text = (written + "Z").zip_with(changes, written).fill_null(text)
    return text.set(absent, None)
