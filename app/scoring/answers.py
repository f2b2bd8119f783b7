"""Requests and their borrowers' histories, as answers. No I/O."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np

from app.history.calendar import calendar_of, iso_day
from app.history.moments import Moments
from app.history.packed import Histories
from app.history.policy import Policy
from app.history.recall import recall
from app.history.records import NO_DAY, QUESTION
from app.kernels import Floats, Ints, Records, kernel
from app.models.bundle import Bundle
from app.scoring.contract import ScoreRequest
from app.scoring.prediction import Predicted, notices, risks

_iso_day = cache(iso_day)
_RISKS = itemgetter("overdue_probability", "overdue_points", "default_probability", "default_points")


def moments_for(
    requests: Sequence[ScoreRequest], instants: Sequence[int], histories: Histories, policy: Policy
) -> Moments:
    """Request i is about history i, at instant i."""
    asked = [request.question(histories, place, instants[place], policy) for place, request in enumerate(requests)]
    return recall(histories, np.array(asked, QUESTION), policy)


def answers_to(
    requests: Sequence[ScoreRequest],
    score_ids: Sequence[str],
    histories: Histories,
    bundle: Bundle,
    predicted: Predicted,
    stale: Sequence[bool],
) -> list[dict[str, Any]]:
    """Each is a `Score`, as a plain dict: building the models would cost more than the scoring."""
    moments = predicted.moments
    attention = np.zeros((len(moments), 0), np.float32) if predicted.attention is None else predicted.attention
    facts, weights, counts = _steps(moments.instalments, moments.instalment_offsets, attention)
    steps = zip(*facts.tolist(), weights.tolist(), strict=True)
    instants, *terms = (moments.asked[field].tolist() for field in ("as_of", "loan", "due_day", "due_amount"))
    columns = zip(
        requests,
        score_ids,
        calendar_of(bundle.policy.timezone).iso_each(instants),
        *terms,
        *_RISKS(risks(bundle, predicted)),
        counts.tolist(),
        notices(bundle, predicted, stale),
        strict=True,
    )
    found = []
    for place, (request, score_id, as_of, loan, due_day, due, *risk, count, noticed) in enumerate(columns):
        loan_ids = histories.loan_ids(place)
        found.append(
            {
                "score_id": None if request.dry_run else score_id,
                "borrower_id": request.borrower_id,
                "as_of": as_of,
                "model_version": bundle.version,
                "repayment": {
                    "loan_id": loan_ids[loan] if loan >= 0 else request.loan_id,
                    "due_date": None if due_day == NO_DAY else _iso_day(due_day),
                    "due_amount": None if math.isnan(due) else due,
                },
                "overdue_probability": risk[0],
                "overdue_points": risk[1],
                "default_probability": risk[2],
                "default_points": risk[3],
                "attention": [
                    {"loan_id": loan_ids[its_loan], "due_date": _iso_day(day), "days_overdue": days, "weight": weight}
                    for its_loan, day, days, weight in islice(steps, count)
                ],
                "notices": noticed,
            }
        )
    return found


@kernel
def _steps(instalments: Records, offsets: Ints, attention: Floats) -> tuple[Ints, Floats, Ints]:
    """The steps that have a weight: their loans, due days and days overdue; the weights; each moment's count."""
    facts, weights = np.empty((3, attention.size), np.int32), np.empty(attention.size, np.float64)
    counts, end = np.empty(len(attention), np.int64), 0
    for moment in range(len(attention)):
        first, count = offsets[moment + 1], 0
        while first > offsets[moment] and count < attention.shape[1]:
            first -= 1
            count += instalments[first].step
        start = end
        for step in instalments[first : offsets[moment + 1]]:
            if step.step:
                facts[0, end], facts[1, end], facts[2, end] = step.loan, step.due_day, step.days_overdue
                weights[end] = np.rint(np.float64(attention[moment, end - start]) * 1e8) / 1e8
                end += 1
        counts[moment] = end - start
    return facts[:, :end], weights[:end], counts
