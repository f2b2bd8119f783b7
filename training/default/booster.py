"""Grows the trees."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xgboost

from app.features.cube import NEVER
from app.features.topics import Input, Topic
from app.kernels import Floats, Ints

SETTINGS: dict[str, Any] = {
    "objective": "binary:logistic",
    "max_depth": 3,
    "min_child_weight": 4,
    "lambda": 20,
    "subsample": 0.6,
    "colsample_bynode": 0.4,
    "max_bin": 32,
    "nthread": 1,  # one thread gives the same trees on every machine
}


class Design(NamedTuple):
    """What the booster knows of its columns."""

    columns: Sequence[Input]
    directions: Sequence[int]

    @property
    def spotless(self) -> Floats:
        """What each input on lateness is for a borrower who was never late; NaN for the other inputs."""
        lateness = [column.topic is Topic.LATENESS for column in self.columns]
        return np.where(lateness, np.where(np.array(self.directions) > 0, 0, NEVER), np.nan).astype(np.float32)

    def filled(self, values: Floats) -> Floats:
        """No record of lateness is no lateness. Left missing, it could be learned as a risk."""
        return np.where(np.isnan(values), self.spotless, values)


class Growth:
    """A booster that can be grown further."""

    def __init__(self, design: Design, values: Floats, labels: Ints, seed: int, rate: float = 0.04) -> None:
        self._design = design
        self._matrix = xgboost.QuantileDMatrix(design.filled(values), labels, max_bin=SETTINGS["max_bin"], nthread=1)
        own = {"seed": seed, "base_score": float(labels.mean()), "monotone_constraints": tuple(design.directions)}
        self.booster = xgboost.Booster(SETTINGS | own | {"eta": rate}, [self._matrix])
        self.trees = 0

    def grow_to(self, trees: int) -> "Growth":
        while self.trees < trees:
            self.booster.update(self._matrix, self.trees)
            self.trees += 1
        return self

    def log_odds(self, values: Floats, trees: int = 0) -> Floats:
        """From the first `trees`, or from all."""
        return np.asarray(
            self.booster.inplace_predict(self._design.filled(values), iteration_range=(0, trees), predict_type="margin")
        )

    def importances(self) -> Floats:
        """Each column's share of the gain."""
        by_name = self.booster.get_score(importance_type="total_gain")
        gains = np.array([by_name.get(f"f{column}", 0.0) for column in range(len(self._design.columns))])
        return np.asarray(gains / (gains.sum() or 1))
