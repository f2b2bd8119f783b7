"""Excel and Parquet files, whose cells have types of their own."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from app.errors import LatecastError, TooLarge
from app.portfolio.delimited import check_size
from app.portfolio.sheet import HEADER_ROWS, Ranking, Raw, Sheet, find_header

_CELLS_A_SHEET = 100_000_000


def read_workbook(path: Path, rank: Ranking, sheet_name: str | None, table: str) -> Sheet:
    """The named sheet; or else the one named after the table, or the only one that has its columns."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_size(path, sum(member.file_size for member in archive.infolist()))
                _check_extents(path, archive)
        with CalamineWorkbook.from_path(path) as workbook:
            name = _choose_sheet(path, workbook, rank, sheet_name, table)
            grid = _grid(workbook, name)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise LatecastError(f"{path.name} cannot be read as a workbook ({error}). Save it again.") from None
    top = find_header([(place, _headers(row)) for place, row in enumerate(grid[:HEADER_ROWS])], rank)
    if top is None:
        raise LatecastError(f"{path.name}: the sheet {name!r} has no header in its first {HEADER_ROWS} rows. Add one.")
    body = grid[top + 1 :]
    columns: list[Raw] = [[row[place] for row in body] for place in range(len(grid[top]))]
    rows = pl.int_range(top + 2, len(grid) + 1, dtype=pl.Int32, eager=True)
    return Sheet(_headers(grid[top]), columns, rows, points=False)


def _check_extents(path: Path, archive: zipfile.ZipFile) -> None:
    """A sheet is laid out in memory as a full grid, so one stray cell in a far corner would exhaust it."""
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            with archive.open(name) as member:
                extent = re.search(rb'<dimension ref="[A-Z0-9]+:(([A-Z]{1,3})(\d{1,7}))"', member.read(4096))
            if extent:
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(extent[2])))
                if columns * int(extent[3]) > _CELLS_A_SHEET:
                    raise TooLarge(
                        f"{path.name} has a sheet that reaches to cell {extent[1].decode()}, past the limit of "
                        f"{_CELLS_A_SHEET:,} cells. Delete what lies outside the table, or save it as CSV."
                    )


def _choose_sheet(path: Path, workbook: CalamineWorkbook, rank: Ranking, wanted: str | None, table: str) -> str:
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and (wanted or sheet.visible == SheetVisibleEnum.Visible)
    ]
    chosen = [name for name in names if name.strip().lower() == (wanted or table).strip().lower()]
    if not chosen and not wanted:
        chosen = names
        if len(names) > 1:
            tops = {name: _grid(workbook, name, HEADER_ROWS) for name in names}
            ranks = {name: max((rank(_headers(row))[0] for row in top), default=-1) for name, top in tops.items()}
            chosen = [name for name in names if ranks[name] == max(ranks.values())]
    if len(chosen) != 1:
        raise LatecastError(
            f"{path.name}: it is not clear which sheet holds {table}. The sheets are {', '.join(map(repr, names))}. "
            f'Name one in latecast.toml, with sheet = "..." under [tables.{table}].'
        )
    return chosen[0]


def _grid(workbook: CalamineWorkbook, name: str, rows: int | None = None) -> Sequence[Sequence[object]]:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    return sheet.to_python(skip_empty_area=False, nrows=rows, preserve_errors=True)


def _headers(row: Sequence[object]) -> list[str]:
    return [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]


def read_parquet(path: Path) -> Sheet:
    try:
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
        check_size(path, scan.select(pl.len()).collect().item() * len(schema) * 8)
        for name, dtype in schema.items():
            if dtype.is_nested():
                raise LatecastError(f"{path.name}, column {name}: a value cannot be a list or a struct. Flatten it.")
        frame = scan.cast({pl.Binary: pl.String}).with_columns(pl.col(pl.Duration).dt.to_string()).collect()
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise LatecastError(f"{path.name} cannot be read as Parquet ({cause}). Export it again.") from None
    columns: list[Raw] = list(frame.get_columns())
    return Sheet(frame.columns, columns, pl.int_range(1, len(frame) + 1, dtype=pl.Int32, eager=True), points=True)
