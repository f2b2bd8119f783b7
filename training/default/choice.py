"""Chooses patterns that each say something new. The best by chi-square are mostly one fact many times over."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from threadpoolctl import threadpool_limits

from app.kernels import Floats, Ints
from app.models.default_inputs import PatternSet
from app.models.metrics import probability
from training.fitting import Samples

LEADING = 3  # patterns that are taken for their own strength
FURTHER = 24  # the most that are taken for what they add to the aggregates
_ITEM_COST = 4.0  # in chi-square: long patterns are so many that one of them fits by luck
_SHRINKAGE = 2.0  # added to each pattern's information, so that a handful of borrowers cannot make it win


def choose(patterns: PatternSet, samples: Samples, log_odds: Floats) -> Ints:
    """The numbers of the chosen patterns. `log_odds` come from a model of these samples that has no patterns."""
    matches = patterns.values(samples.moments)
    costs = _ITEM_COST * np.array([sum(map(len, pattern)) for pattern in patterns.spec.patterns])
    flat = np.full(len(samples), log_odds.mean())
    # About what the best of so many useless patterns scores, given how much they overlap.
    chance = np.log(max(matches.shape[1], 2))
    with threadpool_limits(1):
        chosen = [pattern for pattern, _ in islice(_forward(matches, costs, samples, flat), LEADING)]
        for pattern, evidence in islice(_forward(matches, costs, samples, log_odds), FURTHER):
            if evidence < chance:
                break
            chosen.append(pattern)
    return np.unique(np.array(chosen, np.int64))


def _forward(matches: Floats, costs: Floats, samples: Samples, log_odds: Floats) -> Iterator[tuple[int, float]]:
    """Forward selection by the score test. Gives each pattern with its chi-square, a borrower counting as one case."""
    risk = probability(log_odds)
    weight = np.sqrt(risk * (1 - risk)).astype(np.float32)
    residual = ((samples.labels - risk) / weight).astype(np.float32)
    information, score = np.stack((weight, residual)) * weight @ matches
    basis: list[Floats] = []

    def account_for(column: Floats) -> Floats:
        """Take what the column adds out of every pattern, and return it."""
        for known in basis:
            column = column - (known @ column) * known
        column = column / max(float(np.linalg.norm(column)), 1e-2)
        overlap = (column * weight) @ matches
        information[:] -= overlap**2
        score[:] -= (column @ residual) * overlap
        basis.append(column)
        return column

    account_for(weight)
    account_for((weight * (log_odds - log_odds.mean())).astype(np.float32))
    while (fresh := information > 0.05).any():
        best = int(np.where(fresh, score**2 / (np.abs(information) + _SHRINKAGE) - costs, -np.inf).argmax())
        by_borrower = np.bincount(samples.borrowers, account_for(matches[:, best] * weight) * residual)
        information[best] = 0
        yield best, by_borrower.sum() ** 2 / (by_borrower @ by_borrower)
