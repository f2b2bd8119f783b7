"""What the report shows of how the overdue model came about."""

from dataclasses import dataclass

from app.features.bins import Encoder
from app.features.cube import Axes, Plan
from app.features.topics import Input
from app.history.moments import Moments
from app.kernels import Floats
from training.selection import Selection


@dataclass(frozen=True)
class OverdueFindings:
    axes: Axes
    selection: Selection
    importances: list[tuple[Input, float]]  # shares of a booster's gain, largest first

    def scorecard_log_odds(self, moments: Moments) -> Floats:
        chosen = self.selection.chosen
        woe = Encoder(chosen.bins).woe(Plan(self.axes, chosen.features).derive(moments))
        return self.selection.scorecard.log_odds(woe)
