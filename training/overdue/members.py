"""The two kinds of model in the teacher. Both keep to given signs, so that paying later never lowers a score."""

from typing import NamedTuple

import numpy as np
import xgboost
from scipy.optimize import minimize

from app.kernels import Flags, Floats, Ints
from app.models.metrics import probability

BINS = 32
EDGE_ROWS = 10_000
BOOSTER = {
    "objective": "binary:logistic",
    "max_depth": 4,
    "min_child_weight": 10,
    "subsample": 0.8,
    "colsample_bytree": 0.3,
    "lambda": 5,
    "max_bin": BINS,
    "nthread": 1,
}
MOST_TREES = 300
PATIENCE = 25


class Table(NamedTuple):
    static: Floats
    labels: Ints
    borrowers: Ints


def fit_booster(table: Table, held: Flags, signs: Ints, seed: int) -> xgboost.Booster:
    """On as many of the first columns as there are signs. The held rows say when to stop."""
    settings = BOOSTER | {
        "eta": 0.04 if len(held) < 30_000 else 0.1,
        "monotone_constraints": tuple(signs.tolist()),
        "seed": seed % 2**31,
    }
    static = table.static[:, : len(signs)]
    # Finding the bins' edges on every row would take as long as growing the trees.
    edges = xgboost.QuantileDMatrix(static[:: 1 + len(static) // EDGE_ROWS].copy(), max_bin=BINS, nthread=1)
    kept = xgboost.QuantileDMatrix(static[~held], table.labels[~held], ref=edges, max_bin=BINS, nthread=1)
    check = xgboost.DMatrix(static[held], table.labels[held], nthread=1) if held.any() else kept
    return xgboost.train(
        settings, kept, MOST_TREES, evals=[(check, "held")], early_stopping_rounds=PATIENCE, verbose_eval=False
    )[:]  # a slice drops the booster's hold on its training rows


def boosted(booster: xgboost.Booster, static: Floats) -> Floats:
    columns = np.ascontiguousarray(static[:, : booster.num_features()])
    return np.asarray(booster.inplace_predict(columns, predict_type="margin"))


def signed_regression(values: Floats, labels: Ints, signs: Floats | Ints, penalty: float, prior: Floats) -> Floats:
    """A logistic regression's weights, drawn towards `prior`, and last its intercept. A sign of 0 leaves one free."""

    def loss(weights: Floats) -> tuple[float, Floats]:
        fitted, away = linear(values, weights), weights[:-1] - prior
        errors = (probability(fitted) - labels).astype(np.float32)
        total = (np.logaddexp(0.0, fitted) - labels * fitted).sum() + penalty * (away**2).sum() / 2
        slopes = np.append(np.einsum("ij,i->j", values, errors) + penalty * away, errors.sum())
        return total / len(labels), slopes / len(labels)

    start = np.append(prior, np.log((labels.sum() + 1) / (len(labels) - labels.sum() + 1)))
    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in (*signs, 0)]
    options = {"maxiter": 100, "ftol": 1e-7}
    return np.asarray(minimize(loss, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options).x)


def linear(values: Floats, weights: Floats) -> Floats:
    # Unlike a matrix product, einsum starts no threads, so it sums in one order on any number of cores.
    return np.asarray(np.einsum("ij,j->i", values, weights[:-1].astype(np.float32)) + weights[-1])
