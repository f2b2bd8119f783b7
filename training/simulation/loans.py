"""Simulated loans, and when each of their instalments is paid."""

from typing import NamedTuple

import numpy as np
import polars as pl

from app.history.records import MONEY_SCALE
from app.kernels import Ints
from training.simulation.lives import FIRST_LOAN_MONTH, LAST_LOAN_MONTH, MONTH, MONTHS, NEVER, Lives, during
from training.simulation.shapes import Shape


class Product(NamedTuple):
    name: str
    share: float
    instalments: int
    days_apart: int
    incomes: float  # the usual principal, in monthly incomes
    interest: float  # over the whole loan
    risk: float  # in log-odds


PRODUCTS = (
    Product("payday", 0.24, 1, 14, 0.15, 0.12, 0.4),
    Product("cash 30", 0.16, 1, 30, 0.3, 0.15, 0.2),
    Product("pay in three", 0.2, 3, 30, 0.25, 0.02, -0.1),
    Product("short term", 0.2, 6, 30, 0.9, 0.18, 0.1),
    Product("appliance", 0.1, 9, 30, 0.7, 0.12, -0.3),
    Product("personal", 0.1, 12, 30, 2.0, 0.22, -0.2),
)
LENDERS = ("alder credit", "birch finance", "cedar loans", "damson pay", "elm lending")
CENT = MONEY_SCALE // 100
MOST_DAYS_EARLY = 10
WRITE_OFF_DAYS = 180  # after a borrower stops paying


def draw_instalments(lives: Lives, shape: Shape, end_day: int, random: np.random.Generator) -> pl.DataFrame:
    """Every instalment of the loans started before `end_day`, by borrower and loan, with its whole future.

    `part_amount` is paid at `part_at` and the rest at `paid_at`. Both times are null where no such payment comes.
    """
    loans = _draw_loans(lives, shape, end_day, random)
    counts = loans["instalments"].to_numpy()
    number = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts) + 1
    schedule = loans[np.repeat(np.arange(len(loans)), counts)].with_columns(number=number)
    schedule = schedule.with_columns(due_date=pl.col("start_day") + pl.col("number") * pl.col("days_apart"))

    borrower, due = schedule["borrower"].to_numpy(), schedule["due_date"].to_numpy()
    delay = _draw_delays(lives, shape, schedule, random)
    abandoned = due >= lives.default_day[borrower]
    in_parts = ~abandoned & (delay > 0) & (random.random(len(due)) < 0.3)
    part = np.rint(schedule["due_amount"].to_numpy() // CENT * random.uniform(0.2, 0.8, len(due))).astype(np.int64)
    return schedule.with_columns(
        late=abandoned | (delay > 0),
        part_amount=part * CENT * in_parts,
        part_at=pl.when(pl.Series(in_parts)).then(pl.Series(during(due - random.integers(0, 3, len(due)), random))),
        paid_at=pl.when(pl.Series(~abandoned)).then(pl.Series(during(due + delay, random))),
        write_off_day=pl.when(pl.Series(abandoned)).then(pl.Series(lives.default_day[borrower] + WRITE_OFF_DAYS)),
    )


def _draw_loans(lives: Lives, shape: Shape, end_day: int, random: np.random.Generator) -> pl.DataFrame:
    counts = 1 + random.poisson(max(shape.loans - 1, 0), len(lives.ids))
    borrower = np.repeat(np.arange(len(counts)), counts)
    first = np.repeat(np.cumsum(counts) - counts, counts)
    product = random.choice(len(PRODUCTS), len(borrower), p=[product.share for product in PRODUCTS])
    terms = pl.DataFrame(PRODUCTS, orient="row")[product]
    # The next loan starts around the end of this one, and often before it.
    waits = (terms["instalments"] * terms["days_apart"]).to_numpy() * random.uniform(0.5, 1.2, len(borrower))
    waits = np.rint(waits + random.exponential(20, len(borrower))).astype(np.int64)
    waited = np.cumsum(waits) - waits
    age = FIRST_LOAN_MONTH * MONTH + waited - waited[first]
    start_day = lives.first_day[borrower] + age
    stretch = 0.4 * random.standard_normal(len(borrower))
    principal = np.maximum(np.round(lives.income[borrower] * terms["incomes"].to_numpy() * np.exp(stretch), -1), 20)
    cents = np.rint(100 * principal * ((1 + terms["interest"]) / terms["instalments"]).to_numpy())
    usual_lender = random.integers(0, len(LENDERS), len(counts))[borrower]
    strays = random.random(len(borrower)) < 0.35
    loans = terms.select("instalments", "days_apart", risk=pl.col("risk") + 0.5 * pl.Series(stretch)).with_columns(
        borrower=borrower,
        loan=np.arange(len(borrower)) + 1,
        product=product.astype(np.int8),
        lender=np.where(strays, random.integers(0, len(LENDERS), len(borrower)), usual_lender).astype(np.int8),
        start_day=start_day,
        start_date=during(start_day, random),
        principal=principal.astype(np.int64) * MONEY_SCALE,
        due_amount=cents.astype(np.int64) * CENT,
        itemised=random.random(len(borrower)) < 0.2,
    )
    return loans.filter(
        (age < LAST_LOAN_MONTH * MONTH) & (start_day < np.minimum(lives.default_day[borrower], end_day))
    )


def _draw_delays(lives: Lives, shape: Shape, schedule: pl.DataFrame, random: np.random.Generator) -> Ints:
    """Days from each due date to payment. A late month makes the next ones riskier, and less so as it recedes."""
    borrower = schedule["borrower"].to_numpy()
    months = ((schedule["due_date"].to_numpy() - lives.first_day[borrower]) // MONTH).astype(np.int8)
    loan_risk = schedule["risk"].to_numpy()
    delay = np.full(len(borrower), NEVER)
    habit = np.zeros(len(lives.ids))
    for month in range(FIRST_LOAN_MONTH, MONTHS):
        due = np.flatnonzero(months == month)
        payer = borrower[due]
        risk = 0.7 * lives.risk[month, payer] + habit[payer] + loan_risk[due]
        late = random.logistic(size=len(due)) < shape.lateness + risk
        days_late = np.ceil(np.exp(0.9 + 0.3 * risk + 0.8 * random.standard_normal(len(due))))
        days_early = random.poisson(np.exp(0.4 - 0.5 * risk))
        delay[due] = np.where(late, np.minimum(days_late, 80), -np.minimum(days_early, MOST_DAYS_EARLY))
        habit *= 0.5
        habit[payer[late]] += 1.0
    return delay
