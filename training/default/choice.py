"""Chooses patterns that say something new. Those with the highest chi-square are mostly one fact many times over."""

import numpy as np

from app.kernels import Floats, Ints
from app.models.metrics import probability

MOST_PATTERNS = 24
FEWEST_PATTERNS = 4
_SHRINKAGE = 2.0  # added to each pattern's information, so that a handful of borrowers cannot make it win


def choose(matches: Floats, labels: Ints, log_odds: Floats) -> Ints:
    """Forward selection by the score test, starting from the log-odds of a model without patterns."""
    risk = probability(log_odds)
    weight = np.sqrt(risk * (1 - risk)).astype(np.float32)
    residual = ((labels - risk) / weight).astype(np.float32)
    candidates = matches * weight[:, None]
    information, score = np.einsum("ij,ij->j", candidates, candidates), residual @ candidates
    # What the best of this many useless patterns would score by chance.
    chance = 2 * np.log(max(matches.shape[1], 2))
    basis: list[Floats] = []
    chosen: list[int] = []

    def account_for(column: Floats) -> None:
        for known in basis:
            column = column - (known @ column) * known
        basis.append(column / max(float(np.linalg.norm(column)), 1e-3))
        overlap = basis[-1] @ candidates
        information[:] -= overlap**2
        score[:] -= (basis[-1] @ residual) * overlap

    account_for(weight)
    account_for((weight * log_odds).astype(np.float32))
    while len(chosen) < min(MOST_PATTERNS, matches.shape[1]):
        gain = np.where(information > 0.05, score**2 / (np.abs(information) + _SHRINKAGE), -1)
        best = int(gain.argmax())
        if gain[best] < (0 if len(chosen) < FEWEST_PATTERNS else chance / 2):
            break
        chosen.append(best)
        account_for(candidates[:, best])
        information[best] = 0
    return np.array(chosen, np.int64)
