"""A portfolio: a folder of tables, and its settings."""

import re
import tomllib
from collections.abc import Callable, Collection
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from app.errors import BadRows, BadSettings, Fault, LatecastError
from app.history.policy import Policy
from app.history.rows import OUTCOMES, TABLES, Rows, Table
from app.portfolio.checks import Checked, check_sheet
from app.portfolio.delimited import read_delimited
from app.portfolio.layout import Layout, header_rank, layouts_of, squashed, still_fitting
from app.portfolio.sheet import Sheet
from app.portfolio.typed import read_parquet, read_workbook

SETTINGS_FILE = "latecast.toml"
Progress = Callable[[str, float], None]  # a step's name, and the share of it that is done

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_TABLE_FILE = re.compile(
    rf"(.+?)(?:\.(?:csv|tsv|txt)(?:\.gz)?|{'|'.join(map(re.escape, _WORKBOOKS + _PARQUET))})", re.I
)
_DOCUMENTS = (".md", ".pdf", ".docx", ".sql", ".py", ".ipynb", ".png")
_NO_POLICY = Policy()


class Portfolio(NamedTuple):
    policy: Policy
    rows: Rows
    sources: dict[str, str]  # by table: its file's name
    others: dict[str, list[str]]  # by table: the columns that are not ours
    ignored: dict[str, int]  # by table: the rows that the mapping leaves out
    notes: list[str]  # what the user should know of how the files were read


def no_progress(step: str, share: float) -> None:
    """For callers that show none."""


def read_portfolio(folder: Path, stored: Policy = _NO_POLICY, progress: Progress = no_progress) -> Portfolio:
    """Read and check every table. Settings that the folder leaves out keep their `stored` values."""
    if not folder.is_dir():
        raise LatecastError(f"{folder} is not a folder. Give the folder that holds repayments.csv or other tables.")
    settings = _read_settings(folder)
    policy = stored.updated(settings)
    layouts = layouts_of(policy)
    fresh = settings.get("tables", {})
    files, notes = _find_files(folder, layouts, fresh)
    if not files and not settings:
        raise LatecastError(
            f"{folder} holds no table. Name a CSV, TSV, Excel or Parquet file after one of {', '.join(TABLES)}, or "
            f'name it in {SETTINGS_FILE}, as in file = "export.csv" under [tables.repayments].'
        )

    portfolio = Portfolio(policy, {}, {name: path.name for name, path in files.items()}, {}, {}, notes)
    faults: list[Fault] = []
    for name, path in files.items():
        try:
            checked = _read_table(path, TABLES[name], policy, layouts.get(name, Layout()), name in fresh, progress)
        except BadRows as error:
            faults += error.faults
            continue
        portfolio.rows[name] = checked.rows
        portfolio.others[name] = checked.others
        portfolio.ignored[name] = checked.ignored
        notes += [f"{path.name}: {note}" for note in checked.notes]
    if faults:
        raise BadRows(faults, portfolio.sources)
    return portfolio


def _read_table(path: Path, table: Table, policy: Policy, layout: Layout, fresh: bool, progress: Progress) -> Checked:
    advance = partial(progress, f"Reading {path.name}")
    advance(0)
    sheet = _read_sheet(path, table, layout, lambda share: advance(share / 2))
    checked = check_sheet(sheet, table, policy, layout if fresh else still_fitting(layout, sheet.headers))
    advance(1)
    return checked


def read_requests(path: Path, policy: Policy) -> pl.DataFrame:
    """Rows shaped like outcomes, under our names, in which only `borrower_id` is required. Labels are not read."""
    if not path.is_file():
        raise LatecastError(f"There is no file {path}. Give a CSV, TSV, Excel or Parquet file of requests.")
    asked = {name: kind for name, kind in OUTCOMES.columns.items() if name not in ("overdue", "defaulted")}
    table, layout = OUTCOMES._replace(required=("borrower_id",), columns=asked), Layout()
    sheet = _read_sheet(path, table, layout, lambda share: None)
    try:
        return OUTCOMES.complete(check_sheet(sheet, table, policy, layout).rows)
    except BadRows as error:
        raise BadRows(error.faults, {table.name: path.name}) from None


def _read_settings(folder: Path) -> dict[str, Any]:
    alike = [path for path in sorted(folder.iterdir()) if path.is_file() and path.name.lower().startswith("latecast.")]
    exact = [path for path in alike if path.name.lower() == SETTINGS_FILE]
    if not exact:
        for path in (*alike, *sorted(folder.glob("*.toml"))):
            if get_close_matches(path.name.lower(), [SETTINGS_FILE], cutoff=0.85):
                raise BadSettings(f"{path.name} would not be read. Rename it to {SETTINGS_FILE}, or move it away.")
        return {}
    try:
        return tomllib.loads(exact[0].read_text("utf-8-sig"))
    except UnicodeError:
        raise BadSettings(f"{SETTINGS_FILE} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise BadSettings(f"{SETTINGS_FILE} is not valid TOML: {error}. Text goes in straight quotes.") from None


def _find_files(folder: Path, layouts: dict[str, Layout], fresh: Collection[str]) -> tuple[dict[str, Path], list[str]]:
    """Each table's file, and a note on any that is passed over. A stored mapping's file need not be there."""
    named = {name: folder / layout.file for name, layout in layouts.items() if layout.file}
    for name, path in named.items():
        if name in fresh and not path.is_file():
            raise BadSettings(f"{SETTINGS_FILE}, [tables.{name}]: there is no file {path}. Mend the name in `file`.")
    files = {name: path for name, path in named.items() if path.is_file()}
    spare = [
        path
        for path in sorted(folder.iterdir())
        if not path.name.startswith((".", "~$"))
        and not any(path.exists() and path.samefile(used) for used in files.values())
    ]
    for name in TABLES:
        if name in fresh and name in files:
            continue
        own = [path for path in spare if (found := _TABLE_FILE.fullmatch(path.name)) and squashed(found[1]) == name]
        spare = [path for path in spare if path not in own]
        own += [files[name]] if name in files else []
        if len(own) > 1:
            raise LatecastError(
                f"{' and '.join(path.name for path in own)} both hold {name}. Keep one in the folder, or choose one "
                f'in {SETTINGS_FILE}, with file = "..." under [tables.{name}].'
            )
        if own:
            files[name] = own[0]

    notes = []
    for path in spare:
        stem = squashed(path.name.partition(".")[0])
        near = [name for name in TABLES if stem.startswith(name[:-3] if name == "inquiries" else name[:-1])]
        near = near or get_close_matches(stem, list(TABLES), 1, 0.85) or [name for name in TABLES if name in stem]
        if near and near[0] not in files and path.suffix.lower() not in _DOCUMENTS:
            raise LatecastError(
                f"{path.name} looks meant as {near[0]}, but would not be read. Save it as {near[0]}.csv (or .tsv, "
                f'.csv.gz, .xlsx, .parquet), name it with file = "..." under [tables.{near[0]}] in {SETTINGS_FILE}, '
                "or move it away."
            )
        if _TABLE_FILE.fullmatch(path.name):
            notes.append(f"{path.name} was not read, as it is no table's file.")
    return {name: files[name] for name in TABLES if name in files}, notes


def _read_sheet(path: Path, table: Table, layout: Layout, advance: Callable[[float], None]) -> Sheet:
    rank = partial(header_rank, table, layout)
    if path.suffix.lower() in _WORKBOOKS:
        return read_workbook(path, rank, layout.sheet, table.name)
    if path.suffix.lower() in _PARQUET:
        return read_parquet(path)
    return read_delimited(path, rank, layout.encoding, advance)
