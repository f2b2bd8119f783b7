"""What a risk analyst reads: each feature's table of bins, and the points scorecard."""

import math
from typing import NamedTuple

import numpy as np

from app.features.bins import NEVER, NEVER_TEXT, Bins, shortest
from app.features.topics import Input
from app.history.policy import PointsScale
from app.kernels import Floats
from training.selection.binning import PRE_BINS, Binned, evidence
from training.selection.recipe import Column


class WoeRow(NamedTuple):
    label: str
    rows: int
    bad: int
    bad_rate: float | None  # None for an empty bin
    woe: float  # what the models use
    unsmoothed_woe: float


class WoeTable(NamedTuple):
    input: Input
    information_value: float
    rows: list[WoeRow]  # the intervals, the special values, then missing


class Scorecard(NamedTuple):
    intercept: float
    weights: Floats
    tables: list[WoeTable]

    def log_odds(self, woe: Floats) -> Floats:
        return self.intercept + woe @ self.weights

    def points(self, scale: PointsScale) -> tuple[float, list[list[float]]]:
        """The base points, and each bin's. A borrower scores the base plus one bin's points from each table."""
        factor = scale.to_double / math.log(2)
        base = scale.points - factor * (math.log(scale.odds) + self.intercept)
        weighted = zip(self.weights.tolist(), self.tables, strict=True)
        return base, [[0.0 - factor * weight * row.woe for row in table.rows] for weight, table in weighted]


def tabulate(binned: Binned, feature: int, column: Column) -> tuple[Bins, WoeTable]:
    starts, counts = np.flatnonzero(binned.starts[feature]), binned.counts[feature]
    labels = {shortest(value): label for value, label in column.specials.items()}
    if counts[:, PRE_BINS].any():
        labels.setdefault(shortest(NEVER), NEVER_TEXT)
    marks = {shortest(value): cell for cell, value in enumerate(binned.specials[feature], PRE_BINS)}
    specials = {value: cell for value, cell in marks.items() if value in labels}
    cells = [*specials.values(), -1]
    bins = Bins(
        edges=tuple(map(shortest, binned.edges[feature, starts[1:]])),
        specials=tuple((value, labels[value]) for value in specials),
        woe=tuple(map(shortest, binned.woe[feature, -1, [*starts, *cells]])),
    )
    goods, bads = np.hstack([np.add.reduceat(counts[:, :PRE_BINS], starts, axis=1), counts[:, cells]]).tolist()
    all_good, all_bad = sum(goods), sum(bads)
    rows, information = [], 0.0
    for label, good, bad, woe in zip(bins.labels(), goods, bads, bins.woe, strict=True):
        rate = bad / (good + bad) if good + bad else None
        rows.append(WoeRow(label, int(good + bad), int(bad), rate, woe, evidence(good, bad, all_good, all_bad, 0.0)))
        information += (bad / all_bad - good / all_good) * woe
    return bins, WoeTable(column.input, information, rows)
