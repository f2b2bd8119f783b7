"""Whether a difference is more than sampling noise. Alarms are many and monthly, so each asks for strong evidence."""

import math
from statistics import NormalDist

import numpy as np

from app.kernels import Floats, Ints

FALSE_ALARM = 0.0002  # for one kind of check of one model in one month
SIGMAS = NormalDist().inv_cdf(1 - FALSE_ALARM / 2)
MATERIAL = 1.4  # the least factor in odds that is worth an alarm
SLACK = 1.1  # no model is calibrated more finely than this, so a test grants it
MATERIAL_PSI, SLACK_PSI = 0.25, 0.1  # the same two, at the customary marks


def psi(expected: Floats, actual: Floats) -> float:
    """The population stability index of two sets of counts. A bin that only one of them fills counts half a case in
    the other, which keeps it finite."""
    used = (expected > 0) | (actual > 0)
    before, after = (np.maximum(counts[used], 0.5) / counts.sum() for counts in (expected, actual))
    return float(((after - before) * np.log(after / before)).sum())


def has_moved(expected: Floats, actual: Floats, checks: int = 1) -> bool:
    """Whether the index is high enough to matter, and above the slack by more than noise could make it."""
    index = psi(expected, actual)
    if index < MATERIAL_PSI or not differ(expected, actual, checks):
        return False
    # Between samples of one population, the index is a chi-square variable times this scale.
    scale = 1 / expected.sum() + 1 / actual.sum()
    return bool(index >= SLACK_PSI + scale * _most_by_chance(expected, actual, checks))


def differ(expected: Floats, actual: Floats, checks: int = 1) -> bool:
    """A likelihood-ratio test of two sets of counts, as one of `checks` that share the chance of a false alarm."""
    table = np.array([expected, actual], np.float64)
    statistic = _likelihood_ratio(table, np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum())
    return statistic > _most_by_chance(expected, actual, checks)


def rate_is_off(bad: int, known: int, predicted: float) -> bool:
    """Whether the odds of a bad outcome are off by a factor that matters, and surely by more than the slack."""

    nearest = _nearest(bad / known, predicted, SLACK)
    surprise = _likelihood_ratio(np.array([bad, known - bad]), known * np.array([nearest, 1 - nearest]))
    return odds_apart(bad / known, predicted, MATERIAL) and surprise > SIGMAS**2


def means_differ(first: Floats, second: Floats) -> bool:
    """The same, for the means of two samples of probabilities."""
    before, after = float(first.mean()), float(second.mean())
    noise = SIGMAS * np.concatenate([first, second]).std() * math.sqrt(1 / len(first) + 1 / len(second))
    return odds_apart(after, before, MATERIAL) and bool(abs(after - _nearest(after, before, SLACK)) > noise)


def odds_apart(rate: float, other: float, factor: float) -> bool:
    return _nearest(rate, other, factor) != rate


def auc_influence(labels: Ints, scores: Floats) -> Floats:
    """How much each sample moves the AUC, by DeLong's method. Over independent units, squares add to its variance."""
    influence = np.zeros(len(labels))
    for label, sign in ((1, 1), (0, -1)):
        own, others = scores[labels == label], np.sort(scores[labels != label])
        below = (np.searchsorted(others, own) + np.searchsorted(others, own, "right")) / (2 * len(others))
        influence[labels == label] = sign * (below - below.mean()) / len(own)
    return influence


def _nearest(rate: float, other: float, factor: float) -> float:
    """The nearest to `rate` whose odds are within the factor of the other's."""
    low, high = (other * by / (1 - other + other * by) for by in (1 / factor, factor))
    return min(max(rate, low), high)


def _most_by_chance(expected: Floats, actual: Floats, checks: int) -> float:
    """The chi-square quantile, by Wilson and Hilferty's approximation."""
    freedom = max(int(np.count_nonzero(expected + actual)) - 1, 1)
    sigmas, variance = NormalDist().inv_cdf(1 - FALSE_ALARM / checks), 2 / (9 * freedom)
    return freedom * (1 - variance + sigmas * math.sqrt(variance)) ** 3


def _likelihood_ratio(observed: Floats, expected: Floats) -> float:
    seen = observed > 0
    return float(2 * (observed[seen] * np.log(observed[seen] / np.maximum(expected[seen], 1e-12))).sum())
