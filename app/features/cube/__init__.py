"""The five-axis cube: a feature for each indicator, group of loans, statistic, time condition and period."""

from app.features.bins import NEVER, Direction
from app.features.cube.axes import Axes, Feature, learn_axes
from app.features.cube.plan import Plan

__all__ = ["NEVER", "Axes", "Direction", "Feature", "Plan", "learn_axes"]
