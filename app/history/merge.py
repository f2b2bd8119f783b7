"""What a batch of rows adds to those already stored, and the rules that hold between rows."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from app import limits
from app.errors import AmbiguousResend, BadRows, Fault, TooLarge
from app.history.policy import Policy
from app.history.rows import IS_STATUS, REPAYMENTS, TABLES, Rows, Table
from app.history.versions import NAMES, ROW, VERSION, as_sent, current, live, starts

_TERMS = ("start_date", "due_date", "product", "lender", "principal", "due_amount")
_NOT_CONTENT = ("row", "recorded_at", "ledger_version", "ledger_arrival", "ledger_twin")
_EXAMPLES = 5


class Counts(NamedTuple):
    """Of the rows sent for one table."""

    new: int = 0
    changed: int = 0
    unchanged: int = 0
    skipped: int = 0  # an erased borrower's

    def plus(self, other: "Counts") -> "Counts":
        return Counts(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


class Merged(NamedTuple):
    fresh: Rows  # to append
    live: Rows  # the stored and the fresh together, as `live` gives them
    counts: dict[str, Counts]


def merge(stored: Rows, sent: Rows, policy: Policy, position: int, *, replace: bool = False) -> Merged:
    """`stored` holds every version that the sent borrowers have in those tables; repayments and payments go together.

    `position` is also the time of arrival.
    """
    batch = {
        name: as_sent(TABLES[name], _without_void_parts(rows) if name == "repayments" else rows, position)
        for name, rows in sent.items()
    }
    if faults := [fault for name, rows in batch.items() for fault in _conflicts(TABLES[name], rows)]:
        raise BadRows(faults)
    merged = Merged({}, {name: live(rows) for name, rows in stored.items()}, {})
    for name, rows in batch.items():
        table = TABLES[name]
        fresh = live(_without_repeats(table, rows))
        changed = 0
        if table is REPAYMENTS:
            fresh = _with_arrival(fresh, stored.get(name), position)
        if name in stored:
            fresh = _differing(table, fresh, stored[name], merged.live[name])
            corrections = fresh.join(stored[name], on=ROW, how="semi")
            changed = len(corrections)
            if table is REPAYMENTS and changed and not replace:
                _refuse_increments(corrections, current(merged.live[name]), policy)
        merged.counts[name] = Counts(len(fresh) - changed, changed, len(sent[name]) - len(fresh))
        if len(fresh):
            merged.fresh[name] = fresh
            versions = pl.concat([stored[name], fresh], how="diagonal") if name in stored else fresh
            _refuse_crowding(table, versions)
            merged.live[name] = live(versions) if name in stored else fresh
    _refuse_double_payment(merged, position)
    return merged


def _content(table: Table) -> list[str]:
    named = ("instalment",) if table is REPAYMENTS else ()
    return [name for name in table.schema if name not in _NOT_CONTENT + named]


def _fault(table: Table, column: str | None, cause: str, rows: pl.DataFrame) -> Fault:
    first = rows.sort("row").head(_EXAMPLES)
    values = first[column].to_list() if column and first.schema[column] == pl.String else [None] * len(first)
    return Fault(table.name, column, cause, len(rows), list(zip(first["row"].to_list(), values, strict=True)))


def _without_void_parts(rows: pl.DataFrame) -> pl.DataFrame:
    """Beside part payments that stand, a void one withdraws itself and not its instalment."""
    void, paid = pl.col("void").fill_null(False), pl.col("paid_date").is_not_null()
    if not rows["void"].any() or not rows.select((void & paid).any()).item():
        return rows
    instalment = ("borrower_id", "name", "ledger_version")
    part = (*instalment, "paid_date", "paid_amount")
    marked = rows.with_columns(name=NAMES["repayments"])
    marked = marked.with_columns(withdrawn=(void & paid).any().over(part), sent=(~void).any().over(part))
    marked = marked.with_columns(pl.col("withdrawn") & (paid & ~void & ~pl.col("withdrawn")).any().over(instalment))
    if len(later := marked.filter("withdrawn", "sent", void, pl.col("recorded_at").is_not_null())):
        cause = (
            "one part payment cannot be withdrawn from a date while the others stand. Keep this loan's payments in "
            "the payments table, or send the others again later, with that recorded_at."
        )
        raise BadRows([_fault(REPAYMENTS, "void", cause, later)])
    return rows.filter(~marked["withdrawn"])


def _conflicts(table: Table, rows: pl.DataFrame) -> Iterator[Fault]:
    """Rows of one batch that name the same thing and disagree about it."""
    if rows["version"][-1] == len(rows):
        return
    shared = rows.filter(pl.col("version").is_duplicated(), ~pl.col("void")).with_columns(status=False)
    if table is REPAYMENTS:
        shared = shared.with_columns(status=IS_STATUS)
        remedy = (
            "Rows for one instalment are its part payments, and repeat its terms. "
            "If these are different instalments, give each a loan_id or an instalment."
        )
    else:
        remedy = "Keep one of the two, tell them apart, or give each its recorded_at."
    for column in _content(table):
        differs = ~starts("version") & starts(column)
        if table is REPAYMENTS and column not in _TERMS:
            differs &= pl.col("status") | pl.col("status").shift()
        found = shared.with_columns(earlier=pl.col("row").shift()).filter(differs).sort("row")
        if len(found):
            what = "instalment" if table is REPAYMENTS else _NAMED_BY[table.name]
            cause = f"differs from row {found['earlier'][0]}, which has the same {what}. {remedy}"
            yield _fault(table, None if column == "extras" else column, cause, found)


_NAMED_BY = {
    "borrowers": "borrower_id",
    "payments": "borrower_id and payment_id",
    "inquiries": "borrower_id and inquiry_id",
    "outcomes": "borrower_id, as_of and loan_id",
}


def _without_repeats(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Identical part payments all stay: whether each counts depends on what is owed by then."""
    if rows["version"][-1] == len(rows):
        return rows
    if table is not REPAYMENTS:
        return rows.filter(starts("version"))
    paid = pl.col("paid_date").is_not_null() & ~pl.col("void")
    return rows.filter(paid | pl.struct("version", "recorded_at", *_content(table)).is_first_distinct())


def _with_arrival(rows: pl.DataFrame, stored: pl.DataFrame | None, position: int) -> pl.DataFrame:
    """A correction keeps the time at which its instalment first arrived."""
    if stored is None:
        return rows.with_columns(pl.col("ledger_arrival").fill_null(position))
    first = stored.group_by(ROW).agg(first_arrival=pl.col("ledger_arrival").min())
    return (
        rows.join(first, on=ROW, how="left", maintain_order="left")
        .with_columns(ledger_arrival=pl.min_horizontal("ledger_arrival", "first_arrival", position))
        .drop("first_arrival")
    )


def _digests(table: Table, rows: pl.DataFrame) -> pl.LazyFrame:
    """A row for each version, with a digest of what it says, and another that covers `recorded_at` too."""
    content = pl.struct(_content(table)).hash()
    return (
        rows.lazy()
        .with_columns(content=content, whole=pl.struct(content, "recorded_at").hash())
        .group_by(VERSION)
        .agg(pl.col("name", "dated").first(), pl.col("content", "whole").sum())
    )


def _differing(table: Table, sent: pl.DataFrame, stored: pl.DataFrame, stored_live: pl.DataFrame) -> pl.DataFrame:
    """Leave out each version that repeats the last one stored with its `recorded_at`, and each one without
    `recorded_at` that says what the current version says."""
    last = _digests(table, stored).sort("position", "version").unique([*ROW, "dated"], keep="last")
    newest = _digests(table, stored_live).sort("dated").unique(ROW, keep="last")
    newest = newest.with_columns(dated=pl.lit(None, pl.Int64))
    versions = _digests(table, sent)
    differing = versions.join(last, on=[*ROW, "dated", "whole"], how="anti", nulls_equal=True).join(
        newest, on=[*ROW, "dated", "content"], how="anti", nulls_equal=True
    )
    # A version without `recorded_at` replaces all before it, so the dated ones sent with it go in again after it.
    renewed = versions.join(differing.filter(pl.col("dated").is_null()), on=ROW, how="semi")
    return sent.filter(pl.col("version").is_in(pl.concat([differing, renewed]).collect()["version"].implode()))


def _refuse_increments(corrections: pl.DataFrame, before: pl.DataFrame, policy: Policy) -> None:
    paid = pl.col("paid_date").is_not_null()
    owed = pl.col("due_amount") - pl.col("paid_amount").sum()
    settles = (
        IS_STATUS
        | pl.col("cancelled_date").is_not_null()
        | (paid & (pl.col("paid_amount").is_null() | pl.col("due_amount").is_null()))
        | (owed <= policy.exact_tolerance)
    )
    unsettled = current(live(corrections)).filter(pl.col("dated").is_null(), ~settles.any().over("version"))
    if unsettled.is_empty():
        return
    payment = [*ROW, "paid_date", "paid_amount"]
    numbered = pl.int_range(pl.len()).over(payment).alias("repeat")
    dropped = (
        before.filter(paid, pl.col("paid_amount").ne_missing(0))
        .with_columns(numbered)
        .join(unsettled.with_columns(numbered), on=[*payment, "repeat"], how="anti", nulls_equal=True)
    )
    if len(doubtful := unsettled.join(dropped, on=ROW, how="semi")):
        cause = (
            "this instalment is stored with a payment that these rows leave out, and without it something is still "
            "owed. To add a payment, send all of the instalment's payments together, or keep them in the payments "
            "table. To replace the stored ones, give recorded_at or use `latecast import --replace`."
        )
        raise AmbiguousResend([_fault(REPAYMENTS, "paid_amount", cause, doubtful)])


def _refuse_crowding(table: Table, versions: pl.DataFrame) -> None:
    if len(versions) > limits.ROWS_A_BORROWER:
        borrower_id, count = versions["borrower_id"].value_counts(sort=True, name="rows").row(0)
        if count > limits.ROWS_A_BORROWER:
            raise TooLarge(
                f"Borrower {borrower_id!r} would have {count:,} rows in {table.name}, and the limit is "
                f"{limits.ROWS_A_BORROWER:,}. Check that borrower_id holds the borrowers' ids.",
                table.name,
            )


def _refuse_double_payment(merged: Merged, position: int) -> None:
    """Waivers and write-offs are no payments: they may stand beside a loan that is paid in repayments."""
    if not {"repayments", "payments"} <= merged.live.keys():
        return
    paying = {
        "payments": current(merged.live["payments"]).filter(pl.col("kind") == "payment"),
        "repayments": current(merged.live["repayments"]).filter(pl.col("paid_date").is_not_null()),
    }
    cause = (
        "this loan has payments both in the payments table and in the paid_date of repayments, so they might count "
        "twice. Keep each loan's payments in one table."
    )
    for (name, rows), others in zip(paying.items(), reversed(paying.values()), strict=True):
        both = rows.filter(pl.col("position") == position).join(others, on=("borrower_id", "loan_id"), how="semi")
        if len(both):
            raise BadRows([_fault(TABLES[name], "loan_id", cause, both)])
