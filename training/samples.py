"""The moments that a model learns from, and what then happened."""

from typing import Literal

import numpy as np
import polars as pl

from app.history.book import Book
from app.history.calendar import FIRST_DAY, calendar_of
from app.history.labels import Hindsight, data_until
from app.history.questions import open_questions, questions_of
from app.history.recall import recall
from app.history.records import NO_DAY, NO_KEY, REPORTED, STATUS_OPEN_DAYS, UNKNOWN
from app.kernels import Ints, Records
from training.fitting import Samples
from training.overdue.recipes import DERIVED_LEAD, RECIPES

Model = Literal["overdue", "default"]

MOST_DERIVED = 120_000
_MOST_ENRICHED = {0: 40_000, 1: 20_000}  # by label
_MOST_ROWS = 6_000_000  # behind one draw's samples together, which bounds memory where histories are long
_NOTICE_DAYS = 31  # how long before its due date an instalment without a start date is asked about


def samples_for(book: Book, model: Model, seed: int) -> tuple[Samples, Samples | None]:
    """The samples to learn, and derived ones that may help the overdue network.

    The helping ones keep more than their share of bad outcomes, so they must not be calibrated on.
    """
    label = "overdue" if model == "overdue" else "defaulted"
    outcomes = book.outcomes.filter(pl.col(label).is_not_null())
    if outcomes.is_empty():
        candidates = _Candidates(book, model, seed)
        picks = candidates.affordable(candidates.order[:MOST_DERIVED])
        cut = model == "overdue" and len(picks) < len(candidates.order)
        return candidates.samples(picks), candidates.enriched() if cut else None
    questions = questions_of(outcomes, outcomes["borrower"].to_list(), book.histories)
    stated = Samples(recall(book.histories, questions, book.policy), outcomes[label].cast(pl.Int8).to_numpy())
    helping = _Candidates(book, model, seed).enriched() if model == "overdue" and _may_be_outdone(stated) else None
    return stated, helping or None


def _may_be_outdone(stated: Samples) -> bool:
    """Whether derived samples could have enough outcomes to be used beside as many of these as are learnt from."""
    learnt = min(RECIPES["default"].most_samples / len(stated), 1)
    return DERIVED_LEAD * stated.rarer * learnt <= min(_MOST_ENRICHED.values())


class _Candidates:
    """At most one question for each instalment, at a moment when a lender would ask about it."""

    def __init__(self, book: Book, model: Model, seed: int) -> None:
        self.book, self.model = book, model
        random = np.random.default_rng(seed)
        hindsight = Hindsight(book.histories, book.policy, data_until(book.histories, book.policy))
        targets, self.questions = _questions(book, hindsight, random)
        if model == "overdue":
            self.labels = hindsight.overdue()[targets]
        else:
            days = calendar_of(book.policy.timezone).day_of(self.questions["as_of"])
            self.labels = hindsight.defaulted(self.questions["borrower"], days)
        self.order = random.permutation(np.flatnonzero(self.labels != UNKNOWN))

    def affordable(self, picks: Ints) -> Ints:
        rows = np.diff(self.book.histories.instalments.offsets)[self.questions["borrower"][picks]]
        return np.sort(picks[np.cumsum(rows) <= _MOST_ROWS])

    def enriched(self) -> Samples:
        labels = self.labels[self.order]
        places = np.concatenate([np.flatnonzero(labels == label)[:most] for label, most in _MOST_ENRICHED.items()])
        # Evenly spread, so that the bound on rows cuts both labels alike.
        spread = np.concatenate(
            [np.linspace(0, 1, (labels[places] == label).sum(), endpoint=False) for label in _MOST_ENRICHED]
        )
        return self.samples(self.affordable(self.order[places[np.argsort(spread, kind="stable")]]))

    def samples(self, picks: Ints) -> Samples:
        moments = recall(self.book.histories, self.questions[picks], self.book.policy)
        # Only what was known at the moment decides whether the lender would still ask.
        asked = moments.asked
        held = asked["instalment"] >= 0
        awaited = self.questions["key"][picks] == NO_KEY
        places = (moments.instalment_offsets[:-1] + asked["instalment"])[held]
        awaited[held] = moments.instalments["overdue"][places] == UNKNOWN
        if self.model == "default":
            awaited &= ~asked["in_default"]
        samples = Samples(moments, self.labels[picks].astype(np.int8))
        return samples if awaited.all() else samples.take(np.flatnonzero(awaited))


def _questions(book: Book, hindsight: Hindsight, random: np.random.Generator) -> tuple[Ints, Records]:
    """Which instalments can be asked about, and the question for each.

    A day is drawn from a span that does not depend on when the instalment was paid, and the sample is dropped later
    if it was settled by then. Drawing only from the days on which it was open would give its outcome away.
    """
    calendar = calendar_of(book.policy.timezone)
    order = np.lexsort((hindsight.instalments["loan"], hindsight.borrowers))
    borrowers = hindsight.borrowers[order]
    loan, key, row, due, start, settled, state, step = (
        hindsight.instalments[field][order]
        for field in ("loan", "key", "row", "due_day", "start_day", "settled_day", "state", "step")
    )
    reported, deadline = state == REPORTED, due + book.policy.grace_days
    follows = (borrowers == np.roll(borrowers, 1)) & (loan == np.roll(loan, 1)) & (np.arange(len(order)) > 0)

    # An instalment is its loan's next once the one before is settled or overdue.
    passed = np.where(settled == NO_DAY, deadline + 1, np.minimum(settled, deadline + 1))
    follows_schedule = follows & (start == np.roll(start, 1))
    first = np.where(start == NO_DAY, due - _NOTICE_DAYS, start + 1)
    first = np.where(follows_schedule, np.maximum(first, np.roll(passed, 1)), first)
    # A payment with a bare date counts from the start of its day, so on the last day only the late would be left.
    last = deadline - 1
    previous_due = np.roll(due, 1)
    first = np.where(reported, previous_due, first)
    last = np.where(reported, due - 1, last)
    day = first + (random.random(len(order)) * (last - first + 1)).astype(np.int64)
    as_of = calendar.start_of(np.clip(day, FIRST_DAY, calendar.day_of(calendar.day_starts[-1])))

    at_start = ~reported & ~follows_schedule & (start != NO_DAY) & ((random.random(len(order)) < 0.5) | (first > last))
    rows = book.histories.instalments
    as_of[at_start] = rows.records["start_at"][(rows.offsets[borrowers] + row)[at_start]]

    questions = open_questions(borrowers, as_of)
    questions["loan"], questions["due_day"], questions["key"] = loan, due, np.where(reported, NO_KEY, key)
    after_status = follows & np.roll(reported, 1) & (day - previous_due <= STATUS_OPEN_DAYS)
    usable = step & (at_start | (first <= last)) & (~reported | after_status)
    return order[usable], questions[usable]
