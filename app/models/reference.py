"""How a model's scores and inputs were spread when it was trained. The bins are frozen, to measure drift against."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from app.kernels import Floats, Ints

BINS = 10


class Shares(BaseModel):
    model_config = ConfigDict(frozen=True)

    edges: Sequence[float]  # bin i holds edges[i-1] <= x < edges[i], compared as float32
    shares: Sequence[float]  # one for each bin, and a last one for missing values

    @classmethod
    def of(cls, values: Floats) -> Self:
        edges = _edges(np.asarray(values, np.float32))
        return cls(edges=edges, shares=(_count(edges, values) / len(values)).tolist())

    def count(self, values: Floats) -> Ints:
        """How many of the values fall in each bin."""
        return _count(self.edges, values)


class Reference(BaseModel):
    model_config = ConfigDict(frozen=True)

    samples: int  # that the shares were counted on
    bad_rate: float
    quantiles: Sequence[float]  # of the probabilities, for each percent from 0 to 100
    score: Shares  # of the probabilities
    inputs: Sequence[Shares]  # one for each of the predictor's columns

    @classmethod
    def of(cls, inputs: Floats, probabilities: Floats, bad_rate: float) -> Self:
        return cls(
            samples=len(probabilities),
            bad_rate=bad_rate,
            quantiles=np.quantile(probabilities, np.linspace(0, 1, 101)).round(6).tolist(),
            score=Shares.of(probabilities),
            inputs=[Shares.of(column) for column in inputs.T],
        )

    def percentile(self, probability: float) -> float:
        """The percentage of the portfolio with a lower risk. Those with the same risk count half."""
        quantiles = np.asarray(self.quantiles)
        same = np.flatnonzero(quantiles == round(probability, 6))
        return float(same.mean() if len(same) else np.interp(probability, quantiles, np.arange(len(quantiles))))


def _count(edges: Sequence[float], values: Floats) -> Ints:
    values = np.asarray(values, np.float32)
    bins = np.searchsorted(np.array(edges, np.float32), values, side="right")
    return np.bincount(np.where(np.isnan(values), len(edges) + 1, bins), minlength=len(edges) + 2)


def _edges(values: Floats) -> list[float]:
    """Edges near the deciles. A value as common as a decile gets a bin of its own, so that rare flags still show."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    size = counts.sum() / BINS
    decile = (np.cumsum(counts) - counts / 2) // max(size, 1)
    common = counts >= size
    starts = np.flatnonzero((np.diff(decile) > 0) | common[1:] | common[:-1]) + 1
    below, above = distinct[starts - 1], distinct[starts]
    # Halfway, so that an edge is no borrower's own amount. Between neighbouring floats, halfway may round down.
    edges: list[float] = np.maximum(below / 2 + above / 2, np.nextafter(below, above)).tolist()
    return edges
