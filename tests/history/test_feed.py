import numpy as np
import pytest

from app.history.calendar import calendar_of, iso_day
from app.history.feed import Feed
from tests.lending import checked, instant, payment


@pytest.mark.parametrize("seed", range(10))
def test_a_feed_is_stale_when_the_latest_payment_known_by_then_is_too_old(seed):
    random = np.random.default_rng(seed)
    paid = random.integers(100, 160, 25)
    known = paid + random.choice([0, 0, 1, 2, 9], 25)
    feed = Feed()
    for batch in np.array_split(np.arange(25), 4):
        rows = [payment(iso_day(paid[one]), recorded_at=iso_day(known[one]), void=False) for one in batch]
        feed = feed.including(checked(rows), calendar_of("UTC"))
    for stale_days in (1, 3, 7):
        for day in range(95, 175):
            seen = paid[known <= day]
            expected = len(seen) > 0 and day - seen.max() >= stale_days
            assert feed.is_stale(instant(iso_day(day)), stale_days) == expected
