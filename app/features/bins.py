"""Bins and their weights of evidence: the one rule that puts a value in its bin, in training and in serving."""

import math
from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise

import numpy as np
from pydantic import BaseModel, ConfigDict

from app.kernels import Floats, Ints, kernel

# NaN means "no records". This means "records, but it never happened". It is finite, because JSON and boosters
# refuse infinity, and above every real value, because "never" is longer ago than any number of days.
NEVER = 2.0**100
NEVER_TEXT = "never happened"
MISSING_TEXT = "no records"


class Direction(IntEnum):
    """How paying later moves a value."""

    UP = 1
    DOWN = -1
    NONE = 0
    UNCLEAR = 2


def shortest(value: float) -> float:
    """The shortest decimal that is the same float32, so that an edge is stored and shown as people would write it."""
    return float(str(np.float32(value)))


def value_text(value: float) -> str:
    if math.isnan(value):
        return MISSING_TEXT
    return NEVER_TEXT if value == NEVER else np.format_float_positional(np.float32(value), trim="-")


class Bins(BaseModel):
    model_config = ConfigDict(frozen=True)
    edges: tuple[float, ...]  # interval i holds edges[i-1] <= x < edges[i], all as float32
    specials: tuple[tuple[float, str], ...] = ()  # values with a bin of their own, and its label
    woe: tuple[float, ...]  # of the intervals, the specials, then missing: ln(bad share / good share)

    def labels(self) -> list[str]:
        edges = [value_text(edge) for edge in self.edges]
        intervals = ["any other value" if self.specials else "any value"]
        if edges:
            middle = [f"{low} to under {high}" for low, high in pairwise(edges)]
            intervals = [f"under {edges[0]}", *middle, f"{edges[-1]} or more"]
        return [*intervals, *(label for _, label in self.specials), MISSING_TEXT]

    def index(self, values: Floats) -> Ints:
        return Encoder([self]).index(np.reshape(values, (-1, 1)))[:, 0]


class Encoder:
    """Encodes a matrix with one `Bins` for each column."""

    def __init__(self, bins: Sequence[Bins]) -> None:
        # Two fillers give a column as many marks as it has bins, so that both share their offsets.
        marks = [[*each.edges, *(value for value, _ in each.specials), 0.0, 0.0] for each in bins]
        self._marks = np.array([mark for row in marks for mark in row], np.float32)
        self._offsets = np.cumsum([0, *map(len, marks)])
        self._edge_counts = np.array([len(each.edges) for each in bins], np.int64)
        self._woe = np.array([woe for each in bins for woe in each.woe], np.float32)

    def index(self, values: Floats) -> Ints:
        index: Ints = self._places(values) - self._offsets[:-1]
        return index

    def woe(self, values: Floats) -> Floats:
        return self._woe.take(self._places(values))

    def _places(self, values: Floats) -> Ints:
        if values.shape[1] != len(self._edge_counts):
            raise ValueError(f"{values.shape[1]} columns were given for {len(self._edge_counts)} sets of bins")
        return _places(np.ascontiguousarray(values, np.float32), self._marks, self._offsets, self._edge_counts)


@kernel
def _places(values: Floats, marks: Floats, offsets: Ints, edge_counts: Ints) -> Ints:
    places = np.empty(values.shape, np.int32)
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value, place, missing = values[row, column], offsets[column], offsets[column + 1] - 1
            first_special = place + edge_counts[column]
            for mark in range(offsets[column], first_special):
                place += value >= marks[np.uintp(mark)]
            for mark in range(first_special, missing - 1):
                place = mark + 1 if value == marks[np.uintp(mark)] else place
            places[row, column] = missing if np.isnan(value) else place
    return places
