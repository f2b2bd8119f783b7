"""The settings of the selection chain, and what it is told about a column."""

from collections.abc import Mapping
from typing import NamedTuple

from app.features.bins import Direction
from app.features.topics import Input


class Column(NamedTuple):
    input: Input
    direction: Direction = Direction.NONE
    specials: Mapping[float, str] = {}  # values with a bin of their own, and its label


class Binning(NamedTuple):
    max_bins: int = 8  # intervals; special values and missing ones have further bins
    min_share: float = 0.03  # of all rows, in each interval
    chi_square: float = 2.71  # neighbours that differ by less are merged; this is the 10% level
    shrinkage: float = 40.0  # rows at the overall bad rate that are added to each bin
    cross_fit: bool = True  # judge and encode each fold with bins and weights from the other folds


class Recipe(NamedTuple):
    size: int = 42
    shortlist: int = 300
    monotone: bool = False  # risk follows each column's direction
    unclear: bool = True  # whether features of unclear direction may be chosen
    binning: Binning = Binning()
    correlation: float = 0.9  # the most that two kept features may have
    ridge: float = 60.0  # the penalty on the scorecard's squared weights


PAPER = Recipe(binning=Binning(5, 0.05, 3.84, shrinkage=0.0, cross_fit=False), correlation=0.7, ridge=1.0)
