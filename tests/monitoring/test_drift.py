import numpy as np
import pytest

from app.features.topics import Input, Topic
from app.models.reference import Reference
from app.monitoring.drift import Spread, drift_of

RANDOM = np.random.default_rng(0)
COLUMNS = [Input("overdue_ever", "Overdue repayments", Topic.LATENESS)]
REFERENCE = Reference.of(RANDOM.poisson(2, (2000, 1)).astype(np.float32), RANDOM.beta(4, 16, 2000), 0.2)


def month(*, late=2, scores=(4, 16), history_days=300):
    random = np.random.default_rng([late, *scores, history_days])
    return Spread.of(REFERENCE, random.poisson(late, (1000, 1)), random.beta(*scores, 1000), history_days)


@pytest.mark.parametrize(
    ("now", "earlier", "expected"),
    [
        (month(), [month()], set()),
        (month(late=4), [month()], {"feature_drift"}),
        (month(late=4, history_days=600), [month()], set()),
        (month(late=4), [month(late=4)], set()),
        # Scores that spread out around the same mean, and scores whose mean moves.
        (month(scores=(1, 4)), [month()], {"score_drift"}),
        (month(scores=(1, 4), history_days=600), [month()], set()),
        (month(scores=(1, 4)), [], set()),
        (month(scores=(6, 14)), [], {"score_drift"}),
        (month(scores=(6, 14), history_days=600), [month()], {"score_drift", "risk_level"}),
    ],
)
def test_drift_alarms_unless_longer_histories_explain_it(now, earlier, expected):
    assert set(drift_of(now, earlier, REFERENCE, COLUMNS)[1]) == expected
