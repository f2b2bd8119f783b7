"""The overdue model's raw inputs, and how they become the numbers that its network reads."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from app.features.bins import Bins, Encoder
from app.features.context import Context
from app.features.cube import Axes, Feature, Plan
from app.features.sequence import STEPS, Window
from app.features.topics import Input
from app.history.moments import Moments
from app.kernels import Flags, Floats, Ints, Records, inline, kernel


class Layout(BaseModel):
    """What the columns of a raw row are: the context, the selected features, then the window."""

    context: dict[str, Any]
    axes: Axes
    features: list[Feature]
    bins: list[Bins]  # one for each feature
    window: dict[str, Any]


class Inputs:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.context = Context.from_dict(layout.context)
        self.window = Window.from_dict(layout.window)
        self._plan = Plan(layout.axes, layout.features)
        self._bins = Encoder(layout.bins)
        self.columns: Sequence[Input] = [
            *self.context.columns,
            *map(layout.axes.describe, layout.features),
            *self.window.columns,
        ]
        self.length_column = len(self.columns) - len(self.window.columns)
        self.selected = slice(len(self.context.columns), self.length_column)

    def of(self, moments: Moments) -> Floats:
        parts = self.context.values(moments), self._plan.derive(moments), self.window.values(moments)
        return np.concatenate(parts, axis=1)

    def unseen(self, moments: Moments) -> Flags:
        return self.context.unseen(moments) | self.window.unseen(moments)

    def woe(self, rows: Floats) -> Floats:
        return self._bins.woe(rows[:, self.selected])

    def steps(self, rows: Floats) -> Floats:
        """The window as rows, steps and fields."""
        return rows[:, self.length_column + 1 :].reshape(len(rows), STEPS, -1)


class Reading(IntEnum):
    PLAIN = 0
    LOG = 1  # signed, of one more than the size
    MISSING = 2  # 1 if it is
    WORD = 3  # 1 if it is this word


class Scale(NamedTuple):
    """How one of the network's numbers is made. Values beyond those of training count as the nearest of those."""

    source: int
    reading: int
    word: int
    low: float
    high: float
    centre: float  # which a missing value takes
    spread: float


SCALE = np.dtype([(name, "i4" if kind is int else "f4") for name, kind in Scale.__annotations__.items()])

# Each channel of the window is also summed up in these ways, in the order that `_encode` writes them.
SUMMARIES = ("latest", "recent mean", "longer mean", "mean", "least", "most", "spread")
_SUMMARIES = len(SUMMARIES)
_RECENT, _LONGER = 0.5, 0.5**0.25  # a step's weight halves with every step back, or with every fourth


class Scales(BaseModel):
    context: list[Scale]  # the source is a column of the row
    channels: list[Scale]  # the source is a field of the window
    summaries: list[Scale]  # the source is a channel's number times len(SUMMARIES), plus a summary's


class Encoded(NamedTuple):
    steps: Floats  # step, row, channel; oldest first, then zeros
    lengths: Ints
    static: Floats  # the context, the summaries, then each selected feature's weight of evidence


class Encoding:
    def __init__(self, inputs: Inputs, scales: Scales) -> None:
        self._inputs = inputs
        self._scales = [np.array(part, SCALE) for part in (scales.context, scales.channels, scales.summaries)]

    def __call__(self, rows: Floats) -> Encoded:
        inputs = self._inputs
        return Encoded(*_encode(rows, inputs.woe(rows), inputs.length_column, len(inputs.window.fields), *self._scales))


@inline
def _scaled(value: float, scale: Any) -> float:
    if scale.reading == Reading.MISSING:
        value = 1.0 if np.isnan(value) else 0.0
    elif np.isnan(value):
        return value
    elif scale.reading == Reading.WORD:
        value = 1.0 if value == scale.word else 0.0
    elif scale.reading == Reading.LOG:
        value = np.copysign(np.log(1 + np.abs(value)), value)
    return float((min(max(value, scale.low), scale.high) - scale.centre) / scale.spread)


@inline
def _filled(value: float) -> float:
    return 0.0 if np.isnan(value) else value


@kernel
def _encode(
    rows: Floats, woe: Floats, length_column: int, width: int, context: Records, channels: Records, summaries: Records
) -> tuple[Floats, Ints, Floats]:
    lengths = rows[:, length_column].astype(np.int32)
    longest = 1
    for length in lengths:
        longest = max(longest, length)
    steps = np.zeros((longest, len(rows), len(channels)), np.float32)
    static = np.empty((len(rows), len(context) + len(summaries) + woe.shape[1]), np.float32)
    summed = np.empty((len(channels), _SUMMARIES), np.float32)
    for row in range(len(rows)):
        for channel in range(len(channels)):
            scale = channels[channel]
            count = total = squares = recent = recent_weights = longer = longer_weights = 0.0
            recent_weight = longer_weight = 1.0
            latest, least, most = np.nan, np.inf, -np.inf
            for back in range(lengths[row]):
                value = _scaled(rows[row, length_column + 1 + back * width + scale.source], scale)
                if not np.isnan(value):
                    steps[lengths[row] - 1 - back, row, channel] = value
                    latest, least, most = latest if count else value, min(least, value), max(most, value)
                    count, total, squares = count + 1, total + value, squares + (value - latest) ** 2
                    recent, recent_weights = recent + recent_weight * value, recent_weights + recent_weight
                    longer, longer_weights = longer + longer_weight * value, longer_weights + longer_weight
                recent_weight, longer_weight = recent_weight * _RECENT, longer_weight * _LONGER
            if count:
                mean = total / count
                summed[channel, 0], summed[channel, 1] = latest, recent / recent_weights
                summed[channel, 2], summed[channel, 3] = longer / longer_weights, mean
                summed[channel, 4], summed[channel, 5] = least, most
                summed[channel, 6] = np.sqrt(max(squares / count - (mean - latest) ** 2, 0.0))
            else:
                summed[channel] = np.nan
        for column in range(len(context)):
            static[row, column] = _filled(_scaled(rows[row, context[column].source], context[column]))
        for column in range(len(summaries)):
            channel, summary = divmod(summaries[column].source, _SUMMARIES)
            static[row, len(context) + column] = _filled(_scaled(summed[channel, summary], summaries[column]))
        static[row, len(context) + len(summaries) :] = woe[row]
    return steps, lengths, static
