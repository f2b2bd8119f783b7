"""A borrower's history as JSON."""

import math
from typing import Any

import numpy as np

from app.history.calendar import calendar_of, iso_day
from app.history.packed import Histories, Packed
from app.history.policy import Policy
from app.history.questions import open_questions
from app.history.recall import recall
from app.history.records import NO_DAY, STATES, UNKNOWN
from app.kernels import Records


def history_view(packed: Packed, as_of: int, policy: Policy) -> dict[str, Any]:
    histories = Histories.of([packed])
    known = recall(histories, open_questions(np.zeros(1, np.int32), as_of), policy)
    loan_ids, words = histories.loan_ids(0), histories.words()
    return {
        "as_of": calendar_of(policy.timezone).iso(as_of),
        "instalments": [
            {
                "loan_id": loan_ids[instalment["loan"]],
                "due_date": iso_day(instalment["due_day"]),
                "product": words.get(instalment["product"]),
                "lender": words.get(instalment["lender"]),
                "due_amount": _amount(instalment["due_amount"]),
                "paid_amount": _amount(instalment["paid_amount"]),
                "days_overdue": instalment["days_overdue"],
                "overdue": None if instalment["overdue"] == UNKNOWN else bool(instalment["overdue"]),
                "state": STATES[instalment["state"]],
                "settled_date": None if instalment["settled_day"] == NO_DAY else iso_day(instalment["settled_day"]),
            }
            for instalment in _dicts(known.instalments)
        ],
        "inquiries": [
            {
                "date": iso_day(inquiry["day"]),
                "institution_type": words[inquiry["institution_type"]],
                "institution_id": words.get(inquiry["institution"]),
                "count": inquiry["count"],
                "institutions": inquiry["institutions"],
            }
            for inquiry in _dicts(known.inquiries)
        ],
    }


def _dicts(records: Records) -> list[dict[str, Any]]:
    return [dict(zip(records.dtype.names or (), record, strict=True)) for record in records.tolist()]


def _amount(amount: float) -> float | None:
    return None if math.isnan(amount) else amount
