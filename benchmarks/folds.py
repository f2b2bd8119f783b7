"""Folds by borrower, and how sure we can be that one model beats another on them."""

import numpy as np
from scipy.stats import rankdata

from app.kernels import Floats, Ints
from app.models.metrics import auc

Splits = list[tuple[Ints, Ints]]


def folds(borrowers: Ints, seed: int = 0, count: int = 5) -> Splits:
    """The training and test samples of each fold. A borrower's samples are all on one side."""
    distinct, owner = np.unique(borrowers, return_inverse=True)
    fold = (np.random.default_rng(seed).permutation(len(distinct)) % count)[owner]
    return [(np.flatnonzero(fold != index), np.flatnonzero(fold == index)) for index in range(count)]


def mean_auc(labels: Ints, scores: Floats, splits: Splits) -> float:
    """`scores` holds each sample's score from the fold that tested it."""
    return float(np.mean([auc(labels[test], scores[test]) for _, test in splits]))


def paired_interval(
    labels: Ints, ours: Floats, theirs: Floats, borrowers: Ints, splits: Splits
) -> tuple[float, float, float]:
    """The difference in mean AUC and its 95% interval, by DeLong's method with a borrower's samples as one cluster."""
    variance = 0.0
    for _, test in splits:
        influence = _influence(labels[test], ours[test]) - _influence(labels[test], theirs[test])
        variance += float(np.sum(np.bincount(borrowers[test], influence) ** 2))
    difference = mean_auc(labels, ours, splits) - mean_auc(labels, theirs, splits)
    margin = 1.96 * variance**0.5 / len(splits)
    return difference, difference - margin, difference + margin


def _influence(labels: Ints, scores: Floats) -> Floats:
    """How far each sample moves the AUC."""
    ranks, area = rankdata(scores), auc(labels, scores)
    influence = np.empty(len(labels))
    for label in (0, 1):
        side = labels == label
        others_below = (ranks[side] - rankdata(scores[side])) / (~side).sum()
        influence[side] = ((others_below if label else 1 - others_below) - area) / side.sum()
    return influence
