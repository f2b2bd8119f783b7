"""How rows are named, and which of a row's versions count.

A stored row also has the `position` of the batch that brought it, and a `version` number among its borrower's rows
in that batch. The part payments of one instalment share a version; any other version is a single row.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from app.history.calendar import calendar_of
from app.history.columns import ends, filled, integers, kept, numbered, present, starts, with_columns
from app.history.packed import ALWAYS
from app.history.rows import INQUIRIES, IS_STATUS, PAYMENTS, REPAYMENTS, Table
from app.kernels import Flags, Ints, spans

ROW = ("borrower_id", "name")
VERSION = ("borrower_id", "position", "version")
TWIN_FIELDS = ("borrower_id", "date", "institution_type", "institution_id")
PART_ORDER = ("paid_date", "paid_amount", "recorded_at", "extras", "days_overdue", "cancelled_date")
_NUL = pl.Series(["\0"])

# Each unnamed inquiry's place among the identical ones. A monthly total's counts may be corrected, so they only
# order the twins.
_TWIN_PLACE = pl.when(pl.col("inquiry_id").is_null()).then(
    pl.int_range(pl.len(), dtype=pl.Int32).over(
        *TWIN_FIELDS, "inquiry_id", "recorded_at", "void", order_by=("count", "institutions")
    )
)
_SENT_TWIN = pl.col("ledger_twin").fill_null(_TWIN_PLACE)
# Each part payment has a `recorded_at` of its own. Their version is as new as the newest of them.
_SENT_DATED = (
    pl.when(IS_STATUS | pl.col("void"))
    .then("recorded_at")
    .otherwise(pl.col("recorded_at").max().over(*ROW, "ledger_version", "void", IS_STATUS))
    .alias("dated")
)
_STORED_DATED = pl.col("recorded_at").max().over(VERSION).alias("dated")


class Versions(NamedTuple):
    """Of rows that are sorted by borrower and name, with each version's together."""

    of_row: Ints
    offsets: Ints  # version i has the rows from offsets[i] up to offsets[i + 1]
    keys: Ints  # each version's borrower and name, as a number that counts from 0

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "Versions":
        names = starts(rows["borrower_id"], rows["name"])
        begins = names | starts(rows["position"].to_numpy(), rows["version"].to_numpy())
        return cls(numbered(begins), np.concatenate((begins.nonzero()[0], [len(rows)])), numbered(names[begins]))

    def dated(self, rows: pl.DataFrame) -> Ints:
        """Each one's `recorded_at`, or ALWAYS."""
        return integers(rows["dated"], ALWAYS)[self.offsets[:-1]]


def joined(first: pl.Series, *others: pl.Series) -> pl.Series:
    """One text that sorts as its parts do. No cell may hold a NUL."""
    text = filled(first.cast(pl.String), "")
    for part in others:
        text = text + _NUL + filled(part.cast(pl.String), "")
    return text


def names_of(table: Table, rows: pl.DataFrame) -> pl.Series:
    """What names a row among its borrower's."""

    def given_or(column: str, other: Callable[[], pl.Series]) -> pl.Series:
        given = rows[column]
        return given.zip_with(pl.Series(present(given)), other()) if given.null_count() else given

    match table.name:
        case "repayments":
            due_dates = rows["due_date"].cast(pl.Date)
            return joined(rows["loan_id"], given_or("instalment", lambda: due_dates.cast(pl.String)))
        case "payments":
            return rows["payment_id"]
        case "inquiries":
            return given_or("inquiry_id", lambda: joined(*(rows[name] for name in (*TWIN_FIELDS[1:], "ledger_twin"))))
        case "outcomes":
            return joined(rows["as_of"], rows["loan_id"])
        case _:
            return pl.Series([""]).new_from_index(0, len(rows))


def as_sent(table: Table, rows: pl.DataFrame, position: int) -> pl.DataFrame:
    """A batch's rows `by_arrival`, named and grouped into versions. Of those that tie, a void comes last."""
    rows = with_columns(rows, void=filled(rows["void"], False), position=np.full(len(rows), position))
    if table is INQUIRIES and rows["inquiry_id"].null_count():
        rows = rows.with_columns(_SENT_TWIN)
    if table is PAYMENTS:
        rows = with_columns(rows, kind=filled(rows["kind"], "payment"))
    rows = _named(table, rows, _SENT_DATED)
    apart = ["dated", "void", "ledger_version"] if table is REPAYMENTS else ["dated", "void"]
    if len(rows) > 1:
        rows = rows.sort(*ROW, *apart, "row")
    begins = starts(rows["borrower_id"], rows["name"], *(integers(rows[name], ALWAYS) for name in apart))
    return with_columns(rows, version=begins.cumsum(dtype=np.int32))


def as_stored(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Rows read from the ledger, with the columns that `as_sent` gives."""
    return _named(table, rows, _STORED_DATED)


def _named(table: Table, rows: pl.DataFrame, parts_dated: pl.Expr) -> pl.DataFrame:
    rows = with_columns(rows, name=names_of(table, rows), dated=rows["recorded_at"])
    return rows.with_columns(parts_dated) if table is REPAYMENTS and rows["dated"].null_count() < len(rows) else rows


def by_arrival(rows: pl.DataFrame) -> pl.DataFrame:
    """By borrower and name, each row's versions as they came."""
    return rows.sort(*ROW, "position", "version")


def live(rows: pl.DataFrame) -> pl.DataFrame:
    """The versions that win at some moment, by borrower and name, each row's oldest first."""
    return winning(by_arrival(rows))


def winning(rows: pl.DataFrame) -> pl.DataFrame:
    """`live`, for rows that are `by_arrival` already."""
    if len(rows) < 2:
        return rows
    versions = Versions.of(rows)
    if starts(versions.keys).all():
        return rows
    return rows[spans(versions.offsets, winners(versions.keys, versions.dated(rows)))[0]]


def winners(keys: Ints, dated: Ints) -> Ints:
    """Of versions in their order of arrival, the places of those that win at some moment, by key and date.

    Of versions with one `recorded_at`, the last to arrive wins. One without it replaces all that came before.
    """
    order = np.lexsort((dated, keys))
    last = order[ends(keys[order], dated[order])]
    undated = last[dated[last] == ALWAYS]
    earliest = np.zeros(keys[-1] + 1, np.int64)
    earliest[keys[undated]] = undated
    return last[last >= earliest[keys[last]]]


def is_current(rows: pl.DataFrame) -> Flags:
    """Of `live` rows, each one's newest version, unless that withdraws it."""
    versions = Versions.of(rows)
    standing: Flags = ends(versions.keys)[versions.of_row] & ~rows["void"].to_numpy()
    return standing


def current(rows: pl.DataFrame) -> pl.DataFrame:
    return kept(rows, is_current(rows))


def resendable(table: Table, rows: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """`live` rows as one batch that would give the same versions, with the ledger's own columns only where needed."""
    versions = Versions.of(rows)
    rows = with_columns(rows, order=versions.of_row, key=versions.keys[versions.of_row])
    if table is REPAYMENTS:
        calendar = calendar_of(timezone)
        due_at = pl.Series(calendar.start_of(rows["due_date"].to_numpy()))
        # To the day, so that the moment of an import does not show in the bytes.
        arrival = pl.Series(calendar.start_of(calendar.day_of(rows["ledger_arrival"].to_numpy())))
        matters = pl.col("start_date").is_null() & (pl.col("ledger_arrival") < due_at) & ~IS_STATUS & ~pl.col("void")
        first, last = pl.col("order").min().over("key"), pl.col("order").max().over("key")
        rows = rows.with_columns(
            ledger_arrival=pl.when(matters).then(arrival),
            ledger_version=pl.when(last > first).then(pl.col("order") - first + 1),
        ).sort("borrower_id", pl.col("due_date").first().over("key"), "order", *PART_ORDER)
    if table is INQUIRIES:
        rows = rows.with_columns(pl.when(pl.col("ledger_twin") != _TWIN_PLACE).then("ledger_twin"))
    return table.complete(rows.with_columns(pl.when("void").then("void")).drop("row", strict=False))
