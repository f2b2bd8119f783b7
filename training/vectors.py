"""The made-up borrowers of a bundle's test vectors: simulated histories, worded like the real portfolio."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from app.history.book import Book
from app.history.moments import Moments
from app.history.policy import Policy
from app.history.questions import open_questions
from app.history.recall import recall
from app.history.records import OPEN
from app.kernels import Floats, Ints
from training.simulation import LENDER, simulate

BORROWERS = 16
_LEAST_CASES = 20  # a rarer word could point at one borrower


def made_up_moments(real: Moments, policy: Policy) -> Moments:
    """Only common words and rounded quantiles come from `real`, each drawn apart from all the others."""
    random = np.random.default_rng(0)
    real = real.take(np.unique(real.asked["borrower"], return_index=True)[1])  # so that cases are borrowers
    rows, simulated_policy = simulate(BORROWERS, shape=replace(LENDER, inquiries=1.0, lateness=-1.5))
    histories = Book.from_rows(rows, simulated_policy).histories
    starts = rows["repayments"].group_by("borrower_id").agg(pl.col("start_date").max()).sort("borrower_id")
    as_of = starts["start_date"].to_numpy().copy()
    as_of[0] = 0  # before the borrower had any history
    moments = recall(histories, open_questions(np.arange(BORROWERS), as_of), policy)

    for field in ("product", "lender"):
        for records in (moments.asked, moments.instalments):
            records[field] = _reworded(records[field], np.concatenate([real.instalments[field], real.asked[field]]))
    kinds = moments.inquiries["institution_type"]
    moments.inquiries["institution_type"] = _reworded(kinds, real.inquiries["institution_type"])
    settled = np.flatnonzero(moments.instalments["state"] != OPEN)
    for column in range(len(policy.indicators)):
        if len(numbers := _typical_numbers(real.indicator_numbers[:, column])):
            moments.indicator_numbers[settled, column] = random.choice(numbers, len(settled))
        elif len(words := _common_codes(real.indicator_words[:, column])):
            moments.indicator_words[settled, column] = random.choice(words, len(settled))
    choices = {name: _typical_cells([row.get(name) for row in real.background]) for name in policy.background}
    background = [
        {name: cells[random.integers(len(cells))] for name, cells in choices.items() if cells and borrower}
        for borrower in range(BORROWERS)
    ]
    return replace(moments, background=background)


def _common_codes(codes: Ints) -> Ints:
    distinct, counts = np.unique(codes[codes != 0], return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")][: np.sum(counts >= _LEAST_CASES)]


def _reworded(simulated: Ints, real: Ints) -> Ints:
    common = _common_codes(real)
    if not len(common):
        return simulated
    return np.where(simulated == 0, 0, common[np.unique(simulated, return_inverse=True)[1] % len(common)])


def _typical_numbers(numbers: Floats) -> list[float]:
    known = numbers[np.isfinite(numbers)]
    return [float(f"{number:.2g}") for number in np.quantile(known, [0.1, 0.3, 0.5, 0.7, 0.9])] if len(known) else []


def _typical_cells(cells: Sequence[str | None]) -> list[str]:
    texts = pl.Series("text", cells, pl.String).drop_nulls()
    numbers = _typical_numbers(texts.cast(pl.Float64, strict=False).to_numpy())
    common = texts.value_counts().filter(pl.col("count") >= _LEAST_CASES)["text"]
    return [str(number) for number in numbers] or sorted(common)
