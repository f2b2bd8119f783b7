"""How rows are named, and which of a row's versions count.

A stored row also has the `position` of the batch that brought it, and a `version` number among its borrower's rows
in that batch. The part payments of one instalment share a version; any other version is a single row.
"""

from functools import cache

import polars as pl

from app.history.calendar import calendar_of
from app.history.rows import INQUIRIES, IS_STATUS, REPAYMENTS, Table

ROW = ("borrower_id", "name")
VERSION = ("borrower_id", "position", "version")
TWIN_FIELDS = ("borrower_id", "date", "institution_type", "institution_id")
PART_ORDER = ("paid_date", "paid_amount", "recorded_at", "extras", "days_overdue", "cancelled_date")
INSTALMENT = pl.coalesce("instalment", pl.col("due_date").cast(pl.Date).cast(pl.String))


def joined(*parts: str | pl.Expr) -> pl.Expr:
    """One text that sorts as its parts do. No cell may hold a NUL."""
    texts = ((pl.col(part) if isinstance(part, str) else part).cast(pl.String).fill_null("") for part in parts)
    return pl.concat_str(texts, separator="\0")


# What names a row among its borrower's.
NAMES = {
    "borrowers": pl.lit(""),
    "repayments": joined("loan_id", INSTALMENT),
    "payments": pl.col("payment_id"),
    "inquiries": pl.coalesce("inquiry_id", joined(*TWIN_FIELDS[1:], "ledger_twin")),
    "outcomes": joined("as_of", "loan_id"),
}


@cache
def starts(*columns: str) -> pl.Expr:
    """In sorted rows: whether this one differs from the one before in any of the columns."""
    return pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in columns) | (
        pl.int_range(pl.len()) == 0
    )


def ends(*columns: str) -> pl.Expr:
    return starts(*columns).shift(-1, fill_value=True)


def twin_places() -> pl.Expr:
    """Each unnamed inquiry's place among the identical ones. A monthly total's counts may be corrected, so they
    only order the twins."""
    identical = (*TWIN_FIELDS, "inquiry_id", "recorded_at", "void")
    place = pl.int_range(pl.len(), dtype=pl.Int32).over(identical, order_by=("count", "institutions"))
    return pl.when(pl.col("inquiry_id").is_null()).then(place)


def as_sent(table: Table, rows: pl.DataFrame, position: int) -> pl.DataFrame:
    """A batch's rows, named and grouped into versions. Of those that tie, a void comes last."""
    sent = rows.lazy().with_columns(pl.col("void").fill_null(False), position=pl.lit(position, pl.Int64))
    if table is INQUIRIES:
        sent = sent.with_columns(pl.col("ledger_twin").fill_null(twin_places()))
    if "kind" in table.columns:
        sent = sent.with_columns(pl.col("kind").fill_null("payment"))
    sent = sent.with_columns(name=NAMES[table.name], dated=pl.col("recorded_at"))
    apart = [*ROW, "dated", "void"]
    if table is REPAYMENTS:
        # Each part payment has a `recorded_at` of its own. Their version is as new as the newest of them.
        parts = pl.col("recorded_at").max().over(*ROW, "ledger_version", "void", IS_STATUS)
        if rows["recorded_at"].null_count() < len(rows):
            sent = sent.with_columns(dated=pl.when(IS_STATUS | pl.col("void")).then("recorded_at").otherwise(parts))
        apart.append("ledger_version")
    return sent.sort(*apart, "row").with_columns(version=starts(*apart).cum_sum().cast(pl.Int32)).collect()


def as_stored(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Rows read from the ledger, in the form that `as_sent` gives."""
    dated = pl.col("recorded_at")
    return rows.with_columns(name=NAMES[table.name], dated=dated.max().over(VERSION) if table is REPAYMENTS else dated)


def live(rows: pl.DataFrame) -> pl.DataFrame:
    """The versions that win at some moment, by borrower and name, each row's oldest first.

    Of versions with one `recorded_at`, the last to arrive wins. One without it replaces all that came before.
    """
    ordered = rows.sort(*ROW, "position", "version")
    if ordered.select((starts(*ROW) == starts(*VERSION)).all()).item():
        return ordered
    arrival = pl.col("arrival")
    return (
        ordered.lazy()
        .with_columns(arrival=starts(*VERSION).cum_sum(), key=starts(*ROW).cum_sum())
        .filter(
            arrival == arrival.max().over("key", "dated"),
            arrival >= pl.when(pl.col("dated").is_null()).then(arrival).otherwise(0).max().over("key"),
        )
        .sort("key", "dated", maintain_order=True)
        .drop("arrival", "key")
        .collect()
    )


def current(rows: pl.DataFrame) -> pl.DataFrame:
    """Of `live` rows, each one's newest version, unless that withdraws it."""
    version = starts(*VERSION).cum_sum()
    newest = pl.when(ends(*ROW)).then(version).backward_fill()
    return rows.filter(version == newest, ~pl.col("void"))


def resendable(table: Table, rows: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """`live` rows as one batch that would give the same versions, with the ledger's own columns only where needed."""
    version = starts(*VERSION).cum_sum()
    rows = rows.with_columns(order=version, key=starts(*ROW).cum_sum())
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
        rows = rows.with_columns(pl.when(pl.col("ledger_twin") != twin_places()).then("ledger_twin"))
    return table.complete(rows.with_columns(pl.when("void").then("void")).drop("row", strict=False))
