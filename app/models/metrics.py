"""How well scores rank and how true probabilities are. Label 1 is the bad outcome; an undefined figure is NaN."""

import math

import numpy as np

from app.kernels import Floats, Ints


def probability(log_odds: Floats) -> Floats:
    chance: Floats = np.exp(-np.logaddexp(0.0, -np.asarray(log_odds, np.float64)))
    return chance


def tally(labels: Ints, scores: Floats) -> tuple[Floats, Floats, Floats]:
    """The distinct scores from the lowest, and how many bad and good outcomes each has."""
    distinct, rank = np.unique(scores, return_inverse=True)
    bad = np.bincount(rank, labels, len(distinct)).astype(np.float64)
    return distinct, bad, np.bincount(rank, minlength=len(distinct)) - bad


def auc_of_tally(bad: Floats, good: Floats) -> float:
    pairs = bad.sum() * good.sum()
    return float((bad * (np.cumsum(good) - good / 2)).sum() / pairs) if pairs else math.nan


def ks_of_tally(bad: Floats, good: Floats) -> float:
    if not (bad.sum() and good.sum()):
        return math.nan
    return float(np.abs(np.cumsum(good) / good.sum() - np.cumsum(bad) / bad.sum()).max())


def auc(labels: Ints, scores: Floats) -> float:
    """The chance that a bad outcome scores above a good one. A tie counts half."""
    return auc_of_tally(*tally(labels, scores)[1:])


def ks(labels: Ints, scores: Floats) -> float:
    """The widest gap, over all cut-offs, between the shares of good and of bad outcomes below it."""
    return ks_of_tally(*tally(labels, scores)[1:])


def brier(labels: Ints, probabilities: Floats) -> float:
    return float(np.mean((probabilities - labels) ** 2)) if len(labels) else math.nan


def log_loss(labels: Ints, log_odds: Floats) -> float:
    return float(np.mean(np.logaddexp(0.0, log_odds) - labels * log_odds)) if len(labels) else math.nan


def risk_bands(labels: Ints, probabilities: Floats, count: int = 10) -> tuple[Ints, Floats, Floats]:
    """Bands of about equal size from the safest: each one's size, mean probability and bad rate. Ties share a band."""
    edges = np.quantile(probabilities, np.arange(1, count) / count)
    band = np.unique(np.searchsorted(edges, probabilities), return_inverse=True)[1]
    sizes = np.bincount(band)
    return sizes, np.bincount(band, probabilities) / sizes, np.bincount(band, labels) / sizes


def calibration_error(labels: Ints, probabilities: Floats) -> float:
    """The mean gap between predicted and actual bad rates, over ten bands of risk."""
    if not len(labels):
        return math.nan
    sizes, predicted, actual = risk_bands(labels, probabilities)
    return float(np.average(np.abs(predicted - actual), weights=sizes))
