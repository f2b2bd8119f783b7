"""How a model treats the groups of a column that is kept for audit only."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from app.history.records import UNKNOWN
from app.kernels import Floats, Ints
from app.models.metrics import auc, calibration_error

APPROVED_PERCENT = 80  # groups are compared at the cut-off that approves this much of the portfolio
LOW_RATIO = 0.8  # the four-fifths rule of thumb
LEAST_SAMPLES = 30  # a smaller group's approval rate is too noisy to compare, or to be compared with
LEAST_NAMED = 10  # a rarer word could point at one borrower
MOST_GROUPS = 12
NUMBER_BANDS = 4


class Groups(NamedTuple):
    names: list[str]
    members: Ints  # each sample's index into the names


class Treatment(NamedTuple):
    """One group's figures. Those that its samples do not define are NaN."""

    group: str
    samples: int
    approval_rate: float
    approval_ratio: float  # to the most approved group's rate
    known: int  # samples whose outcome is known; the figures below are of those
    bad: int
    predicted: float  # the mean probability
    auc: float
    calibration_error: float

    @property
    def disadvantaged(self) -> bool:
        return self.approval_ratio < LOW_RATIO


def groups_of(values: Sequence[str | None]) -> Groups:
    """The commonest words, or bands of a number with many values, such as age."""
    words = pl.Series(values, dtype=pl.String).str.strip_chars().str.to_lowercase()
    numbers = words.cast(pl.Float64, strict=False)
    if numbers.null_count() == words.null_count() and numbers.n_unique() > MOST_GROUPS:
        edges = np.unique(np.nanquantile(numbers.to_numpy(), np.arange(1, NUMBER_BANDS) / NUMBER_BANDS, method="lower"))
        texts = [f"{edge:,.10g}" for edge in edges]
        between = [f"over {low}, up to {high}" for low, high in pairwise(texts)]
        names = [f"up to {texts[0]}", *between, f"over {texts[-1]}"]
        members = np.searchsorted(edges, numbers.to_numpy())
    else:
        counts = words.drop_nulls().rename("word").value_counts().sort("count", "word", descending=[True, False])
        names = sorted(counts.filter(pl.col("count") >= LEAST_NAMED)["word"][:MOST_GROUPS])
        members = words.replace_strict(names, range(len(names)), default=len(names), return_dtype=pl.Int64).to_numpy()
        names.append("(any other)")
    return Groups([*names, "(not given)"], np.where(words.is_null().to_numpy(), len(names), members))


def treatments(groups: Groups, probabilities: Floats, labels: Ints, cut_off: float) -> list[Treatment]:
    """For each group that has samples. A probability up to `cut_off` is an approval; a label may be UNKNOWN."""
    sizes = np.bincount(groups.members, minlength=len(groups.names))
    rates = np.bincount(groups.members, probabilities <= cut_off, len(sizes)) / np.maximum(sizes, 1)
    best = rates[sizes >= LEAST_SAMPLES].max(initial=0)
    found = []
    for group in np.flatnonzero(sizes):
        known = (groups.members == group) & (labels != UNKNOWN)
        outcomes, scores = labels[known], probabilities[known]
        found.append(
            Treatment(
                group=groups.names[group],
                samples=int(sizes[group]),
                approval_rate=float(rates[group]),
                approval_ratio=float(rates[group] / best) if best and sizes[group] >= LEAST_SAMPLES else math.nan,
                known=len(outcomes),
                bad=int(outcomes.sum()),
                predicted=float(scores.mean()) if len(scores) else math.nan,
                auc=auc(outcomes, scores),
                calibration_error=calibration_error(outcomes, scores),
            )
        )
    return found
