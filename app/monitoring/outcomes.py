"""What became of stored scores: the lender's own `outcomes` row if there is one, and otherwise the ledger's word."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from app.history.calendar import calendar_of, day_number, now
from app.history.labels import Hindsight
from app.history.packed import Histories, Packed
from app.history.records import NO_DAY, REPORTED, STATUS_OPEN_DAYS, UNKNOWN
from app.history.versions import current, live
from app.kernels import Flags, Ints, Records
from app.models.bundle import Bundle
from app.monitoring.feed import covered_until
from app.scoring.contract import Notice
from app.store import ledger
from app.store.database import Database, reading
from app.store.scores import StoredScore

_LABELS = {"overdue": "overdue", "default": "defaulted"}
_STATUS_SLACK_DAYS = 15  # a score expects the next status a month after the last, and statement dates wander


class Outcomes(NamedTuple):
    """One entry for each score. One that is neither known nor pending has no outcome, as when no loan was made."""

    labels: Ints  # UNKNOWN unless known
    pending: Flags
    early: Flags  # stated by the lender before its time was up


class Hindsights(NamedTuple):
    histories: Histories  # one for each score, as the ledger stands today
    outcomes: dict[str, Outcomes]  # by model


class _Asked(NamedTuple):
    as_of: int
    day: int
    loan_id: str | None
    due_day: int | None


def look_back(database: Database, bundle: Bundle, made: Sequence[StoredScore]) -> Hindsights:
    """By the definitions that the bundle was trained with."""
    ids = [score.borrower_id for score in made]
    with reading(database.ledger) as connection:
        until = covered_until(ledger.read_state(connection))
        packed = ledger.read_packed(connection, ids)
        stored = ledger.read_stored(connection, ["outcomes"], ids)
    stated = defaultdict(list)
    for row in current(live(stored["outcomes"])).iter_rows(named=True) if stored else ():
        stated[row["borrower_id"]].append(row)

    policy, calendar = bundle.policy, calendar_of(bundle.policy.timezone)
    histories = Histories.of([packed[borrower_id][1] if borrower_id in packed else Packed() for borrower_id in ids])
    hindsight = Hindsight(histories, policy, until)
    asked = [_asked(score, int(calendar.day_of(score.as_of))) for score in made]
    outcomes = {}
    for model in bundle.models:
        labels, last_days, answered = (_overdue if model == "overdue" else _defaulted)(
            hindsight, histories, made, asked
        )
        said = np.array(
            [_stated(stated[one], ask, model, calendar.day_of) for one, ask in zip(ids, asked, strict=True)], np.int64
        )
        labels = np.where(said != UNKNOWN, said, np.where(answered, UNKNOWN, labels))
        # A model that learnt from the lender's own outcomes waits for them, however far the ledger reaches.
        awaited = (last_days > until) | (bundle.metrics[model]["labels"] == "outcomes")
        early = (said != UNKNOWN) & (last_days >= calendar.day_of(now()))
        outcomes[model] = Outcomes(labels, (labels == UNKNOWN) & awaited & ~answered, early)
    return Hindsights(histories, outcomes)


def _asked(score: StoredScore, day: int) -> _Asked:
    repayment = score.answer["repayment"]
    due_day = repayment["due_date"] and day_number(date.fromisoformat(repayment["due_date"]))
    return _Asked(score.as_of, day, repayment["loan_id"], due_day)


def _overdue(
    hindsight: Hindsight, histories: Histories, made: Sequence[StoredScore], asked: Sequence[_Asked]
) -> tuple[Ints, Ints, Flags]:
    """The ledger's labels, the days that they wait for, and which were no longer open questions when asked."""
    every_label, offsets, grace = hindsight.overdue(), hindsight.moments.instalment_offsets, hindsight.policy.grace_days
    labels, deadlines, answered = np.full(len(made), UNKNOWN), np.zeros(len(made), np.int64), np.zeros(len(made), bool)
    for place, (score, ask) in enumerate(zip(made, asked, strict=True)):
        own = hindsight.moments.instalments_of(place)
        found = _instalment(own, histories.loan_ids(place), ask)
        if found is not None:
            labels[place], deadlines[place] = every_label[offsets[place] + found], own["due_day"][found] + grace
        else:  # it may yet be booked, or reported
            deadlines[place] = ask.day + STATUS_OPEN_DAYS if ask.due_day is None else ask.due_day + grace
        answered[place] = deadlines[place] < ask.day or Notice.ALREADY_SETTLED in score.answer["notices"]
    return labels, deadlines, answered


def _instalment(own: Records, loan_ids: list[str | None], ask: _Asked) -> int | None:
    """Which of a borrower's instalments a score was about."""
    if ask.loan_id is None and ask.due_day is None:
        return None
    due_days, reported = own["due_day"], own["state"] == REPORTED
    fits = own["loan"] == (loan_ids.index(ask.loan_id) if ask.loan_id in loan_ids else -1)
    if ask.loan_id is None:  # an application, so a loan that was not known before it
        fits |= (own["known_day"] >= ask.day) & ~reported
    fits &= ~reported | (due_days > ask.day)
    away = np.abs(due_days - (ask.day if ask.due_day is None else ask.due_day))
    fits &= due_days >= ask.day if ask.due_day is None else away <= reported * _STATUS_SLACK_DAYS
    settled_before = (own["settled_day"] != NO_DAY) & (own["settled_day"] < ask.day)
    return min(np.flatnonzero(fits).tolist(), key=lambda index: (away[index], settled_before[index]), default=None)


def _defaulted(
    hindsight: Hindsight, histories: Histories, made: Sequence[StoredScore], asked: Sequence[_Asked]
) -> tuple[Ints, Ints, Flags]:
    days = np.array([ask.day for ask in asked], np.int64)
    ends = days + hindsight.policy.default_horizon_days
    labels = hindsight.defaulted(np.arange(len(made)), days)
    # One who had nothing to pay could not default, and says nothing of the model.
    owners, due_days = hindsight.borrowers, hindsight.instalments["due_day"]
    owed = np.bincount(owners, (due_days >= days[owners]) & (due_days <= ends[owners]), len(made)) > 0
    in_default = np.array([Notice.ALREADY_IN_DEFAULT in score.answer["notices"] for score in made], bool)
    return np.where(owed, labels, UNKNOWN), ends, in_default


def _stated(rows: Sequence[dict[str, Any]], ask: _Asked, model: str, day_of: Any) -> int:
    """An outcome is a score's if it is of the same day and names no other repayment, or names the very same one."""

    def fits(row: dict[str, Any]) -> bool:
        pairs = ((row["loan_id"], ask.loan_id), (row["due_date"], ask.due_day))
        if model == "overdue" and all(theirs is not None and theirs == ours for theirs, ours in pairs):
            return True
        return day_of(row["as_of"]) == ask.day and all(None in pair or pair[0] == pair[1] for pair in pairs)

    label = _LABELS[model]
    fitting = (row for row in rows if row[label] is not None and fits(row))
    nearest = min(fitting, key=lambda row: abs(row["as_of"] - ask.as_of), default=None)
    return UNKNOWN if nearest is None else int(nearest[label])
