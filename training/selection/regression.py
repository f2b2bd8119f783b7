"""Logistic regression on weights of evidence, and the ranking of features by their influence in it."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.special import expit, logit

from app.kernels import Floats, Ints

_CHUNK = 8_192


def fit_logistic(woe: Floats, labels: Ints, ridge: float, start: Floats, rounds: int = 25) -> tuple[float, Floats]:
    """The intercept and weights, by Newton's method from `start`. `woe` has a row for each feature.

    No weight is negative: that would give a riskier bin more points, and mostly fits noise among similar features.
    """
    intercept, weights = float(logit(labels.mean())), start
    if not len(woe):
        return intercept, weights

    def loss(intercept: float, weights: Floats) -> tuple[float, Floats]:
        odds = intercept + (weights.astype(np.float32) @ woe).astype(np.float64)
        return float(np.logaddexp(0, odds).sum() - odds @ labels + ridge * weights @ weights / 2), expit(odds)

    least, risk = loss(intercept, weights)
    for _ in range(rounds):
        shift, target = _newton_step(woe, labels - risk, risk * (1 - risk), weights, ridge)
        for share in 0.5 ** np.arange(10):
            tried = intercept + share * shift, weights + share * (target - weights)
            tried_loss, tried_risk = loss(*tried)
            if tried_loss < least:
                break
        else:
            break
        gain, least, risk, (intercept, weights) = least - tried_loss, tried_loss, tried_risk, tried
        if gain < 1e-3:
            break
    return float(intercept), weights


def _newton_step(woe: Floats, errors: Floats, variances: Floats, weights: Floats, ridge: float) -> tuple[float, Floats]:
    means = woe @ (variances / variances.sum()).astype(np.float32)
    curvature, slope = np.zeros((len(woe), len(woe))), np.zeros(len(woe))
    for start in range(0, len(errors), _CHUNK):
        rows = slice(start, start + _CHUNK)
        centred = woe[:, rows] - means[:, None]
        slope += centred @ errors[rows].astype(np.float32)
        centred *= np.sqrt(variances[rows]).astype(np.float32)
        curvature += centred @ centred.T
    # The second term keeps the matrix positive definite despite float32 sums. It damps the step, not the optimum.
    curvature[np.diag_indices(len(woe))] += ridge + 1e-4 * curvature.diagonal()
    root = cholesky(curvature)
    aim = solve_triangular(root, curvature @ weights + slope - ridge * weights, trans="T")
    target = nnls(root, aim, maxiter=30 * len(woe))[0]
    return float(errors.sum() / variances.sum() - means @ (target - weights)), target


def rank_by_influence(woe: Floats, labels: Ints, ridge: float, size: int) -> Ints:
    """Refit and drop the least influential until `size` are left. The longer a feature lasts, the earlier it ranks.

    Features without weight keep their given order.
    """
    ranking, spreads = np.arange(len(woe)), np.array([row.std() for row in woe])
    weights: Floats = np.zeros(len(woe))
    while count := len(weights):
        weights = fit_logistic(woe[ranking[:count]], labels, ridge, weights, rounds=2)[1]
        order = np.argsort(-weights * spreads[ranking[:count]], kind="stable")
        ranking[:count] = ranking[order]
        if count <= size:
            break
        weights = weights[order[: max(size, min(count * 3 // 4, int(np.count_nonzero(weights))))]]
    return ranking
