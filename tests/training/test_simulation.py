from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from app.history.book import Book
from app.history.calendar import day_number
from app.history.rows import TABLES
from training.samples import samples_for
from training.simulation import FIRST_PAPER, LENDER, SECOND_PAPER, simulate
from training.simulation.lives import DAY


def test_the_seed_decides_every_row():
    first, again, other = (simulate(300, seed)[0] for seed in (0, 0, 1))
    assert all(first[name].equals(again[name]) for name in first)
    assert not first["repayments"].equals(other["repayments"])


@pytest.mark.parametrize("shape", [LENDER, FIRST_PAPER, SECOND_PAPER])
@pytest.mark.parametrize("borrowers", [1, 200])
def test_the_ledger_takes_the_rows_and_none_is_from_after_the_end(shape, borrowers):
    end = date(2031, 3, 1)
    rows, policy = simulate(borrowers, shape=shape, end=end)
    assert len(Book.from_rows(rows, policy).borrower_ids) == borrowers
    for name, table in rows.items():
        assert dict(table.schema) == TABLES[name].schema
        for column in {"start_date", "paid_date", "date", "as_of"} & set(table.columns):
            assert (table[column].drop_nulls() < day_number(end) * DAY).all()


def test_a_lender_has_part_payments_write_offs_open_loans_and_eight_kinds_of_institution():
    rows, _ = simulate(500)
    repayments = rows["repayments"]
    assert (repayments["paid_amount"] < repayments["due_amount"]).any()
    assert set(rows["payments"]["kind"]) == {"payment", "write_off"}
    assert (repayments["due_date"] > day_number(date(2026, 1, 1))).any()
    assert (repayments["product"].n_unique(), repayments["lender"].n_unique()) == (6, 5)
    assert rows["inquiries"]["institution_type"].n_unique() == 8


def test_the_papers_shapes_have_their_sizes_and_bad_rates():
    first, _ = simulate(10_000, shape=FIRST_PAPER)
    second, _ = simulate(13_000, shape=SECOND_PAPER)
    assert len(first["repayments"]) / 10_000 == pytest.approx(1_048_575 / 85_236, rel=0.03)
    assert first["outcomes"]["overdue"].mean() == pytest.approx(0.183, abs=0.015)
    assert second["outcomes"]["defaulted"].mean() == pytest.approx(0.2, abs=0.015)


def test_stated_outcomes_are_what_the_ledger_shows():
    rows, policy = simulate(400, shape=FIRST_PAPER)
    paid = pl.concat([rows["repayments"], rows["payments"].filter(kind="payment")], how="diagonal")
    instalments = paid.group_by("loan_id", "instalment").agg(
        pl.col("due_date", "due_amount", "paid_date").max(), paid=pl.col("paid_amount").sum() + pl.col("amount").sum()
    )
    on_time = (pl.col("paid") == pl.col("due_amount")) & (pl.col("paid_date") // DAY <= pl.col("due_date"))
    outcomes = rows["outcomes"].join(instalments.with_columns(on_time=on_time), on=("loan_id", "due_date"))
    assert len(outcomes) == len(rows["outcomes"])
    assert (outcomes["overdue"] != outcomes["on_time"]).all()
    stated, _ = samples_for(Book.from_rows(rows, policy), "overdue", seed=0)
    assert (stated.moments.asked["instalment"] >= 0).all()


def test_inquiry_density_can_be_set():
    thin, dense = (len(simulate(500, shape=replace(LENDER, inquiries=rate))[0]["inquiries"]) for rate in (1, 8))
    assert dense > 5 * thin


def test_the_order_of_inquiries_matters_beyond_their_counts():
    rows, _ = simulate(20_000, shape=replace(SECOND_PAPER, inquiries=0.05))
    first = lambda kind: pl.col("date").filter(pl.col("institution_type") == kind).min()  # noqa: E731
    both = rows["inquiries"].group_by("borrower_id").agg(bank_first=first("local bank") < first("p2p")).drop_nulls()
    rates = dict(both.join(rows["outcomes"], on="borrower_id").group_by("bank_first").agg(pl.mean("defaulted")).rows())
    assert rates[True] > 1.5 * rates[False]


def test_a_shift_makes_later_repayments_worse_and_leaves_earlier_ones():
    def late_rates(shift_from):
        paid = simulate(5_000, shift_from=shift_from)[0]["repayments"].drop_nulls("paid_date")
        late, due = (paid["paid_date"] // DAY > paid["due_date"]).to_numpy(), paid["due_date"].to_numpy()
        shift = day_number(date(2025, 1, 1))
        return np.array([late[due < shift - 90].mean(), late[due > shift + 30].mean()])

    before, after = late_rates(date(2025, 1, 1)) / late_rates(None)
    assert before == pytest.approx(1, abs=0.1)
    assert after > 1.5
