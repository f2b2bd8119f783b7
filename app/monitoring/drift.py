"""How a month's probabilities and inputs are spread, against training and against the version's first months."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from app.features.topics import Input, Topic
from app.kernels import Floats
from app.models.reference import Reference
from app.monitoring.evidence import differ, has_moved, means_differ, odds_apart, psi
from app.monitoring.report import Drift, FeatureDrift, Kind

LEAST_BORROWERS = 30  # with fewer, a PSI is mostly noise: a single borrower would show about 8
BASELINE_MONTHS = 3
RARELY_MISSING = 0.05
MISSING_RISE = 0.3
AGEING = 1.05  # histories this much longer than in the baseline move counts, sums and extremes by themselves
MEAN_ODDS_MOVE = 1.2


class Spread(NamedTuple):
    """A sample's counts in the bundle's frozen bins."""

    probabilities: Floats
    counts: list[Floats]  # for each column; the last of each is for missing
    history_days: float  # the mean time since a borrower's first row

    @classmethod
    def of(cls, reference: Reference, inputs: Floats, probabilities: Floats, history_days: float) -> "Spread":
        counts = [bins.count(values).astype(float) for bins, values in zip(reference.inputs, inputs.T, strict=True)]
        return cls(probabilities, counts, history_days)


def drift_of(
    spread: Spread, earlier: Sequence[Spread], reference: Reference, columns: Sequence[Input]
) -> tuple[Drift, dict[Kind, str]]:
    """The figures, and the words of each alarm. `earlier` are the same version's months before this one."""
    size, mean = len(spread.probabilities), spread.probabilities.mean()
    if size < LEAST_BORROWERS:
        return Drift(borrowers=size, mean_probability=mean, psi=None, features=[]), {}
    baseline = [month for month in earlier if len(month.probabilities) >= LEAST_BORROWERS][:BASELINE_MONTHS]
    trained = np.array(reference.score.shares) * reference.samples
    scored = reference.score.count(spread.probabilities).astype(float)
    features = sorted(_features(spread, baseline, reference, columns), key=lambda one: (not one[1], -(one[0].psi or 0)))
    drift = Drift(
        borrowers=size,
        mean_probability=mean,
        psi=psi(trained, scored),
        features=[feature for feature, _ in features],
    )
    alarms = {}
    if has_moved(trained, scored) and _more_than_ageing(spread, baseline, reference):
        alarms[Kind.SCORE_DRIFT] = f"The probabilities are spread differently than in training: PSI {drift.psi:.2f}."
    if baseline and (words := _risk_level(spread, baseline)):
        alarms[Kind.RISK_LEVEL] = words
    if missing := [feature for feature, kind in features if kind is Kind.MISSING_VALUES]:
        worst = max(missing, key=lambda feature: feature.missing or 0)
        alarms[Kind.MISSING_VALUES] = (
            f"“{worst.text}” is missing for {worst.missing:.0%}, against {worst.missing_in_training:.0%} in training"
            f"{_others(missing)}."
        )
    if moved := [feature for feature, kind in features if kind is Kind.FEATURE_DRIFT]:
        alarms[Kind.FEATURE_DRIFT] = f"“{moved[0].text}” has moved: PSI {moved[0].psi:.2f}{_others(moved)}."
    return drift, alarms


def _features(
    spread: Spread, baseline: Sequence[Spread], reference: Reference, columns: Sequence[Input]
) -> Iterator[tuple[FeatureDrift, Kind | None]]:
    watched = [place for place, column in enumerate(columns) if column.topic != Topic.SEQUENCE]
    size, checks = len(spread.probabilities), len(watched)
    comparable = _comparable(spread, baseline)
    for place in watched:
        column, counts = columns[place], spread.counts[place]
        trained = np.array(reference.inputs[place].shares) * reference.samples
        missing, was_missing = counts[-1] / size, trained[-1] / reference.samples
        kind = None
        if was_missing <= RARELY_MISSING and missing >= was_missing + MISSING_RISE:
            kind = Kind.MISSING_VALUES if differ(_missing_or_not(trained), _missing_or_not(counts), checks) else None
        elif has_moved(trained, counts, checks):
            # Other inputs differ from training's with the age of the histories and with the day on which a lender
            # asks. So they must also have moved since the version's first months, while histories grew no longer.
            first = np.sum([month.counts[place] for month in baseline], axis=0)
            if column.topic == Topic.BACKGROUND or (comparable and has_moved(first, counts, checks)):
                kind = Kind.FEATURE_DRIFT
        figures = {"psi": psi(trained, counts), "missing": missing, "missing_in_training": was_missing}
        yield FeatureDrift(name=column.name, text=column.text, alarm=kind is not None, **figures), kind


def _comparable(spread: Spread, baseline: Sequence[Spread]) -> bool:
    return bool(baseline) and spread.history_days <= AGEING * min(month.history_days for month in baseline)


def _more_than_ageing(spread: Spread, baseline: Sequence[Spread], reference: Reference) -> bool:
    """Longer histories tell borrowers further apart. That widens a sound model's scores, but keeps their mean."""
    trained_mean = float(np.trapezoid(reference.quantiles, dx=0.01))
    if odds_apart(float(spread.probabilities.mean()), trained_mean, MEAN_ODDS_MOVE):
        return True
    counts = [reference.score.count(month.probabilities).astype(float) for month in (spread, *baseline)]
    return _comparable(spread, baseline) and has_moved(np.sum(counts[1:], axis=0), counts[0])


def _risk_level(spread: Spread, baseline: Sequence[Spread]) -> str | None:
    now, first = spread.probabilities, np.concatenate([month.probabilities for month in baseline])
    if not means_differ(first, now):
        return None
    return f"The mean probability is {now.mean():.1%}, against {first.mean():.1%} in this version's first months."


def _missing_or_not(counts: Floats) -> Floats:
    return np.array([counts[-1], counts[:-1].sum()])


def _others(features: Sequence[FeatureDrift]) -> str:
    more = len(features) - 1
    return f" (and {more} more input{'s' * (more > 1)})" if more else ""
