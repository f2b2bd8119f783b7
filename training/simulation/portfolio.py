"""Writes simulated lives down as the rows that a lender would hold on a given day."""

from datetime import date

import numpy as np
import polars as pl

from app.history.calendar import day_number
from app.history.policy import InquirySettings, Policy
from app.history.rows import TABLES, Rows
from app.kernels import Ints
from training.simulation.inquiries import BANKS, NON_BANKS, draw_inquiries
from training.simulation.lives import DAY, FIRST_LOAN_MONTH, MONTH, NEVER, Lives, draw_lives
from training.simulation.loans import LENDERS, MOST_DAYS_EARLY, PRODUCTS, draw_instalments
from training.simulation.shapes import LENDER, Shape

POLICY = Policy(
    background=("income", "employment", "housing"),
    audit=("sex",),
    inquiries=InquirySettings(groups={"bank": BANKS, "non-bank": NON_BANKS}),
)
_BLOCK = 100_000  # borrowers drawn at a time, so that memory goes to the rows and not to the working arrays
_TERMS = ("borrower_id", "loan_id", "product", "lender", "principal", "due_date", "due_amount")


def simulate(
    borrowers: int,
    seed: int = 0,
    *,
    shape: Shape = LENDER,
    end: date = date(2026, 1, 1),
    shift_from: date | None = None,
) -> tuple[Rows, Policy]:
    """A portfolio as it stands at the start of `end`. From `shift_from` on, borrowers pay worse and apply more."""
    random = np.random.default_rng(seed)
    ids = "B" + pl.int_range(1, borrowers + 1, eager=True).cast(pl.String).str.zfill(max(6, len(str(borrowers))))
    days = day_number(end), day_number(shift_from) if shift_from else NEVER
    blocks = [_block(ids[first : first + _BLOCK], shape, *days, random) for first in range(0, borrowers, _BLOCK)]
    tables = {name: pl.concat(block[name] for block in blocks) for name in blocks[0]}
    return {name: TABLES[name].complete(table) for name, table in tables.items()}, POLICY


def _block(ids: pl.Series, shape: Shape, end_day: int, shift_day: int, random: np.random.Generator) -> Rows:
    lives_random, loans_random, inquiries_random = random.spawn(3)
    # Those who join last still need time for their outcome to become known.
    waiting_days = {None: 0, "overdue": MONTH, "defaulted": POLICY.default_horizon_days}[shape.outcome]
    lives = draw_lives(ids, shape, end_day - waiting_days - 1, shift_day, lives_random)
    rows = {"borrowers": lives.rows()}
    joining_day = lives.first_day + FIRST_LOAN_MONTH * MONTH
    leaving_day = joining_day.copy()
    if shape.loans:
        instalments = draw_instalments(lives, shape, end_day, loans_random)
        np.maximum.at(leaving_day, instalments["borrower"].to_numpy(), instalments["due_date"].to_numpy())
        instalments = _named(instalments, lives)
        rows["repayments"] = _repayments(instalments, end_day * DAY)
        rows["payments"] = _payments(instalments, end_day * DAY)
        if shape.outcome == "overdue":
            rows["outcomes"] = _last_repayments(instalments, end_day)
    if shape.inquiries:
        rows["inquiries"] = draw_inquiries(lives, shape.inquiries, np.minimum(leaving_day, end_day), inquiries_random)
    if shape.outcome == "defaulted":
        rows["outcomes"] = _applications(lives, joining_day)
    return rows


def _named(instalments: pl.DataFrame, lives: Lives) -> pl.DataFrame:
    return instalments.with_columns(
        borrower_id=lives.ids.gather(instalments["borrower"]),
        loan_id="L" + pl.col("loan").cast(pl.String),
        instalment=pl.col("number").cast(pl.String),
        product=pl.Series([product.name for product in PRODUCTS]).gather(instalments["product"]),
        lender=pl.Series(LENDERS).gather(instalments["lender"]),
        # Only the payments table can hold a write-off, and a loan is paid in one table alone.
        itemised=pl.col("itemised") | pl.col("loan").is_in(instalments.drop_nulls("write_off_day")["loan"].implode()),
    )


def _transfers(instalments: pl.DataFrame, end: int) -> pl.DataFrame:
    """A row for each payment made before `end`, and one without a payment for an instalment that has none."""
    in_parts = (instalments["part_at"] < end).fill_null(False).to_numpy()
    paid = (instalments["paid_at"] < end).fill_null(False).to_numpy()
    owner = np.repeat(np.arange(len(instalments)), 1 + (in_parts & paid))
    is_part = pl.Series(in_parts[owner] & (np.diff(owner, prepend=-1) > 0))
    is_rest = pl.Series(paid[owner])
    rest = pl.col("due_amount") - pl.col("part_amount")
    return instalments[owner].with_columns(
        paid_date=pl.when(is_part).then("part_at").when(is_rest).then("paid_at"),
        paid_amount=pl.when(is_part).then("part_amount").when(is_rest).then(rest),
    )


def _repayments(instalments: pl.DataFrame, end: int) -> pl.DataFrame:
    paid_here = pl.when(~pl.col("itemised")).then(pl.col("part_at", "paid_at"))
    schedule = instalments.select(*_TERMS, "instalment", "start_date", "part_amount", paid_here)
    return _transfers(schedule, end).drop("part_amount", "part_at", "paid_at")


def _payments(instalments: pl.DataFrame, end: int) -> pl.DataFrame:
    itemised = instalments.filter("itemised")
    names = ("borrower_id", "loan_id", "loan")
    payments = _transfers(itemised, end).select(*names, "instalment", "paid_date", amount="paid_amount")
    write_offs = (
        itemised.drop_nulls("write_off_day")
        .group_by(names)
        .agg(paid_date=pl.col("write_off_day").first() * DAY, amount=pl.col("due_amount").sum())
    )
    both = [payments.with_columns(kind=pl.lit("payment")), write_offs.with_columns(kind=pl.lit("write_off"))]
    made = pl.concat(both, how="diagonal").filter(pl.col("paid_date") < end)
    made = made.sort("loan", "paid_date", maintain_order=True)
    return made.with_columns(payment_id="P" + pl.int_range(1, pl.len() + 1).cast(pl.String))


def _last_repayments(instalments: pl.DataFrame, end_day: int) -> pl.DataFrame:
    """Each borrower's last instalment that has fallen due, asked about before anyone would have paid it."""
    asked_day = pl.col("due_date") - MOST_DAYS_EARLY - 1
    due = instalments.filter(pl.col("due_date") < end_day, asked_day < pl.col("write_off_day").fill_null(NEVER))
    last = due.sort("borrower", "due_date", "loan").unique("borrower", keep="last", maintain_order=True)
    return last.select(*_TERMS, as_of=asked_day * DAY, overdue="late")


def _applications(lives: Lives, joining_day: Ints) -> pl.DataFrame:
    defaulted = lives.default_day <= joining_day + POLICY.default_horizon_days - POLICY.default_days
    return pl.DataFrame({"borrower_id": lives.ids, "as_of": joining_day * DAY, "defaulted": defaulted})
