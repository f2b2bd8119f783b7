"""From moments to probabilities and notices: the one scoring function, for HTTP and for files."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from app.history.moments import Moments
from app.history.records import NO_DAY, OPEN
from app.kernels import Flags, Floats, Ints, Records, kernel
from app.models.bundle import MODELS, Bundle
from app.models.metrics import probability
from app.models.points import points
from app.scoring.contract import Notice


class Predicted(NamedTuple):
    moments: Moments
    inputs: dict[str, Floats]  # by model: only those that the bundle has
    log_odds: dict[str, Floats]
    attention: Floats | None
    unseen: Flags  # a category that one of the models uses but never met


def predict(bundle: Bundle, moments: Moments) -> Predicted:
    inputs, log_odds, attention = {}, {}, None
    unseen = np.zeros(len(moments), np.bool_)
    for name, model in bundle.models.items():
        inputs[name] = model.inputs(moments)
        log_odds[name], weights = model.predict(inputs[name])
        if not _all_finite(log_odds[name]):
            raise ArithmeticError(f"The {name} model gave no number.")
        attention = attention if weights is None else weights
        unseen |= model.unseen(moments)
    return Predicted(moments, inputs, log_odds, attention, unseen)


@kernel
def _all_finite(values: Floats) -> bool:
    return bool(np.isfinite(values).all())


def risks(bundle: Bundle, predicted: Predicted) -> dict[str, list[Any]]:
    """Each model's probability and points, as columns. They are empty for a model that the bundle lacks."""
    columns: dict[str, list[Any]] = {}
    absent = [None] * len(predicted.moments)
    for name in MODELS:
        log_odds = predicted.log_odds.get(name)
        columns[f"{name}_probability"] = absent if log_odds is None else probability(log_odds).tolist()
        columns[f"{name}_points"] = absent if log_odds is None else points(log_odds, bundle.policy.points).tolist()
    return columns


def notices(bundle: Bundle, predicted: Predicted, stale: Sequence[bool]) -> list[tuple[str, ...]]:
    moments, models = predicted.moments, tuple(bundle.models)
    signs = _signs(moments.asked, moments.instalments, moments.instalment_offsets, predicted.unseen)
    return [_named(bits, is_stale, models) for bits, is_stale in zip(signs.tolist(), stale, strict=True)]


_SIGNS = (
    Notice.NO_REPAYMENT_HISTORY,
    Notice.NO_REPAYMENT_TERMS,
    Notice.ALREADY_OVERDUE,
    Notice.ALREADY_IN_DEFAULT,
    Notice.ALREADY_SETTLED,
    Notice.UNSEEN_CATEGORY,
)


@kernel
def _signs(asked: Records, instalments: Records, offsets: Ints, unseen: Flags) -> Ints:
    """A bit for each of `_SIGNS`."""
    signs = np.zeros(len(asked), np.int64)
    for index in range(len(asked)):
        moment, own = asked[index], instalments[offsets[index] : offsets[index + 1]]
        steps = 0
        for instalment in own:
            steps += instalment.step
        holds = (
            steps == 0,
            moment.due_day == NO_DAY and np.isnan(moment.due_amount) and np.isnan(moment.principal),
            moment.days_behind > 0,
            moment.in_default,
            moment.instalment >= 0 and own[moment.instalment].state != OPEN,
            unseen[index],
        )
        for bit in range(len(holds)):
            signs[index] |= holds[bit] << bit
    return signs


@cache
def _named(signs: int, stale: bool, models: tuple[str, ...]) -> tuple[str, ...]:
    lacking = [Notice(f"no_{name}_model") for name in MODELS if name not in models]
    signed = [notice for bit, notice in enumerate(_SIGNS) if signs >> bit & 1]
    return tuple(notice.value for notice in (*lacking, *signed, *[Notice.STALE_FEED] * stale))
