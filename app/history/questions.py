"""Score requests as QUESTION records."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from app.history.packed import Histories
from app.history.records import MONEY_SCALE, NAMELESS_LOAN, NEW_LOAN, NO_DAY, NO_KEY, NO_LOAN, QUESTION
from app.history.words import word_code
from app.kernels import Ints, Records


def question(
    histories: Histories,
    borrower: int,
    as_of: int,
    *,
    loan_id: str | None = None,
    product: str | None = None,
    lender: str | None = None,
    principal: float | None = None,
    due_day: int | None = None,
    due_amount: float | None = None,
) -> tuple[Any, ...]:
    """One record, for `np.array(records, QUESTION)`. Words are plain, and amounts in the lender's currency."""
    loan = NO_LOAN
    if loan_id is not None:
        loan_ids = histories.loan_ids(borrower)
        loan = loan_ids.index(loan_id) if loan_id in loan_ids else NEW_LOAN
    elif due_day is not None and histories.loan_ids(borrower)[0] is None:
        loan = NAMELESS_LOAN
    return (
        as_of,
        math.nan if principal is None else principal,
        math.nan if due_amount is None else due_amount,
        loan,
        NO_DAY if due_day is None else due_day,
        word_code(product),
        word_code(lender),
        borrower,
        NO_KEY,
    )


def questions_of(outcomes: pl.DataFrame, borrowers: Sequence[int] | Ints, histories: Histories) -> Records:
    """From checked rows that are shaped like `outcomes`, and each one's index into the histories."""
    rows = outcomes.select("as_of", "loan_id", "product", "lender", "principal", "due_date", "due_amount").iter_rows()
    records = (
        question(
            histories,
            borrower,
            as_of,
            loan_id=loan_id,
            product=product,
            lender=lender,
            principal=None if principal is None else principal / MONEY_SCALE,
            due_day=due_day,
            due_amount=None if due_amount is None else due_amount / MONEY_SCALE,
        )
        for borrower, (as_of, loan_id, product, lender, principal, due_day, due_amount) in zip(
            borrowers, rows, strict=True
        )
    )
    return np.fromiter(records, QUESTION, len(outcomes))


def open_questions(borrowers: Ints, as_of: Any) -> Records:
    """Questions that name no repayment, at one instant or at one each."""
    questions = np.full(len(borrowers), np.array(question(_NO_HISTORIES, 0, 0), QUESTION))
    questions["borrower"], questions["as_of"] = borrowers, as_of
    return questions


_NO_HISTORIES = Histories.of([])
