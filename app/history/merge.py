"""What a batch of rows adds to those already stored, and the rules that hold between rows."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from app import limits
from app.errors import AmbiguousResend, BadRows, Fault, TooLarge
from app.history.columns import ends, filled, integers, kept, numbered, present, starts, with_columns
from app.history.packed import ALWAYS
from app.history.policy import Policy
from app.history.rows import IS_STATUS, REPAYMENTS, TABLES, Rows, Table
from app.history.versions import (
    ROW,
    Versions,
    as_sent,
    by_arrival,
    current,
    is_current,
    joined,
    live,
    names_of,
    winners,
    winning,
)
from app.kernels import Flags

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
    live: Rows  # the stored and the fresh together, as `live` gives them; empty if nothing is fresh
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
    merged = Merged({}, {}, {})
    together: Rows = {}
    for name, rows in batch.items():
        table = TABLES[name]
        fresh, changed = winning(_without_repeats(table, rows)), 0
        if table is REPAYMENTS:
            fresh = with_columns(fresh, ledger_arrival=filled(fresh["ledger_arrival"], position))
        together[name] = fresh
        if name in stored:
            both = by_arrival(pl.concat([stored[name], fresh], how="diagonal"))
            together[name], changed = _corrected(table, both, position, policy, replace)
            if changed or len(together[name]) < len(both):
                fresh = kept(together[name], together[name]["position"].to_numpy() == position)
        merged.counts[name] = Counts(len(fresh) - changed, changed, len(sent[name]) - len(fresh))
        if len(fresh):
            merged.fresh[name] = fresh
            _refuse_crowding(table, together[name])
    for name in (stored | together) if merged.fresh else ():
        merged.live[name] = winning(together[name]) if name in together else live(stored[name])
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
    if not rows["void"].any() or not (rows["void"] & rows["paid_date"].is_not_null()).any():
        return rows
    void, paid = pl.col("void").fill_null(False), pl.col("paid_date").is_not_null()
    instalment = ("borrower_id", "name", "ledger_version")
    part = (*instalment, "paid_date", "paid_amount")
    marked = rows.with_columns(name=names_of(REPAYMENTS, rows))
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
    versions = rows["version"].to_numpy()
    shared = kept(rows, ~(starts(versions) & ends(versions)) & ~rows["void"].to_numpy())
    if table is REPAYMENTS:
        remedy = (
            "Rows for one instalment are its part payments, and repeat its terms. "
            "If these are different instalments, give each a loan_id or an instalment."
        )
    else:
        remedy = "Keep one of the two, tell them apart, or give each its recorded_at."
    held = [column for column in _content(table) if shared[column].null_count() < len(shared)]
    for differs in shared.select(_differs(table.name, column) for column in held):
        if differs.any():
            found = shared.with_columns(earlier=pl.col("row").shift()).filter(differs).sort("row")
            what = "instalment" if table is REPAYMENTS else _NAMED_BY[table.name]
            cause = f"differs from row {found['earlier'][0]}, which has the same {what}. {remedy}"
            yield _fault(table, None if differs.name == "extras" else differs.name, cause, found)


@cache
def _differs(table: str, column: str) -> pl.Expr:
    """Whether a row disagrees in this column with the one before it in its version."""
    differs = pl.col(column).ne_missing(pl.col(column).shift()) & (pl.col("version") == pl.col("version").shift())
    return differs & (IS_STATUS | IS_STATUS.shift()) if table == "repayments" and column not in _TERMS else differs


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
        return kept(rows, starts(rows["version"].to_numpy()))
    paid = present(rows["paid_date"]) & ~rows["void"].to_numpy()
    if paid.all():
        return rows
    return rows.filter(
        pl.lit(pl.Series(paid)) | pl.struct("version", "recorded_at", *_content(table)).is_first_distinct()
    )


def _corrected(
    table: Table, rows: pl.DataFrame, position: int, policy: Policy, replace: bool
) -> tuple[pl.DataFrame, int]:
    """Of stored and sent rows `by_arrival`: all but the sent ones that say nothing new, and how many correct one."""
    sent = rows["position"].to_numpy() == position
    begins = starts(rows["borrower_id"], rows["name"])
    keys = numbered(begins)
    met = (~sent[begins] & sent[ends(keys)])[keys]  # the name was stored, and is sent
    if not met.any():
        return rows, 0
    repeated = np.zeros(len(rows), bool)
    repeated[met] = _repeats(table, kept(rows, met), sent[met])
    correcting = met & sent & ~repeated
    if table is REPAYMENTS and correcting.any():
        # A correction keeps the time at which its instalment first arrived.
        arrivals = integers(rows["ledger_arrival"], position)
        first = np.minimum.reduceat(np.where(sent, position, arrivals), begins.nonzero()[0])[keys]
        rows = with_columns(rows, ledger_arrival=np.where(correcting, np.minimum(arrivals, first), arrivals))
        before = np.isin(keys, keys[correcting]) & ~sent
        if not replace and present(rows["paid_date"])[before].any():
            _refuse_increments(kept(rows, correcting), current(winning(kept(rows, before))), policy)
    return kept(rows, ~repeated), int(correcting.sum())


@cache
def _digests(table: str) -> list[pl.Expr]:
    """One of what a row says, and another that covers `recorded_at` too."""
    content = pl.struct(_content(TABLES[table])).hash()
    return [content.alias("content"), pl.struct(content, "recorded_at").hash().alias("whole")]


def _repeats(table: Table, rows: pl.DataFrame, sent_rows: Flags) -> Flags:
    """The rows of each sent version that repeats the last one stored with its `recorded_at`, and of each one without
    `recorded_at` that says what the current version says. Every name has a stored version."""
    versions = Versions.of(rows)
    firsts, keys, dated = versions.offsets[:-1], versions.keys, versions.dated(rows)
    content, whole = (np.add.reduceat(digests.to_numpy(), firsts) for digests in rows.select(_digests(table.name)))
    sent = sent_rows[firsts]
    order = np.lexsort((dated, keys))  # a sent version now follows the last one stored with its date
    same = np.empty(len(keys), bool)
    same[order] = ~starts(keys[order], dated[order], whole[order])

    stored = (~sent).nonzero()[0]
    won = stored[winners(keys[stored], dated[stored])]
    undated = sent & (dated == ALWAYS)
    same |= undated & (content == content[won[ends(keys[won])]][keys])
    # A version without `recorded_at` replaces all before it, so the dated ones sent with it go in again after it.
    renewed = np.zeros(keys[-1] + 1, bool)
    renewed[keys[undated & ~same]] = True
    repeats: Flags = sent & same & ~renewed[keys]
    return repeats[versions.of_row]


def _refuse_increments(corrections: pl.DataFrame, before: pl.DataFrame, policy: Policy) -> None:
    paid = pl.col("paid_date").is_not_null()
    owed = pl.col("due_amount") - pl.col("paid_amount").sum()
    settles = (
        IS_STATUS
        | pl.col("cancelled_date").is_not_null()
        | (paid & (pl.col("paid_amount").is_null() | pl.col("due_amount").is_null()))
        | (owed <= policy.exact_tolerance)
    )
    unsettled = current(corrections).filter(pl.col("dated").is_null(), ~settles.any().over("version"))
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
    tables = {name: merged.live[name] for name in ("payments", "repayments")}
    paying = {
        "payments": (tables["payments"]["kind"] == "payment").to_numpy(),
        "repayments": present(tables["repayments"]["paid_date"]),
    }
    if not all(flags.any() for flags in paying.values()):
        return
    paying = {name: paying[name] & is_current(rows) & present(rows["loan_id"]) for name, rows in tables.items()}
    loans = {name: joined(rows["borrower_id"], rows["loan_id"]).filter(paying[name]) for name, rows in tables.items()}
    cause = (
        "this loan has payments both in the payments table and in the paid_date of repayments, so they might count "
        "twice. Keep each loan's payments in one table."
    )
    for (name, rows), others in zip(tables.items(), reversed(loans.values()), strict=True):
        fresh = rows["position"].to_numpy()[paying[name]] == position
        if fresh.any() and (both := fresh & loans[name].is_in(others.implode()).to_numpy()).any():
            raise BadRows([_fault(TABLES[name], "loan_id", cause, kept(kept(rows, paying[name]), both))])
