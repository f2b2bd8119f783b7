"""Predicted against actual."""

import math
from collections.abc import Sequence

import numpy as np

from app.history.records import UNKNOWN
from app.kernels import Floats
from app.models import metrics
from app.monitoring.evidence import SIGMAS, auc_influence, rate_is_off
from app.monitoring.outcomes import Outcomes
from app.monitoring.report import Kind, Results

LEAST_KNOWN = 30
LEAST_OF_EACH = 20  # bad and good outcomes, for the AUC's error to be near normal
POOLED_MONTHS = 3
TOLERATED_AUC_FALL = 0.03


def results_of(outcomes: Outcomes, probabilities: Floats) -> Results:
    known = outcomes.labels != UNKNOWN
    labels, scores, pending = outcomes.labels[known], probabilities[known], int(outcomes.pending.sum())
    return Results(
        known=len(labels),
        bad=int(labels.sum()),
        pending=pending,
        no_outcome=len(known) - len(labels) - pending,
        provisional=bool(pending and outcomes.early.any()),
        predicted=scores.mean() if len(labels) else None,
        actual=labels.mean() if len(labels) else None,
        auc=metrics.auc(labels, scores),
        ks=metrics.ks(labels, scores),
        calibration_error=metrics.calibration_error(labels, scores),
    )


def can_be_judged(results: Results) -> bool:
    return results.known >= LEAST_KNOWN and not results.provisional


def alarms_of(
    results: Results, outcomes: Outcomes, probabilities: Floats, earlier: Sequence[Results], least_auc: float | None
) -> dict[Kind, str]:
    """`earlier` are the same version's months before, and `least_auc` the low end of training's interval."""
    alarms: dict[Kind, str] = {}
    if not can_be_judged(results):
        return alarms
    # A small lender's month proves little alone.
    together = [*filter(can_be_judged, earlier), results][-POOLED_MONTHS:]
    if words := _miscalibration([results]) or _miscalibration(together):
        alarms[Kind.CALIBRATION] = words
    if least_auc and results.auc is not None and min(results.bad, results.known - results.bad) >= LEAST_OF_EACH:
        known = outcomes.labels != UNKNOWN
        error = math.sqrt(np.square(auc_influence(outcomes.labels[known], probabilities[known])).sum())
        if results.auc + SIGMAS * error < least_auc - TOLERATED_AUC_FALL:
            alarms[Kind.RANKING] = f"AUC has fallen to {results.auc:.3f}, from at least {least_auc:.3f} in training."
    return alarms


def _miscalibration(months: Sequence[Results]) -> str | None:
    bad, known = sum(month.bad for month in months), sum(month.known for month in months)
    predicted = sum((month.predicted or 0) * month.known for month in months) / known
    if not rate_is_off(bad, known, predicted):
        return None
    span = f" over {len(months)} months" if len(months) > 1 else ""
    return f"{bad:,} of {known:,} outcomes{span} were bad ({bad / known:.1%}), where {predicted:.1%} was predicted."
