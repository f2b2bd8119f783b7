"""Log-odds as points on the lender's scale."""

import math

import numpy as np

from app.history.policy import PointsScale
from app.kernels import Floats, Ints


def points_per_log_odds(scale: PointsScale) -> float:
    """Negative: more risk, fewer points."""
    return -scale.to_double / math.log(2)


def points(log_odds: Floats, scale: PointsScale) -> Ints:
    """Whole points for the log-odds of a bad outcome. Higher is safer."""
    exact = scale.points + points_per_log_odds(scale) * (np.asarray(log_odds, np.float64) + math.log(scale.odds))
    return np.rint(exact).astype(np.int64)
