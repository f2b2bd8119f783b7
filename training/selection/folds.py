"""Puts rows in the order that binning reads: fold by fold, the good and then the bad."""

from typing import NamedTuple, TypeVar

import numpy as np

from app.kernels import Floats, Ints
from training import splits

FOLDS = 5
PROBE_ROWS = 2_048

Values = TypeVar("Values", Floats, Ints)


class Folds(NamedTuple):
    rows: Ints  # the caller's rows, in the new order
    bounds: Ints  # fold f's good rows lie from bounds[2f] to bounds[2f + 1], and its bad ones on to bounds[2f + 2]

    @classmethod
    def deal(cls, labels: Ints, borrowers: Ints, seed: int, most_rows: int | None = None) -> "Folds":
        fold = np.empty(len(labels), np.int64)
        for number, (_, held) in enumerate(splits.folds(borrowers, labels, FOLDS, seed)):
            fold[held] = number
        rows = np.random.default_rng(seed).permutation(len(labels))[:most_rows]
        parts = 2 * fold[rows] + labels[rows]
        bounds = np.concatenate(([0], np.cumsum(np.bincount(parts, minlength=2 * FOLDS))))
        return cls(rows[np.argsort(parts, kind="stable")], bounds)

    @property
    def labels(self) -> Ints:
        return np.repeat(np.arange(2 * FOLDS) % 2, np.diff(self.bounds))

    def probe(self, values: Values) -> Values:
        """A copy of enough of the last axis, which is in the new order, to find quantiles, repeats and correlations.

        Each part is shuffled, so its first rows are a fair sample, and they are quick to read.
        """
        counts = np.diff(self.bounds * min(len(self.rows), PROBE_ROWS) // len(self.rows))
        runs = [values[..., first : first + count] for first, count in zip(self.bounds, counts, strict=False)]
        return np.concatenate(runs, axis=-1)
