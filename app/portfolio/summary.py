"""The figures that tie an import to the lender's own books."""

from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.history.calendar import calendar_of, day_number, iso_day, now
from app.history.labels import Hindsight
from app.history.merge import Counts
from app.history.packed import Histories, Packed
from app.history.records import MONEY_SCALE, OPEN, UNKNOWN
from app.kernels import Floats
from app.portfolio.chunk import Chunk
from app.portfolio.folder import Portfolio, Progress
from app.portfolio.rules import LIVE
from app.portfolio.sheet import EXAMPLES
from app.portfolio.trouble import Trouble
from app.store import ledger

_SAME_ROW = ("borrower_id", "loan_id", "due_date", "paid_date")
_CHUNK_ROWS = 250_000
_CHUNK_BORROWERS = 20_000  # a few sent rows may belong to borrowers with long stored histories


@dataclass
class Summary:
    sources: dict[str, str]
    counts: dict[str, Counts]
    ignored: dict[str, int]
    sums: dict[str, Decimal]  # of the files' own amount columns, by a label such as "payments.csv, amount (waiver)"
    unused: dict[str, list[str]]  # by table: the columns that no model will use
    notes: list[str]
    until: int  # the last day that the data covers, or NO_DAY
    # The rest is of the files' borrowers, with all that is stored for them.
    borrowers: int = 0
    instalments: int = 0
    due: Decimal = Decimal(0)
    paid: Decimal = Decimal(0)
    owed: Decimal = Decimal(0)
    known: Counter[str] = field(default_factory=Counter)  # instalments with an outcome, by the month they fell due
    overdue: Counter[str] = field(default_factory=Counter)
    compared: int = 0  # instalments whose days overdue the lender gave too
    differing: int = 0
    differences: list[tuple[int, int, int]] = field(default_factory=list)  # the first few: row, theirs and ours
    trouble: list[str] = field(default_factory=list)


def summarise(connection: sa.Connection, portfolio: Portfolio, receipt: ledger.Receipt, progress: Progress) -> Summary:
    policy = portfolio.policy
    state = ledger.read_state(connection)
    named = {"borrowers": policy.background + policy.audit, "repayments": policy.indicators}
    unused = {
        table: [name for name in names if name not in named.get(table, ())] for table, names in portfolio.others.items()
    }
    summary = Summary(
        portfolio.sources,
        receipt.counts,
        portfolio.ignored,
        _sums(portfolio),
        {table: names for table, names in unused.items() if names},
        portfolio.notes,
        _until(state),
    )
    ids = pl.concat([pl.Series(dtype=pl.String), *(rows["borrower_id"].unique() for rows in portfolio.rows.values())])
    ids = ids.unique().sort()
    trouble = Trouble(portfolio, state, summary.until)
    claims = _claimed_days(portfolio)
    rows = sum(map(len, portfolio.rows.values()))
    step = max(1, min(_CHUNK_BORROWERS, len(ids) * _CHUNK_ROWS // max(rows, 1)))
    for start in range(0, len(ids), step):
        progress("Summing up", start / len(ids))
        packed = ledger.read_packed(connection, ids.slice(start, step).to_list())
        if known := sorted(packed):  # an erased borrower is not
            histories = Histories.of([_loans_only(packed[borrower_id][1]) for borrower_id in known])
            chunk = Chunk(known, histories, policy, summary.until)
            summary.borrowers += len(known)
            _add_instalments(summary, chunk.hindsight)
            if claims is not None:
                _compare_days(summary, chunk, chunk.own_part(claims))
            trouble.look_at(chunk)
    summary.trouble = trouble.signs(ids)
    progress("Summing up", 1)
    return summary


def _loans_only(history: Packed) -> Packed:
    return Packed(history.instalments, history.cells, history.payments, loan_ids=history.loan_ids)


def _until(state: ledger.State) -> int:
    if state.policy.data_until:
        return day_number(state.policy.data_until)
    calendar = calendar_of(state.policy.timezone)
    return int(min(state.latest_day, calendar.day_of(now())))


def _total(scaled: pl.Series) -> Decimal:
    return Decimal(int(scaled.cast(pl.Int128).sum())) / MONEY_SCALE


def _sums(portfolio: Portfolio) -> dict[str, Decimal]:
    sums = {}
    if (rows := portfolio.rows.get("repayments")) is not None:
        for name in ("due_amount", "paid_amount"):
            if rows[name].null_count() < len(rows):
                amounts = rows.select(pl.col(name).filter(LIVE)).to_series()
                sums[f"{portfolio.sources['repayments']}, {name}"] = _total(amounts)
    if (rows := portfolio.rows.get("payments")) is not None:
        kinds = (
            rows.lazy()
            .filter(LIVE)
            .group_by(kind=pl.col("kind").fill_null("payment"), reversed=pl.col("reversed_date").is_not_null())
        )
        for kind, is_reversed, amount in (
            kinds.agg(pl.col("amount").cast(pl.Int128).sum()).sort("reversed", "kind").collect().iter_rows()
        ):
            label = f"{portfolio.sources['payments']}, amount ({'reversed ' * is_reversed}{kind})"
            sums[label] = Decimal(amount) / MONEY_SCALE
    return sums


def _add_instalments(summary: Summary, hindsight: Hindsight) -> None:
    instalments = hindsight.instalments

    def total(amounts: Floats) -> Decimal:
        return _total(pl.Series(np.rint(np.nan_to_num(amounts) * MONEY_SCALE).astype(np.int64)))

    summary.instalments += len(instalments)
    summary.due += total(instalments["due_amount"])
    summary.paid += total(instalments["paid_amount"])
    summary.owed += total(instalments["owed"])
    labels = hindsight.overdue()
    known = labels != UNKNOWN
    days = pl.DataFrame({"day": instalments["due_day"][known], "overdue": labels[known].astype(np.int64)})
    for day, count, overdue in days.group_by("day").agg(pl.len(), pl.sum("overdue")).iter_rows():
        summary.known[iso_day(day)[:7]] += count
        summary.overdue[iso_day(day)[:7]] += overdue


def _claimed_days(portfolio: Portfolio) -> pl.DataFrame | None:
    """The paid rows that carry the lender's own count of days overdue, by borrower."""
    rows = portfolio.rows.get("repayments")
    if rows is None or len(rows) in (rows["days_overdue"].null_count(), rows["paid_date"].null_count()):
        return None
    claims = rows.lazy().filter(LIVE, pl.col("days_overdue").is_not_null(), pl.col("paid_date").is_not_null())
    return claims.select(*_SAME_ROW, "days_overdue", "row").sort("borrower_id").collect()


def _compare_days(summary: Summary, chunk: Chunk, claims: pl.DataFrame) -> None:
    """Each settled instalment's days overdue, against those on the row of its last payment."""
    settled = chunk.instalments["state"] != OPEN
    instalments = chunk.instalments[settled]
    rows, offsets = chunk.histories.instalments
    ours = chunk.loans[chunk.instalment_loans[settled]].with_columns(
        due_date=instalments["due_day"],
        paid_date=rows["paid_at"][offsets[chunk.hindsight.borrowers[settled]] + instalments["row"]],
        ours=instalments["days_overdue"],
    )
    both = claims.join(ours.unique(_SAME_ROW), on=_SAME_ROW, nulls_equal=True)
    differing = both.filter(pl.col("days_overdue").clip(0) != pl.col("ours"))
    summary.compared += len(both)
    summary.differing += len(differing)
    first = differing.bottom_k(EXAMPLES, by="row").select("row", "days_overdue", "ours").rows()
    summary.differences = sorted(summary.differences + first)[:EXAMPLES]
