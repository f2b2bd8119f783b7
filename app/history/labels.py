"""What happened in the end, as far as the ledger shows it: the labels of derived samples."""

import numpy as np

from app.history.calendar import LAST_DAY, calendar_of, day_number, now
from app.history.moments import Moments
from app.history.packed import Histories
from app.history.policy import Policy
from app.history.questions import open_questions
from app.history.recall import recall
from app.history.records import NO_DAY, REPORTED, UNKNOWN
from app.kernels import Ints


def data_until(histories: Histories, policy: Policy) -> int:
    """The last day that the ledger covers: the setting, or else the latest payment or status up to today."""
    if policy.data_until:
        return day_number(policy.data_until)
    calendar = calendar_of(policy.timezone)
    rows, payments = histories.instalments.records, histories.payments.records
    paid_at = np.concatenate(
        (rows["paid_at"][~rows["void"]], payments["paid_at"][(payments["void"] == 0) & (payments["kind"] == 0)])
    )
    reported = rows["due_day"][(rows["reported_days"] >= 0) & ~rows["void"]]
    latest = reported[reported <= calendar.day_of(now())].max(initial=NO_DAY)
    if len(paid_at := paid_at[paid_at <= now()]):
        latest = max(latest, calendar.day_of(paid_at.max()))
    return int(latest)


class Hindsight:
    """Every borrower's instalments with all that was ever recorded. `until` is the last day that the data covers."""

    def __init__(self, histories: Histories, policy: Policy, until: int) -> None:
        self.policy = policy
        self.until = until
        the_end = calendar_of(policy.timezone).start_of(LAST_DAY)
        self.moments: Moments = recall(histories, open_questions(np.arange(len(histories)), the_end), policy)
        self.instalments = self.moments.instalments
        self.borrowers: Ints = np.repeat(np.arange(len(histories)), np.diff(self.moments.instalment_offsets))

    def overdue(self) -> Ints:
        """Each instalment's label. It needs the deadline to lie within the data, even if it was paid early:
        otherwise, near the end, early payers alone would be counted."""
        instalments = self.instalments
        deadline = instalments["due_day"] + np.where(instalments["state"] == REPORTED, 0, self.policy.grace_days)
        return np.where(instalments["step"] & (deadline <= self.until), instalments["overdue"], UNKNOWN)

    def defaulted(self, borrowers: Ints, days: Ints) -> Ints:
        """Whether each borrower defaulted within the horizon that begins on their day."""
        policy = self.policy
        reached = self.instalments["days_overdue"] >= policy.default_days
        late = self.instalments[reached]
        written_off = self.moments.asked["written_off_day"]
        events = np.sort(
            np.concatenate(
                (
                    _timeline(
                        self.borrowers[reached],
                        late["due_day"] + np.where(late["state"] == REPORTED, 0, policy.default_days),
                    ),
                    _timeline(np.flatnonzero(written_off != NO_DAY), written_off[written_off != NO_DAY]),
                )
            )
        )
        start = _timeline(borrowers, days)
        within = np.searchsorted(events, start + policy.default_horizon_days, "right") > np.searchsorted(events, start)
        return np.where(days + policy.default_horizon_days <= self.until, within, UNKNOWN)


def _timeline(borrowers: Ints, days: Ints) -> Ints:
    """One number that sorts by borrower, then by day."""
    return (borrowers.astype(np.int64) << 32) + days
