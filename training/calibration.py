"""Turns a model's raw log-odds into true ones. The map is linear, so that contributions still add up to a score."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from app.kernels import Floats, Ints
from app.models.metrics import probability

# A slope of zero or less would erase or reverse the ranking, and every reason with it.
LEAST_SLOPE = 0.01
# The weight of a normal prior about slope 1. It matters only when outcomes are few or perfectly separated.
SLOPE_PRIOR = 2.0


class Calibration(NamedTuple):
    slope: float
    intercept: float

    def apply(self, log_odds: Floats) -> Floats:
        return self.slope * log_odds + self.intercept


def calibrate(log_odds: Floats, labels: Ints) -> Calibration:
    """Platt's scaling. The log-odds must come from samples that the model was not fitted on."""
    centre = float(np.mean(log_odds, dtype=np.float64))
    centred = np.asarray(log_odds, np.float64) - centre
    bad = int(labels.sum())
    # Platt's softened targets keep the fit finite when every outcome is the same.
    targets = np.where(labels, (bad + 1) / (bad + 2), 1 / (len(labels) - bad + 2))

    def loss(line: Floats) -> tuple[float, Floats]:
        fitted = line[0] * centred + line[1]
        errors = probability(fitted) - targets
        total = (np.logaddexp(0.0, fitted) - targets * fitted).sum() + SLOPE_PRIOR * (line[0] - 1) ** 2 / 2
        gradient = np.array([(errors * centred).sum() + SLOPE_PRIOR * (line[0] - 1), errors.sum()])
        return total / len(labels), gradient / len(labels)

    bounds = [(LEAST_SLOPE, None), (None, None)]
    slope, level = minimize(loss, [1.0, centre], jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
    return Calibration(float(slope), float(level - slope * centre))
