"""Rows that come as JSON."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from app import limits
from app.errors import BadRows, Fault, LatecastError, TooLarge
from app.history.policy import Policy
from app.history.rows import TABLES, Rows, Table
from app.portfolio.checks import check_sheet
from app.portfolio.layout import lookalikes, squashed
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

    cells = [[record.get(field) for record in records] for field in fields]
    faults = _misnamed(table, shapes, policy)
    for field, column in zip(fields, cells, strict=True):
        if nested := [row for row, cell in enumerate(column, 1) if isinstance(cell, dict | list)]:
            cause = "a value cannot be a list or an object. Send text, a number, true, false or null."
            faults.append(_fault(table, field, cause, nested))
    if faults:
        raise BadRows(faults)
    columns: list[Raw] = list(cells)
    sheet = Sheet(fields, columns, pl.Series(list(range(1, len(records) + 1)), dtype=pl.Int32), points=True)
    return check_sheet(sheet, table, policy).rows


def _misnamed(table: Table, shapes: dict[tuple[str, ...], list[int]], policy: Policy) -> list[Fault]:
    """Each row is its own header, so a slip can be in one row alone."""
    ours = {squashed(name): name for name in table.columns}
    slips: dict[tuple[str, str], list[int]] = {}
    for shape, rows in shapes.items():
        if others := [field for field in shape if squashed(field) not in ours]:
            present = [ours[squashed(field)] for field in shape if squashed(field) in ours]
            for slip in lookalikes(table, present, others, policy).items():
                slips.setdefault(slip, []).extend(rows)
    cause = "this looks like {0}, which the row lacks. Rename it, or if it is something else send {0} too, as null."
    return [_fault(table, field, cause.format(name), sorted(rows)) for (field, name), rows in slips.items()]


def _fault(table: Table, field: str | None, cause: str, rows: list[int]) -> Fault:
    return Fault(table.name, field, cause, len(rows), [(row, None) for row in rows[:EXAMPLES]])
