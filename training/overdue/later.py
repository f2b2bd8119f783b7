"""Copies of moments in which one repayment was made later, from which the network learns that later is never safer."""

from dataclasses import replace

import numpy as np

from app.features.sequence import STEPS
from app.history.moments import Moments
from app.history.policy import Policy
from app.history.records import NO_DAY, OPEN, PAID, REPORTED, UNKNOWN
from app.history.words import NO_WORD

_LONGEST_DELAY = 120
_MONTH = 30


def paid_later(moments: Moments, policy: Policy, random: np.random.Generator) -> Moments:
    """A moment without a paid or reported repayment stays as it is."""
    rows, asked = moments.instalments.copy(), moments.asked.copy()
    movable = np.flatnonzero(rows["step"] & np.isin(rows["state"], (PAID, REPORTED)))
    ends = np.searchsorted(movable, moments.instalment_offsets)
    owners = np.flatnonzero(np.diff(ends))
    # Recent repayments weigh the most in a score, so they are moved the most often.
    back = (np.minimum(np.diff(ends)[owners], STEPS + 5) * random.random(len(owners)) ** 1.5).astype(np.int64)
    picks = movable[ends[owners + 1] - 1 - back]
    moved, today = rows[picks], asked["today"][owners]
    delay = (_LONGEST_DELAY ** random.random(len(picks))).astype(np.int32)

    reported = moved["state"] == REPORTED
    delay = np.where(reported & (random.random(len(picks)) < 0.6), _MONTH * (1 + delay // _MONTH), delay)
    settled = np.where(reported, moved["settled_day"], moved["settled_day"] + delay)
    # A payment that would fall after today is either still to come or, if that is any later, made today.
    unpaid = ~reported & (settled > today) & ((moved["settled_day"] == today) | (random.random(len(picks)) < 0.6))
    settled = np.minimum(settled, today)
    late = np.where(reported, moved["days_overdue"] + delay, settled - moved["due_day"])
    overdue = late > policy.grace_days
    newly = overdue & (moved["overdue"] != 1)

    short = np.where(reported, np.maximum(moved["due_amount"] - moved["paid_amount"], 0), moved["due_amount"])
    moved["overdue_amount"] = np.where(newly, short, moved["overdue_amount"])
    moved["days_overdue"] = np.maximum(late, 0)
    moved["days_early"] = np.where(reported | unpaid, 0, np.maximum(-late, 0))
    moved["overdue"] = np.where(unpaid & ~overdue, UNKNOWN, overdue)
    moved["settled_day"] = np.where(unpaid, NO_DAY, settled)
    moved["event_day"] = np.where(unpaid, moved["due_day"], np.minimum(moved["due_day"], settled))
    moved["step"] = overdue | ~unpaid
    moved["current"] |= unpaid
    moved["state"][unpaid], moved["paid_amount"][unpaid] = OPEN, 0
    moved["owed"][unpaid] = moved["due_amount"][unpaid]
    rows[picks] = moved

    behind = np.where(moved["current"] & overdue, moved["days_overdue"], 0)
    asked["days_behind"][owners] = np.maximum(asked["days_behind"][owners], behind)
    numbers, words = moments.indicator_numbers.copy(), moments.indicator_words.copy()
    numbers[picks[unpaid]], words[picks[unpaid]] = np.nan, NO_WORD
    return replace(moments, asked=asked, instalments=rows, indicator_numbers=numbers, indicator_words=words)
