from datetime import date, timedelta

import numpy as np
import pytest

from app.history.calendar import iso_day
from app.history.policy import Policy
from app.history.records import NO_DAY
from tests.lending import instalment, status
from tests.reference.overdue import asked
from training.overdue.later import paid_later

FIELDS = ["paid_amount", "overdue_amount", "owed", "settled_day", "event_day", "days_overdue", "days_early"]
FIELDS += ["overdue", "state", "step", "current"]


def assert_alike(moved, recalled):
    for field in FIELDS:
        np.testing.assert_equal(moved.instalments[field], recalled.instalments[field], field)
    assert moved.asked["days_behind"].tolist() == recalled.asked["days_behind"].tolist()


@pytest.mark.parametrize("as_of", ["2026-03-08", "2026-03-20"])
@pytest.mark.parametrize("policy", [Policy(), Policy(grace_days=3)])
def test_a_moved_payment_is_what_the_ledger_would_show(as_of, policy):
    def recalled(paid_dates):
        rows = [instalment(borrower_id=f"B{at:02}", paid_date=paid) for at, paid in enumerate(paid_dates)]
        return asked(rows, as_of, policy)[0]

    moved = paid_later(recalled(["2026-03-05"] * 40), policy, np.random.default_rng(0))
    settled = moved.instalments["settled_day"].tolist()
    paid_dates = [None if day == NO_DAY else iso_day(day) for day in settled]
    assert None in paid_dates
    assert min(filter(None, paid_dates)) > "2026-03-05"
    assert_alike(moved, recalled(paid_dates))


def test_one_status_row_reports_more_days():
    def recalled(days):
        dues = [date(2026, 1, 1) + timedelta(30 * month) for month in range(3)]
        rows = [
            status(due, int(days[at, month]), borrower_id=f"B{at}", due_amount=50)
            for at in range(9)
            for month, due in enumerate(dues)
        ]
        return asked(rows, "2026-03-05")[0]

    moved = paid_later(recalled(np.zeros((9, 3))), Policy(), np.random.default_rng(0))
    days = moved.instalments["days_overdue"].reshape(9, 3)
    assert np.count_nonzero(days, axis=1).tolist() == [1] * 9
    assert_alike(moved, recalled(days))
