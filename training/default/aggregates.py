"""Which aggregates stand beside the patterns, and which way each may move the risk."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.optimize import isotonic_regression

from app.features.context import Context
from app.features.cube import Axes, Direction, Feature, learn_axes
from app.features.inquiry_counts import MEASURE_NUMBERS
from app.features.inquiry_sources import Source
from app.features.topics import Topic
from app.history.moments import Moments
from app.history.policy import Policy
from app.kernels import Floats, Ints
from app.models.default_inputs import Aggregates, AggregateSpec

_RECENT, _YEAR, _EVER = "last_3_months", "last_12_months", "all_history"

# For each indicator of the cube, its statistics and periods.
_REPAYMENTS = {
    "repayments": [("sum", _RECENT), ("sum", _YEAR)],
    "loans_started": [("sum", _YEAR), ("sum", _EVER), ("days_since_last", _EVER)],
    "overdue": [
        ("sum", _RECENT),
        ("sum", _YEAR),
        ("mean", "last_3_records"),
        ("mean", _YEAR),
        ("mean", _EVER),
        ("days_since_last", _EVER),
    ],
    "days_overdue": [("max", _RECENT), ("max", _YEAR), ("max", _EVER), ("mean", _YEAR)],
    "days_after_due": [("last", _EVER), ("mean", "last_3_records"), ("mean", _YEAR)],
    "share_paid": [("mean", _YEAR)],
    "principal": [("mean", _EVER)],
    "due_to_principal": [("mean", _RECENT), ("mean", _YEAR)],
}
_OF_A_NUMBER = [("last", _EVER), ("mean", _RECENT), ("mean", _YEAR)]
_OF_A_WORD = [("mean", _YEAR)]
_OF_A_SOURCE = ("last_12_months", "all_history", "share")
_BOTH_WAYS = 8.0  # the chi-square by which the best one-way fit must miss


def learn_aggregates(moments: Moments, policy: Policy, words: Mapping[int, str], sources: list[Source]) -> Aggregates:
    axes = learn_axes(moments, policy, words, "default")
    counts = [
        (index, measure)
        for index, source in enumerate(sources)
        for measure in MEASURE_NUMBERS
        if (measure != "share" if source.kind == "any" else measure in _OF_A_SOURCE)
    ]
    applied = moments.inquiries["institution_type"][moments.inquiries["count"] > 0]
    spec = AggregateSpec(
        context=Context.learn(moments, policy, words).to_dict(),
        axes=axes,
        features=list(_features(axes, policy)) if moments.instalments["step"].any() else [],
        sources=sources,
        counts=counts,
        known_types=np.unique(applied).tolist(),
    )
    return Aggregates(spec)


def directions(aggregates: Aggregates, values: Floats, labels: Ints) -> list[int]:
    """1 where a larger value may only raise the risk, -1 where it may only lower it, and otherwise 0."""
    spec = aggregates.spec
    moved = [spec.axes.direction(feature) for feature in spec.features]
    known = [
        *(int(column.topic is Topic.LATENESS) for column in aggregates.context_columns),
        *(0 if direction is Direction.UNCLEAR else int(direction) for direction in moved),
        *aggregates.counts.directions,
    ]
    # Terms and the mix of inquiries act through each other, so their own trend says little.
    return [
        direction if direction or column.topic in (Topic.TERMS, Topic.INQUIRIES) else _trend(its_values, labels)
        for direction, column, its_values in zip(known, aggregates.columns, values.T, strict=True)
    ]


def _trend(values: Floats, labels: Ints) -> int:
    """The way that the default rate goes over the eighths of a column, or 0 if it clearly goes both ways."""
    present = ~np.isnan(values)
    if not present.any():
        return 0
    cuts = np.quantile(values[present], np.arange(1, 8) / 8, method="lower")
    parts = np.unique(np.searchsorted(cuts, values[present]), return_inverse=True)[1]
    sizes = np.bincount(parts)
    rates = np.bincount(parts, labels[present]) / sizes
    rising, falling = (
        sizes @ (rates - isotonic_regression(rates, weights=sizes, increasing=up).x) ** 2 / labels.var()
        for up in (True, False)
    )
    return 0 if min(rising, falling) > _BOTH_WAYS else int(np.sign(falling - rising))


def _features(axes: Axes, policy: Policy) -> Iterator[Feature]:
    wanted = _REPAYMENTS | {column.name: _OF_A_WORD if column.word else _OF_A_NUMBER for column in axes.columns}
    if policy.grace_days:
        # Days within the grace period are no lateness. They still count as timing, in `days_after_due`.
        wanted["days_after_due"] = list(dict.fromkeys(wanted["days_after_due"] + wanted.pop("days_overdue")))
    for indicator, measures in wanted.items():
        for statistic, period in measures:
            yield Feature(indicator, "all", statistic, "any_day", period)
