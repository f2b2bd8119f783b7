import numpy as np
import pytest

from app.models.metrics import probability
from training.calibration import calibrate


def outcomes(log_odds):
    return (np.random.default_rng(1).random(len(log_odds)) < probability(log_odds)).astype(np.int8)


TRUE = np.random.default_rng(0).normal(-2, 1.2, 50_000)


def test_overconfident_shifted_log_odds_are_brought_back():
    slope, intercept = calibrate(2 * TRUE + 3, outcomes(TRUE))
    assert (slope, intercept) == pytest.approx((0.5, -1.5), abs=0.03)


@pytest.mark.parametrize("log_odds", [-TRUE, np.zeros(len(TRUE))], ids=["reversed", "constant"])
def test_a_useless_model_keeps_its_order_and_gives_the_bad_rate(log_odds):
    labels = outcomes(TRUE)
    calibration = calibrate(log_odds, labels)
    assert calibration.slope > 0
    assert probability(calibration.apply(log_odds)) == pytest.approx(labels.mean(), abs=0.01)


@pytest.mark.parametrize("labels", [[0, 0, 1, 1], [0, 0, 0, 0]], ids=["separated", "all good"])
def test_a_few_outcomes_never_give_certainty(labels):
    log_odds = np.array([-2.0, -1, 1, 2])
    assert np.abs(calibrate(log_odds, np.array(labels)).apply(log_odds)).max() < 4
