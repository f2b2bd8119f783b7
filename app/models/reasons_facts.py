"""What is true of one borrower on each topic, as a sentence and as the values that a lender's wording may use.

A function returns None when the borrower's record holds nothing on its topic.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from app.features.sequence import STEPS
from app.history.moments import Moments
from app.history.policy import Policy
from app.history.records import NO_DAY, OPEN, PAID, REPORTED
from app.history.words import NO_WORD
from app.kernels import Records
from app.models.reasons_phrases import (
    ago,
    column_label,
    counted,
    figure,
    money,
    span,
    was,
    whole_months,
    written_day,
)

NOT_RECORDED = "not recorded"
_NUMBER = re.compile(r"-?[0-9.]+")


class Facts(NamedTuple):
    sentence: str
    values: dict[str, object]


@dataclass(frozen=True)
class Record:
    """One borrower at one moment."""

    moments: Moments
    moment: int
    words: Mapping[int, str]
    policy: Policy

    @cached_property
    def asked(self) -> Any:
        return self.moments.asked[self.moment]

    @cached_property
    def today(self) -> int:
        return int(self.asked["today"])

    @cached_property
    def instalments(self) -> Records:
        return self.moments.instalments_of(self.moment)

    @cached_property
    def steps(self) -> Records:
        steps: Records = self.instalments[self.instalments["step"]]
        return steps

    @cached_property
    def pays_late(self) -> bool:
        """Some recent repayment was overdue, and their days late outweigh their days early."""
        recent = self.steps[-STEPS:]
        return bool((recent["overdue"] == 1).any() and recent["days_overdue"].sum() > recent["days_early"].sum())


def lateness(record: Record) -> Facts | None:
    steps = record.steps[-STEPS:] if (record.steps["overdue"][-STEPS:] == 1).any() else record.steps
    late = steps[steps["overdue"] == 1]
    if not len(late):
        return None
    days, worst = int(late["days_overdue"][-1]), int(late["days_overdue"].max())
    behind = int(record.asked["days_behind"])
    # With grace days, a repayment can be late and yet not be counted here.
    word = "overdue" if record.policy.grace_days or (steps["state"] == REPORTED).any() else "late"
    if len(steps) == 1:
        sentence = f"{_last(steps, record)} was {word} by {counted(days, 'day')}"
    else:
        latest = "" if len(late) == 1 else "the latest "
        sentence = f"{len(late):,} of {_last(steps, record)} {was(len(late))} {word}, {latest}by {counted(days, 'day')}"
    sentence += f" (due {written_day(int(late['due_day'][-1]))})"
    if worst > days:
        sentence += f" and the worst by {counted(worst, 'day')}"
    if behind:
        sentence += f"; payments are now {counted(behind, 'day')} behind"
    values: dict[str, object] = {"late": len(late), "count": len(steps), "days": days, "worst": worst, "behind": behind}
    return Facts(sentence + _write_off(record), values)


def timing(record: Record) -> Facts | None:
    paid = record.steps[record.steps["state"] == PAID][-STEPS:]
    if not len(paid):
        return None
    ahead = paid["due_day"] - paid["settled_day"]
    early, last = ahead[ahead > 0], int(ahead[-1])
    when = f"{counted(abs(last), 'day')} {'before' if last > 0 else 'after'}" if last else "on"
    if len(paid) == 1:
        sentence = f"the only repayment made so far came {when} its due date"
    else:
        sentence = f"of the last {len(paid)} repayments made, {len(early) or 'none'} {was(len(early) or 1)} early"
        if len(early):
            sentence += f", by {'at most ' if len(early) > 1 else ''}{counted(int(early.max()), 'day')}"
        sentence += f"; the most recent came {when} its due date"
    return Facts(sentence, {"early": len(early), "count": len(paid)})


def amounts(record: Record) -> Facts | None:
    steps = record.steps[-STEPS:]
    clauses = [clause] if (clause := _paid_and_due(steps, record)) else []
    principal = steps["principal"][-1] if len(steps) else np.nan
    if not np.isnan(principal):
        clauses.append(f"the most recent loan amount or credit limit was {money(principal)}")
    owed = float(np.nansum(record.instalments["owed"][record.instalments["state"] == OPEN]))
    if owed > 0:
        clauses.append(f"{money(owed)} is still to be paid")
    if not clauses:
        return None
    paid, due = (_total(steps[name]) for name in ("paid_amount", "due_amount"))
    return Facts("; ".join(clauses), {"paid": paid, "due": due, "owed": money(owed), "count": len(steps)})


def activity(record: Record) -> Facts:
    steps = record.steps
    loans = len(np.unique(steps["loan"]))
    length = record.today - int(steps["event_day"].min()) if len(steps) else 0
    if not len(steps):
        sentence = "there is no record of past repayments"
    elif len(steps) == 1:
        sentence = f"the record holds only 1 {_noun(steps)}, from {ago(length)}"
    else:
        sentence = f"the record holds {len(steps):,} {_noun(steps)}"
        # Rows without a loan id all count as one loan, so a count of one says nothing.
        sentence += f" on {loans:,} loans" if loans > 1 else ""
        sentence += f", going back {span(length)}" if length else ""
        sentence += f", the most recent {ago(record.today - int(steps['event_day'].max()))}"
    if (open_loans := len(np.unique(record.instalments["loan"][record.instalments["current"]]))) > 1:
        sentence += f"; {open_loans:,} loans are open"
    return Facts(sentence + _write_off(record), {"count": len(steps), "loans": loans, "months": whole_months(length)})


def terms(record: Record) -> Facts:
    asked = record.asked
    amount, principal, due_day = float(asked["due_amount"]), float(asked["principal"]), int(asked["due_day"])
    product, lender = record.words.get(int(asked["product"])), record.words.get(int(asked["lender"]))
    clauses = []
    if not np.isnan(amount):
        clauses.append(f"is for {money(amount)}")
        before = record.steps["due_amount"][-1] if len(record.steps) else np.nan
        if 0 < before < amount:
            clauses[-1] += f" (up from {money(before)})"
    if due_day != NO_DAY:
        days = due_day - record.today
        wait = counted(abs(days), "day")
        clauses.append(f"is due in {wait}" if days > 0 else f"was due {wait} ago" if days else "is due today")
    loan = "" if np.isnan(principal) else f" of {money(principal)}"
    loan += f" of the type “{product}”" if product else ""
    loan += f" from “{lender}”" if lender else ""
    if loan:
        clauses.append(f"is on a loan{loan}")
    listed = " and ".join(filter(None, [", ".join(clauses[:-1]), *clauses[-1:]]))
    values: dict[str, object] = {
        "amount": NOT_RECORDED if np.isnan(amount) else money(amount),
        "principal": NOT_RECORDED if np.isnan(principal) else money(principal),
        "due_date": NOT_RECORDED if due_day == NO_DAY else written_day(due_day),
        "product": product or NOT_RECORDED,
    }
    return Facts(f"the repayment {listed}" if clauses else "the terms of the next repayment are not known", values)


def inquiries(record: Record) -> Facts:
    made = record.moments.inquiries_of(record.moment)
    made = made[made["count"] > 0]
    total, recent = int(made["count"].sum()), int(made["count"][made["day"] > record.today - 365].sum())
    if not total:
        sentence = "no application for credit is on record"
    else:
        sentence = f"{counted(recent, 'application') if recent else 'no application'} for credit in the past year"
        sentence += f" and {total:,} in all" if total > recent else ""
        sentence += f", {'the most recent ' if total > 1 else ''}{ago(record.today - int(made['day'].max()))}"
    return Facts(sentence, {"count": recent, "total": total})


def indicator(record: Record, column: str) -> Facts | None:
    if not len(record.steps):
        return None
    label = column_label(column)
    first, end = record.moments.instalment_offsets[record.moment : record.moment + 2]
    place = record.policy.indicators.index(column)
    numbers = record.moments.indicator_numbers[first:end, place]
    words = record.moments.indicator_words[first:end, place]
    rows = np.flatnonzero(~np.isnan(numbers) | (words != NO_WORD))[-STEPS:]
    if not len(rows):
        return Facts(f"{label} is {NOT_RECORDED}", {"column": label, "value": NOT_RECORDED})
    numbers, words = numbers[rows], words[rows]
    if np.isnan(numbers[-1]):
        value = record.words[int(words[-1])]
        sentence = f"{label} was last recorded as “{value}”"
        if len(rows) > 1:
            sentence += f", as in {int((words == words[-1]).sum())} of its last {len(rows)} entries"
    else:
        value = figure(float(numbers[-1]))
        sentence = f"{label} was last recorded as {value}"
        low, high = figure(float(np.nanmin(numbers))), figure(float(np.nanmax(numbers)))
        if low != high:
            sentence += f", and ranged from {low} to {high} over its last {len(rows)} entries"
    return Facts(sentence, {"column": label, "value": value})


def background(record: Record, column: str) -> Facts:
    label, value = column_label(column), record.moments.background[record.moment].get(column)
    quoted = value if _NUMBER.fullmatch(value or "") else f"“{value}”"
    sentence = f"{label} is recorded as {quoted}" if value else f"{label} is {NOT_RECORDED}"
    return Facts(sentence, {"column": label, "value": value or NOT_RECORDED})


def _noun(steps: Records) -> str:
    reported = steps["state"] == REPORTED
    if reported.any() and not reported.all():
        return "repayments and statements"
    return ("statement" if reported.any() else "repayment") + ("s" if len(steps) > 1 else "")


def _last(steps: Records, record: Record) -> str:
    if len(record.steps) == 1:
        return f"the only {_noun(steps)} on record"
    return f"the last {len(steps):,} {_noun(steps)}"


def _paid_and_due(steps: Records, record: Record) -> str | None:
    """A total is given only where every one of its rows has an amount."""
    paid, due = _total(steps["paid_amount"]), _total(steps["due_amount"])
    if paid == due == NOT_RECORDED:
        return None
    if paid == NOT_RECORDED:
        return f"{due} was due on {_last(steps, record)}"
    return f"{paid} was paid {'' if due == NOT_RECORDED else f'against {due} due '}on {_last(steps, record)}"


def _total(values: Records) -> str:
    return NOT_RECORDED if not len(values) or np.isnan(values).any() else money(values.sum())


def _write_off(record: Record) -> str:
    day = int(record.asked["written_off_day"])
    return "" if day == NO_DAY else f"; a debt was written off on {written_day(day)}"
