"""The geometry of the borrower's charts. Places along a chart are percentages of its width, so it fits any screen."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.kernels import Floats
from app.models.reasons import Group
from app.models.reference import Reference

SPREAD_BARS = 24
_TICKS = (0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 0.99)
_TICK_ROOM = 11  # of the width, so that labels do not touch on a phone
_SHADE_FROM = (0.25, 0.75, 1.1, 1.5, 2.5)  # times an even share of the attention


class Spread(NamedTuple):
    """The portfolio's probabilities, on an axis that is even in log-odds."""

    heights: list[float]  # the tallest is 1
    ticks: list[tuple[float, str]]
    borrower: float
    portfolio: float


class Bar(NamedTuple):
    group: Group
    left: float
    width: float


def spread(reference: Reference, probability: float) -> Spread:
    quantiles, marks = _log_odds(reference.quantiles), _log_odds([probability, reference.bad_rate])
    low, high = min(quantiles[1], *marks) - 0.25, max(quantiles[-2], *marks) + 0.25

    def place(log_odds: float) -> float:
        return round(float(100 * (log_odds - low) / (high - low)), 2)

    shares = np.diff(np.interp(np.linspace(low, high, SPREAD_BARS + 1), quantiles, np.arange(len(quantiles))))
    borrower, portfolio = map(place, marks)
    ticks: list[tuple[float, str]] = []
    for tick, at in zip(_TICKS, map(place, _log_odds(_TICKS)), strict=True):
        if (ticks[-1][0] + _TICK_ROOM if ticks else 4) <= at <= 96 and abs(at - portfolio) > _TICK_ROOM / 2:
            ticks.append((at, f"{100 * tick:g}%"))
    return Spread((shares / shares.max()).round(3).tolist(), ticks, borrower, portfolio)


def bars(groups: Sequence[Group]) -> list[Bar]:
    """From the middle: to the right for more risk. A tiny effect is not stretched to look like a large one."""
    groups = [group for group in groups if round(group.log_odds, 2)]
    scale = 50 / max([0.25, *(abs(group.log_odds) for group in groups)])
    widths = [group.log_odds * scale for group in groups]
    return [Bar(group, round(50 + min(w, 0), 2), round(abs(w), 2)) for group, w in zip(groups, widths, strict=True)]


def attention_shade(weight: float, steps: int) -> int:
    return sum(weight * steps >= least for least in _SHADE_FROM)


def count_shade(count: int) -> int:
    return min(math.ceil(math.log2(count + 1)) + 1, 5) if count else 0


def _log_odds(probabilities: Sequence[float]) -> Floats:
    bounded = np.clip(probabilities, 1e-6, 1 - 1e-6)
    log_odds: Floats = np.log(bounded / (1 - bounded))
    return log_odds
