"""Learns how raw inputs are scaled for the network."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress

import numpy as np

from app.features.bins import Direction
from app.features.topics import Input, Topic
from app.kernels import Floats, Ints
from app.models.overdue_inputs import SUMMARIES, Encoding, Inputs, Reading, Scale, Scales
from training.threads import side_by_side

_TAIL = 0.0005  # the share of values at each end that is cut off as outliers
_WIDEST = 8.0  # the most spreads between the ends: a rare event must not become a huge number
_DIRECTIONS = {Topic.LATENESS: 1, Topic.TIMING: -1}


def learn_scales(inputs: Inputs, rows: Floats, *, flags_only: bool) -> Scales:
    """With `flags_only`, a step is its overdue flag and nothing else, as in the paper."""
    context = _learn(rows, [0] * inputs.selected.start)
    if flags_only:
        return Scales(context=context, channels=[Scale(0, Reading.PLAIN, 0, 0, 1, 0, 1)], summaries=[])

    lengths = rows[:, inputs.length_column]
    steps = inputs.steps(rows)
    steps = steps[np.arange(steps.shape[1]) < lengths[:, None]]
    channels = _learn(steps, inputs.window.word_counts) or [Scale(0, Reading.PLAIN, 0, 0, 1, 0, 1)]

    wanted = [
        Scale(channel * len(SUMMARIES) + summary, Reading.PLAIN, 0, -_WIDEST, _WIDEST, 0, 1)
        for channel, scale in enumerate(channels)
        for summary, name in enumerate(SUMMARIES)
        if _is_worth_summing(name, scale, inputs.window.fields[scale.source])
    ]
    summed = Encoding(inputs, Scales(context=[], channels=channels, summaries=wanted))(rows[lengths > 0]).static
    summaries = _distinct(
        side_by_side(lambda at: _fitted(wanted[at].source, Reading.PLAIN, 0, summed[:, at].copy()), range(len(wanted)))
    )
    return Scales(context=context, channels=channels, summaries=summaries)


def describe(inputs: Inputs, scales: Scales) -> tuple[list[Input], Ints]:
    """For each static number: the input that it comes from, and whether risk must rise (1) or fall (-1) with it."""
    described = [inputs.columns[scale.source] for scale in scales.context]
    signs = [_sign(scale, column) for scale, column in zip(scales.context, described, strict=True)]
    for scale in scales.summaries:
        channel, summary = divmod(scale.source, len(SUMMARIES))
        field = inputs.window.fields[scales.channels[channel].source]
        described.append(field._replace(name=f"steps.{field.name}", text=f"Each of the last repayments: {field.text}"))
        signs.append(_sign(scales.channels[channel], field) if SUMMARIES[summary] != "spread" else 0)
    directions = map(inputs.layout.axes.direction, inputs.layout.features)
    signs += [int(direction in (Direction.UP, Direction.DOWN)) for direction in directions]
    return [*described, *inputs.columns[inputs.selected]], np.array(signs)


def served_part(inputs: Inputs, scales: Scales) -> Scales:
    """The scales that the network is served with.

    Of the window's summaries it gets only those of amounts, so that it must read conduct from the steps themselves.
    """
    fields = [
        inputs.window.fields[scales.channels[scale.source // len(SUMMARIES)].source] for scale in scales.summaries
    ]
    kept = [field.topic is Topic.AMOUNTS for field in fields]
    return scales.model_copy(update={"summaries": list(compress(scales.summaries, kept))})


def _sign(scale: Scale, column: Input) -> int:
    return 0 if scale.reading == Reading.MISSING else _DIRECTIONS.get(column.topic, 0)


def _is_worth_summing(summary: str, scale: Scale, field: Input) -> bool:
    if scale.reading in (Reading.MISSING, Reading.WORD):
        return summary in ("latest", "recent mean", "mean")
    return summary != "spread" or field.topic not in _DIRECTIONS  # a later payment may narrow a spread


def _learn(rows: Floats, word_counts: Sequence[int]) -> list[Scale]:
    """For as many of the first columns as there are counts."""
    found = side_by_side(lambda at: list(_scales(at, rows[:, at].copy(), word_counts[at])), range(len(word_counts)))
    return _distinct(chain.from_iterable(found))


def _scales(source: int, values: Floats, words: int) -> Iterator[tuple[Scale, Floats]]:
    missing = np.isnan(values)
    if words:
        for word in range(words):
            yield _fitted(source, Reading.WORD, word, np.where(missing, np.nan, values == word))
    else:
        logs = np.copysign(np.log1p(np.abs(values)), values)
        skewed = _lopsidedness(logs[~missing]) < _lopsidedness(values[~missing]) - 0.1
        yield _fitted(source, Reading.LOG, 0, logs) if skewed else _fitted(source, Reading.PLAIN, 0, values)
    yield _fitted(source, Reading.MISSING, 0, missing.astype(np.float32))


def _lopsidedness(values: Floats) -> float:
    if not len(values) or values.min() == values.max():
        return 0.0
    standard = (values - values.mean(dtype=np.float64)) / values.std(dtype=np.float64)
    return float(np.mean(standard * standard * standard * standard) ** 0.25)


def _fitted(source: int, reading: Reading, word: int, values: Floats) -> tuple[Scale, Floats]:
    """A scale, and the values under it. Its spread is 0 if they never vary."""
    present = values[~np.isnan(values)].astype(np.float64)
    if not len(present) or np.ptp(present) <= 1e-6 * np.abs(present).max():
        return Scale(source, reading, word, 0, 0, 0, 0), values
    low, high = np.quantile(present, [_TAIL, 1 - _TAIL], method="nearest")
    if low == high:
        low, high = present.min(), present.max()
    present = np.clip(present, low, high)
    two_valued = np.all((present == low) | (present == high))
    spread = (high - low) / 2 if two_valued else max(present.std(), (high - low) / _WIDEST)
    numbers = (float(np.float32(number)) for number in (low, high, present.mean(), spread))
    scale = Scale(source, reading, word, *numbers)
    return scale, np.nan_to_num((np.clip(values, low, high) - scale.centre) / spread)


def _distinct(fitted: Iterable[tuple[Scale, Floats]]) -> list[Scale]:
    """Without the scales whose values never vary, or repeat those of an earlier one."""
    kept: dict[bytes, Scale] = {}
    for scale, values in fitted:
        if scale.spread > 0:
            kept.setdefault((np.round(values[:: max(1, len(values) // 50_000)], 3) + 0.0).tobytes(), scale)
    return list(kept.values())
