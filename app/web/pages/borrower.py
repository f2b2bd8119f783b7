"""What the borrower's page shows of an explained score."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from app.features.sequence import STEPS
from app.history.calendar import calendar_of, iso_day
from app.history.records import CANCELLED, OPEN, REPORTED, WAIVED, WRITTEN_OFF
from app.models.bundle import MODELS
from app.models.reasons import Reason, key_factors
from app.models.reasons_phrases import counted, money
from app.scoring.contract import Notice
from app.scoring.explanation import Account, Explained
from app.store.scores import StoredScore
from app.web.pages import charts
from app.web.pages.inquiries import inquiry_table

SCORES_LISTED = 20

# A missing model is said in its own place, and an unknown borrower has no page.
_NOTICES = {
    Notice.NO_REPAYMENT_HISTORY: "No past repayment was on record.",
    Notice.NO_REPAYMENT_TERMS: "No upcoming repayment was named or on record, so the score is not about a given one.",
    Notice.ALREADY_OVERDUE: "The borrower was already behind on a repayment.",
    Notice.ALREADY_IN_DEFAULT: "The borrower was already in default.",
    Notice.ALREADY_SETTLED: "The repayment asked about was already settled.",
    Notice.UNSEEN_CATEGORY: "A product, lender or other category was one that the model never met in training.",
    Notice.STALE_FEED: "The portfolio's payments had stopped arriving, so paid instalments may have looked overdue.",
}
_ENDINGS = {OPEN: "Still unpaid", WAIVED: "Waived", WRITTEN_OFF: "Written off", CANCELLED: "Cancelled"}


class Risk(NamedTuple):
    model: str
    probability: float
    points: int
    percentile: float
    portfolio_rate: float
    spread: charts.Spread
    key_factors: list[Reason]
    account: Account
    bars: list[charts.Bar]

    @property
    def log_odds(self) -> float:
        return self.account.base + sum(group.log_odds for group in self.account.groups)


class Step(NamedTuple):
    due_date: str
    outcome: str
    overdue: bool
    detail: str | None
    loan_id: str | None
    weight: float | None
    shade: int


def borrower_view(explained: Explained, listed: Sequence[StoredScore]) -> dict[str, Any]:
    """`listed` are the borrower's scores, newest first: one more than are shown, if there are more."""
    stored, policy = explained.stored, explained.bundle.policy
    iso = calendar_of(policy.timezone).iso
    return {
        "score": stored.answer,
        "scored_at": iso(stored.scored_at),
        "policy": policy,
        "notices": [_NOTICES[notice] for notice in stored.answer["notices"] if notice in _NOTICES],
        "risks": [_risk(explained, model) for model in MODELS if model in explained.accounts],
        "absent_models": [model for model in MODELS if model not in explained.accounts],
        "steps": _timeline(explained),
        "step_count": len(explained.record.steps),
        "inquiries": inquiry_table(explained),
        "scores": [(iso(one.scored_at), one.answer) for one in listed[:SCORES_LISTED]],
        "more_scores": len(listed) > SCORES_LISTED,
    }


def _risk(explained: Explained, model: str) -> Risk:
    answer, reference, account = explained.stored.answer, explained.bundle.references[model], explained.accounts[model]
    probability = answer[f"{model}_probability"]
    return Risk(
        model,
        probability,
        answer[f"{model}_points"],
        reference.percentile(probability),
        reference.bad_rate,
        charts.spread(reference, probability),
        key_factors(account.reasons),
        account,
        charts.bars(account.groups),
    )


def _timeline(explained: Explained) -> list[Step]:
    """Without an overdue model there is no attention, and the same steps are shown unshaded."""
    attention = explained.stored.answer["attention"]
    steps = explained.record.steps[-(len(attention) or STEPS) :]
    several_loans = len(set(steps["loan"].tolist())) > 1
    return [
        Step(
            iso_day(int(step["due_day"])),
            _outcome(step),
            bool(step["overdue"] == 1),
            _ENDINGS.get(int(step["state"])) or _amounts(float(step["paid_amount"]), float(step["due_amount"])),
            weighed.get("loan_id") if several_loans else None,
            weighed.get("weight"),
            charts.attention_shade(weighed.get("weight", 0), len(steps)),
        )
        for step, weighed in zip(steps, attention or [{}] * len(steps), strict=True)
    ]


def _outcome(step: Any) -> str:
    days, reported = int(step["days_overdue"]), step["state"] == REPORTED
    if step["overdue"] == 1:
        return f"{counted(days, 'day')} {'behind' if reported else 'late'}"
    if days:
        return "Within grace"
    if step["days_early"]:
        return f"{counted(int(step['days_early']), 'day')} early"
    return "Up to date" if reported else "On time"


def _amounts(paid: float, due: float) -> str | None:
    if math.isnan(paid):
        return None if math.isnan(due) else f"{money(due)} due"
    return f"{money(paid)} paid" if math.isnan(due) or paid == due else f"{money(paid)} paid, {money(due)} due"
