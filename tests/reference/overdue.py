"""Slow, obvious twins of the kernels behind the overdue model's inputs, and histories to compare them on."""

import math
from datetime import date, timedelta

import numpy as np
from hypothesis import strategies as st

from app.features.sequence import STEPS
from app.history.book import Book
from app.history.policy import Policy
from app.history.questions import question
from app.history.recall import recall
from app.history.records import NO_DAY, QUESTION
from app.models.overdue_inputs import SUMMARIES, Reading
from tests.lending import checked, instant

USUAL = Policy()


def asked(rows, as_of, policy=USUAL, **terms):
    """Every borrower in these rows at one moment, and the portfolio's words."""
    histories = (book := Book.from_rows(checked(rows), policy)).histories
    questions = [question(histories, at, instant(as_of), **terms) for at in range(len(book.borrower_ids))]
    return recall(histories, np.array(questions, QUESTION), policy), histories.words()


@st.composite
def repayments(draw):
    """Up to 20 instalments of three loans of two borrowers, due in 2025."""
    rows = [("borrowers", {"borrower_id": "B3"})]
    for number in range(draw(st.integers(0, 20))):
        due = date(2025, 1, 1) + timedelta(draw(st.integers(0, 364)))
        delay = draw(st.none() | st.integers(-20, 40))
        row = {
            "borrower_id": draw(st.sampled_from(["B1", "B1", "B1", "B1", "B2"])),
            "loan_id": draw(st.sampled_from("ABC")),
            "instalment": str(number),
            "start_date": draw(st.sampled_from([None, "2024-12-01"])),
            "due_date": due,
            "due_amount": draw(st.sampled_from([None, 10, 100])),
            "principal": draw(st.sampled_from([None, 0, 500])),
            "paid_date": None if delay is None else due + timedelta(delay),
        }
        rows.append(("repayments", row))
    return rows


def window(instalments, today):
    """The fixed fields of each step, the latest first."""

    def share(amount, base):
        return np.clip(amount / base, -2, 2) if base > 0 else math.nan

    steps, previous = [], {}
    for row in instalments[instalments["step"]]:
        due, paid, principal = row["due_amount"], row["paid_amount"], row["principal"]
        before, previous[row["loan"]] = previous.get(row["loan"], math.nan), due
        term = math.nan if row["start_day"] == NO_DAY else row["due_day"] - row["start_day"]
        conduct = [row["overdue"] == 1, row["days_overdue"], row["days_early"], today - row["due_day"], term]
        amounts = [due, paid, principal, share(due, principal), principal - due, share(paid, due), share(paid, before)]
        steps.append([*conduct, *amounts, due - before + paid])
    return steps[::-1][:STEPS]


def scaled(value, scale):
    if scale.reading == Reading.MISSING:
        value = math.isnan(value)
    elif math.isnan(value):
        return math.nan
    elif scale.reading == Reading.WORD:
        value = value == scale.word
    elif scale.reading == Reading.LOG:
        value = np.sign(value) * math.log1p(abs(value))
    return (np.clip(float(value), scale.low, scale.high) - scale.centre) / scale.spread


def summary(values, name):
    """`values` has the latest step first."""
    back = np.flatnonzero(~np.isnan(values))
    present = values[back]
    if not len(present):
        return math.nan
    return {
        "latest": present[0],
        "recent mean": np.average(present, weights=0.5**back),
        "longer mean": np.average(present, weights=0.5 ** (back / 4)),
        "mean": present.mean(),
        "least": present.min(),
        "most": present.max(),
        "spread": present.std(),
    }[name]


def encoded(row, steps, scales):
    """One row's steps, oldest first, and its static numbers before the selected features."""
    channels = np.array([[scaled(step[scale.source], scale) for scale in scales.channels] for step in steps])
    channels = channels.reshape(len(steps), len(scales.channels))
    static = [scaled(row[scale.source], scale) for scale in scales.context]
    for scale in scales.summaries:
        channel, name = divmod(scale.source, len(SUMMARIES))
        static.append(scaled(summary(channels[:, channel], SUMMARIES[name]), scale))
    return np.nan_to_num(channels[::-1]), np.nan_to_num(static)
