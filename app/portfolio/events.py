"""Rows that come as JSON."""

import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from app import limits
from app.errors import BadRows, Fault, LatecastError, TooLarge
from app.history.policy import Policy
from app.history.rows import TABLES, Kind, Rows, Table
from app.portfolio.checks import check_sheet
from app.portfolio.layout import bad_names, lookalikes, squashed
from app.portfolio.sheet import EXAMPLES, Raw, Sheet

_CELLS_A_REQUEST = limits.ROWS_A_REQUEST * 100  # rows times distinct fields, which sparse rows can blow up


def check_events(body: Mapping[str, Any], policy: Policy) -> Rows:
    """The checked rows of `{"repayments": [...], ...}`. Tables without rows are left out."""
    for name, records in body.items():
        if name not in TABLES:
            raise LatecastError(f"There is no table {name[:60]!r}. The tables are {', '.join(TABLES)}.", name[:60])
        if records is not None and not isinstance(records, list):
            raise LatecastError(f"{name} must be a list of rows. Put even one row in [ ].", name)
    if sum(len(records or ()) for records in body.values()) > limits.ROWS_A_REQUEST:
        raise TooLarge(f"A request may hold {limits.ROWS_A_REQUEST:,} rows. Send them in several, or import a file.")

    rows: Rows = {}
    faults: list[Fault] = []
    for name, records in body.items():
        if records:
            try:
                rows[name] = _check(TABLES[name], records, policy)
            except BadRows as error:
                faults += error.faults
    if faults:
        raise BadRows(faults)
    return rows


def _check(table: Table, records: list[Any], policy: Policy) -> pl.DataFrame:
    if strays := [row for row, record in enumerate(records, 1) if not isinstance(record, dict)]:
        raise BadRows([_fault(table, None, 'a row must be an object, such as {"borrower_id": "B1"}.', strays)])
    shapes: dict[tuple[str, ...], list[int]] = {}
    for row, record in enumerate(records, 1):
        shapes.setdefault(tuple(record), []).append(row)
    fields = list(dict.fromkeys(field for shape in shapes for field in shape))
    if len(fields) > limits.COLUMNS_A_TABLE or len(fields) * len(records) > _CELLS_A_REQUEST:
        raise TooLarge(
            f"{table.name} may have {limits.COLUMNS_A_TABLE:,} distinct fields, and {_CELLS_A_REQUEST:,} rows times "
            "fields. Send fewer at a time.",
            table.name,
        )

    if faults := bad_names(table, fields):
        raise BadRows(faults)
    faults = _misnamed(table, shapes, policy)
    columns: dict[str, Raw] = {}
    headers: dict[str, str] = {}  # by `squashed` name: its first spelling
    for field in fields:
        cells = [record.get(field) for record in records]
        header = headers.setdefault(squashed(field), field)
        kinds = set(map(type, cells))
        if kinds & {dict, list}:
            cause = "a value cannot be a list or an object. Send text, a number, true, false or null."
            faults.append(_fault(table, field, cause, _rows_with(cells, (dict, list))))
        if float in kinds and (odd := [row for row, cell in enumerate(cells, 1) if not _is_finite(cell)]):
            faults.append(_fault(table, field, "NaN and Infinity are not JSON. Send a number, or null.", odd))
        if bool in kinds and _kind_of(table, field) is Kind.ID:
            faults.append(_fault(table, field, "an id cannot be true or false. Send text.", _rows_with(cells, (bool,))))
        if header != field:
            pairs = list(zip(columns[header], cells, strict=True))
            if twice := [row for row, pair in enumerate(pairs, 1) if None not in pair]:
                faults.append(_fault(table, field, f"the row has this field twice, also as {header}. Keep one.", twice))
            cells = [first if second is None else second for first, second in pairs]
        columns[header] = cells
    if faults:
        raise BadRows(faults)
    rows = pl.Series(list(range(1, len(records) + 1)), dtype=pl.Int32)
    try:
        return check_sheet(Sheet(list(columns), list(columns.values()), rows, points=True), table, policy).rows
    except UnicodeEncodeError:
        raise LatecastError(
            f"{table.name} has text with half of a character. Send valid Unicode.", table.name
        ) from None


def _is_finite(cell: object) -> bool:
    return not isinstance(cell, float) or math.isfinite(cell)


def _rows_with(cells: list[Any], kinds: tuple[type, ...]) -> list[int]:
    return [row for row, cell in enumerate(cells, 1) if isinstance(cell, kinds)]


def _kind_of(table: Table, field: str) -> Kind | None:
    return next((kind for name, kind in table.columns.items() if squashed(name) == squashed(field)), None)


def _misnamed(table: Table, shapes: dict[tuple[str, ...], list[int]], policy: Policy) -> list[Fault]:
    """Each row is its own header, so a slip can be in one row alone."""
    ours = {squashed(name): name for name in table.columns}
    fields = {field for shape in shapes for field in shape}
    suspects = lookalikes(table, (), [field for field in fields if squashed(field) not in ours], policy)
    slips: dict[tuple[str, str], list[int]] = {}
    for shape, rows in shapes.items() if suspects else ():
        present = [ours[squashed(field)] for field in shape if squashed(field) in ours]
        for slip in lookalikes(table, present, [field for field in shape if field in suspects], policy).items():
            slips.setdefault(slip, []).extend(rows)
    cause = "this looks like {0}, which the row lacks. Rename it, or if it is something else send {0} too, as null."
    return [_fault(table, field, cause.format(name), sorted(rows)) for (field, name), rows in slips.items()]


def _fault(table: Table, field: str | None, cause: str, rows: list[int]) -> Fault:
    return Fault(table.name, field, cause, len(rows), [(row, None) for row in rows[:EXAMPLES]])
