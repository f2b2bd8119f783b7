"""Figures with 95% intervals. The bootstrap draws borrowers, since one borrower's samples are not independent."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app.kernels import Floats, Ints
from app.models.metrics import auc_of_tally

DRAWS = 500

Figure = Callable[[Floats], float]  # of the samples, given how many times each one counts


class Estimate(NamedTuple):
    value: float  # NaN where the samples do not define it
    low: float
    high: float


def estimate(figure: Figure, borrowers: Ints, seed: int) -> Estimate:
    value = figure(np.ones(len(borrowers)))
    if math.isnan(value):
        return Estimate(value, value, value)
    distinct, owner = np.unique(borrowers, return_inverse=True)
    random = np.random.default_rng(seed)
    draws = (random.integers(0, len(distinct), len(distinct)) for _ in range(DRAWS))
    redrawn = [figure(np.bincount(draw, minlength=len(distinct)).astype(np.float64)[owner]) for draw in draws]
    low, high = np.nanquantile(redrawn, [0.025, 0.975])
    return Estimate(value, float(low), float(high))


def of_ranking(of_tally: Callable[[Floats, Floats], float], labels: Ints, scores: Floats) -> Figure:
    """AUC or KS, with the scores sorted once for all draws."""
    distinct, rank = np.unique(scores, return_inverse=True)
    cell = rank + len(distinct) * (labels == 0)
    return lambda weights: of_tally(*np.bincount(cell, weights, 2 * len(distinct)).reshape(2, -1))


def mean_of(values: Floats, among: Floats | float = 1.0) -> Figure:
    def mean(weights: Floats) -> float:
        counted = weights * among
        return float((counted * values).sum() / counted.sum()) if counted.any() else math.nan

    return mean


def auc_gain(labels: Ints, scores: Floats, baseline: Floats, borrowers: Ints, seed: int) -> Estimate:
    """How much higher the scores' AUC is than the baseline's, paired on the same borrowers."""
    ours, theirs = (of_ranking(auc_of_tally, labels, ranking) for ranking in (scores, baseline))
    return estimate(lambda weights: ours(weights) - theirs(weights), borrowers, seed)
