"""The blend of boosters and logistic regressions whose scores the network learns.

Outcomes are noisy and few, and a network fitted to them alone mostly learns their noise. These models stand that
noise better, and can score any number of examples for it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xgboost
from scipy.optimize import minimize

from app.kernels import Floats, Ints
from app.models.metrics import log_loss, probability
from app.tasks import Tasks
from training.calibration import Calibration, calibrate
from training.splits import folds

FOLDS = 5
PENALTIES = (1000.0, 300.0, 100.0, 30.0)  # each starts from the one before
BOOSTER = {
    "objective": "binary:logistic",
    "eta": 0.03,
    "max_depth": 4,
    "min_child_weight": 10,
    "subsample": 0.8,
    "colsample_bytree": 0.3,
    "lambda": 5,
    "max_bin": 32,
    "nthread": 1,
}
MOST_TREES = 500
PATIENCE = 50


@dataclass(frozen=True)
class Teacher:
    boosters: list[xgboost.Booster]
    weights: Floats  # of the regression; the last is its intercept
    booster_share: float
    calibration: Calibration
    held_out: Floats  # each sample's calibrated log-odds from models that were not fitted on it

    def log_odds(self, static: Floats) -> Floats:
        boosted = np.mean([each.inplace_predict(static, predict_type="margin") for each in self.boosters], axis=0)
        blend = self.booster_share * boosted + (1 - self.booster_share) * _linear(static, self.weights)
        return self.calibration.apply(blend).astype(np.float32)


class _Examples(NamedTuple):
    static: Floats
    labels: Ints
    signs: Ints
    seed: int


def fit_teacher(static: Floats, labels: Ints, borrowers: Ints, signs: Ints, seed: int, tasks: Tasks) -> Teacher:
    splits = folds(borrowers, labels, FOLDS, seed)
    boosters, paths = zip(*tasks.map(_fit_fold, _Examples(static, labels, signs, seed), splits), strict=True)
    boosted, linear = np.empty(len(labels)), np.empty((len(PENALTIES), len(labels)))
    for (_, held), booster, path in zip(splits, boosters, paths, strict=True):
        boosted[held] = booster.inplace_predict(static[held], predict_type="margin")
        linear[:, held] = [_linear(static[held], weights) for weights in path]
    penalty = int(np.argmin([log_loss(labels, scores) for scores in linear]))
    blends = {share: share * boosted + (1 - share) * linear[penalty] for share in (0.3, 0.5, 0.7, 0.9)}
    share = min(blends, key=lambda share: log_loss(labels, blends[share]))
    calibration = calibrate(blends[share], labels)
    weights = np.mean([path[penalty] for path in paths], axis=0)
    return Teacher(list(boosters), weights, share, calibration, calibration.apply(blends[share]))


def _fit_fold(examples: _Examples, split: tuple[Ints, Ints]) -> tuple[xgboost.Booster, list[Floats]]:
    static, labels, signs, seed = examples
    kept, held = split
    settings = BOOSTER | {"monotone_constraints": tuple(signs.tolist()), "seed": seed % 2**31 + int(held[0])}
    training = xgboost.QuantileDMatrix(static[kept], labels[kept], max_bin=BOOSTER["max_bin"], nthread=1)
    validation = xgboost.QuantileDMatrix(
        static[held], labels[held], ref=training, max_bin=BOOSTER["max_bin"], nthread=1
    )
    booster = xgboost.train(
        settings, training, MOST_TREES, evals=[(validation, "held")], early_stopping_rounds=PATIENCE, verbose_eval=False
    )
    return booster, _regressions(static[kept], labels[kept], signs)


def _linear(static: Floats, weights: Floats) -> Floats:
    return np.asarray(np.einsum("ij,j->i", static, weights[:-1].astype(np.float32)) + weights[-1])


def _regressions(static: Floats, labels: Ints, signs: Ints) -> list[Floats]:
    """A ridge logistic regression for each penalty, with weights of the given signs."""

    def loss(weights: Floats, penalty: float) -> tuple[float, Floats]:
        fitted = _linear(static, weights).astype(np.float64)
        errors = (probability(fitted) - labels).astype(np.float32)
        total = (np.logaddexp(0.0, fitted) - labels * fitted).sum() + penalty * (weights[:-1] ** 2).sum() / 2
        slopes = np.append(np.einsum("ij,i->j", static, errors) + penalty * weights[:-1], errors.sum())
        return total / len(labels), slopes / len(labels)

    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in (*signs, 0)]
    weights = np.append(np.zeros(static.shape[1]), np.log((labels.sum() + 1) / (len(labels) - labels.sum() + 1)))
    path = []
    for penalty in PENALTIES:
        options = {"maxiter": 60, "ftol": 1e-6}
        weights = minimize(loss, weights, (penalty,), "L-BFGS-B", jac=True, bounds=bounds, options=options).x
        path.append(weights)
    return path
