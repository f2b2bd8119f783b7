"""The baseline that the booster has to beat: a WOE scorecard on the same aggregates, with no patterns."""

import numpy as np

from app.features.bins import Encoder
from app.history.moments import Moments
from app.kernels import Floats
from app.models.default_inputs import Aggregates
from training.fitting import Samples
from training.selection import Column, Recipe, select_columns

SIZE = 20


class PlainScorecard:
    def __init__(self, aggregates: Aggregates, samples: Samples, thinning: float, seed: int) -> None:
        """`thinning` is what the log-odds of default lost when the samples were thinned."""
        self._thinning = thinning
        self._aggregates = aggregates
        self.selection = select_columns(
            aggregates.values(samples.moments),
            samples.labels,
            [Column(column) for column in aggregates.columns],
            borrowers=samples.borrowers,
            recipe=Recipe(size=SIZE),
            seed=seed,
        )

    def log_odds(self, moments: Moments) -> Floats:
        chosen = self.selection.chosen
        values = np.ascontiguousarray(self._aggregates.values(moments)[:, chosen.extras])
        return self._thinning + self.selection.scorecard.log_odds(Encoder(chosen.bins).woe(values))
